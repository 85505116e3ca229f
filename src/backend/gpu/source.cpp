#include "backend/gpu/source.h"

#include <array>
#include <utility>

#include "base/dtypes.h"

namespace plait::gpu {

std::string_view type_name(DType dtype) {
  constexpr std::array<std::string_view, 13> kNames{"u8",  "i8",  "i16", "i32", "i64", "u8", "u16",
                                                    "u32", "u64", "u16", "u16", "f32", "f64"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

std::string widened(DType dtype, std::string_view value) {
  return is_half(dtype) ? text("widen_{}({})", dtype, value) : std::string(value);
}

std::string narrowed(DType dtype, std::string_view value) {
  return is_half(dtype) ? text("narrow_{}({})", dtype, value) : std::string(value);
}

Source::Source(const Dialect& dialect, const Arguments& arguments, int max_threads)
    : dialect_(dialect), wide_(arguments.is_wide()) {
  line("#define idx {}", wide_ ? "i64" : "i32");
  text_ += dialect.prelude;
  open("{}", dialect.signature(arguments.parameters(), max_threads));
  line("const i32 thread = thread_index();");
}

void Source::append(std::string_view line) {
  text_.append(2 * static_cast<std::size_t>(depth_), ' ').append(line).append(1, '\n');
}

void Source::open_unrolled(std::string_view counter, int count) {
  append(dialect_.unroll);
  open("for (i32 {0} = 0; {0} < {1}; ++{0})", counter, count);
}

void Source::close() {
  --depth_;
  append("}");
}

void Source::coordinates(std::string_view name, int first, int last, std::string_view flat) {
  if (first == last) return;
  line("idx {}c{} = {};", name, first, flat);
  for (int axis = last - 1; axis > first; --axis) {
    const std::string rest = text("{}c{}", name, first);
    const std::string quotient =
        wide_ ? text("{} / {}n{}", rest, name, axis)
              : text("quotient({0}, {1}magic{2}, {1}shift{2})", rest, name, axis);
    line("const idx {}q{} = {};", name, axis, quotient);
    line("const idx {0}c{1} = {2} - {0}q{1} * {0}n{1};", name, axis, rest);
    line("{} = {}q{};", rest, name, axis);
  }
}

std::string Source::dot(std::string_view name, int rank, std::string_view strides) {
  std::string sum = "0";
  for (int axis = 0; axis < rank; ++axis) sum += text(" + {0}c{1} * {2}{1}", name, axis, strides);
  return sum;
}

std::string Source::finish() && {
  close();
  return std::move(text_);
}

}  // namespace plait::gpu

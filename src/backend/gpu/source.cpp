#include "backend/gpu/source.h"

namespace plait::gpu {

void Source::append(std::string_view line) {
  body_.append(2 * static_cast<std::size_t>(depth_), ' ').append(line).append(1, '\n');
}

void Source::open_unrolled(std::string_view counter, int count) {
  open("UNROLL for (i32 {0} = 0; {0} < {1}; ++{0})", counter, count);
}

void Source::close(int levels) {
  for (; levels > 0; --levels) {
    --depth_;
    append("}");
  }
}

bool Source::share(std::string_view type, std::string_view name, int size) {
  return shared_.insert(text("SHARED {} {}[{}];\n", type, name, size)).second;
}

void Source::coordinates(std::string_view name, int first, int last, std::string_view position) {
  Shape axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  coordinates(name, axes, position);
}

void Source::coordinates(std::string_view name, const Shape& axes, std::string_view position) {
  if (axes.empty()) return;
  const std::string rest = text("{}c{}", name, axes[0]);
  line("idx {} = {};", rest, position);
  for (int i = axes.size() - 1; i > 0; --i) {
    const std::int64_t axis = axes[i];
    const std::string quotient =
        wide_ || axis == 0 ? text("{} / {}n{}", rest, name, axis)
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

std::string Source::finish(const Dialect& dialect, const Arguments& arguments, int threads) const {
  std::string kernel;
  for (const std::string& array : shared_) kernel += array;
  const Signature signature{arguments.parameters(), arguments.bytes().size(), threads,
                            arguments.addresses(), resident_blocks_};
  kernel += dialect.begin_kernel(signature) + body_ + "}\n";
  std::string code = text("{}#define idx {}\n{}{}", dialect.header, wide_ ? "i64" : "i32",
                          dialect.prelude.needed_by(kernel), kernel);
  if (dialect.translate) return dialect.translate(code, signature);
  return code;
}

}  // namespace plait::gpu

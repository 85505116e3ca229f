#include "backend/gpu/arguments.h"

#include <bit>
#include <cstring>

#include "backend/gpu/spelling.h"
#include "base/arithmetic.h"
#include "base/fail.h"

namespace plait::gpu {

bool needs_wide_index(const Layout& layout) {
  const Span span = span_of(layout);
  return element_count(layout.shape) >= kNarrowIndexLimit ||
         span.high - span.low >= kNarrowIndexLimit;
}

void Arguments::reset(bool wide, bool named) {
  bytes_.clear();
  parameters_.clear();
  addresses_.clear();
  touches_.clear();
  wide_ = wide;
  named_ = named;
}

void Arguments::add(const Name& name, std::string_view type, const void* value, int size,
                    int alignment) {
  const std::int64_t at = (std::ssize(bytes_) + alignment - 1) & -alignment;
  bytes_.resize(at + size);
  std::memcpy(&bytes_[at], value, size);
  if (!named_) return;
  std::string full = text("{}{}", name.prefix, name.stem);
  if (name.first >= 0) full += std::to_string(name.first);
  if (name.second >= 0) full += text("_{}", name.second);
  parameters_.push_back({std::move(full), type});
}

void Arguments::point(const Name& name, Touch touch, std::int64_t bytes) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(touch.memory) + bytes;
  add(name, "address", &address, sizeof address, sizeof address);
  addresses_.push_back(touch);
  if (touch.memory != nullptr) touches_.push_back(touch);
}

void Arguments::input(const Name& name, kernel::Memory memory, DType dtype, std::int64_t offset) {
  point(name, {memory, false}, offset * itemsize(dtype));
}

void Arguments::output(const Name& name, kernel::Memory memory, DType dtype, std::int64_t offset) {
  point(name, {memory, true}, offset * itemsize(dtype));
}

void Arguments::scalar(const Name& name, DType dtype, std::uint64_t bits) {
  if (is_signed_integer(dtype)) {
    const int unused = 64 - 8 * itemsize(dtype);
    bits = static_cast<std::int64_t>(bits << unused) >> unused;
  }
  add(name, type_name(dtype), &bits, register_bytes(dtype), register_bytes(dtype));
}

/// Its address is a multiple of 64, and on Hopper the parameters begin 16 bytes past one.
void Arguments::map(const Name& name, const TensorMap& map) {
  bytes_.resize(round_up(std::ssize(bytes_) + 16, 64) - 16);
  add(name, "tensor_map", &map, sizeof map, 1);
}

void Arguments::index(const Name& name, std::int64_t value) {
  scalar(name, wide_ ? int64 : int32, value);
}

void Arguments::strides(std::string_view name, const Strides& values) {
  for (int axis = 0; axis < values.size(); ++axis) index({name, axis}, values[axis]);
}

void Arguments::extents(std::string_view name, const Shape& values) {
  for (int axis = 0; axis < values.size(); ++axis) {
    const auto named = [&](std::string_view stem) {
      Name full(stem, axis);
      full.prefix = name;
      return full;
    };
    index(named("n"), values[axis]);
    if (wide_ || axis == 0) continue;
    // Granlund and Montgomery's division by a multiplication and a shift.
    const auto divisor = static_cast<std::uint64_t>(values[axis]);
    const auto shift = static_cast<unsigned>(std::bit_width(divisor - 1));
    scalar(named("magic"), uint32, (((std::uint64_t{1} << shift) - divisor) << 32) / divisor + 1);
    scalar(named("shift"), uint32, shift);
  }
}

}  // namespace plait::gpu

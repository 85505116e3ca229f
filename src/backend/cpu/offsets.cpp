#include "backend/cpu/offsets.h"

#include <algorithm>
#include <array>
#include <utility>

namespace plait::cpu {

Offsets fill_offsets(std::span<std::int64_t> table, const Layout& layout, std::int64_t first) {
  const int last = layout.rank() - 1;
  if (last < 0) {
    std::ranges::fill(table, layout.offset);
    return table;
  }
  std::array<std::int64_t, max_rank> digits;
  std::int64_t position = layout.offset;
  for (int axis = last; axis >= 0; --axis) {
    digits[axis] = first % layout.shape[axis];
    first /= layout.shape[axis];
    position += digits[axis] * layout.strides[axis];
  }
  const std::int64_t stride = layout.strides[last];
  for (auto out = table.begin(); out != table.end();) {
    const std::int64_t count = std::min(layout.shape[last] - digits[last], table.end() - out);
    for (std::int64_t i = 0; i < count; ++i) *out++ = position + i * stride;
    position -= std::exchange(digits[last], 0) * stride;
    for (int axis = last - 1; axis >= 0; --axis) {
      position += layout.strides[axis];
      if (++digits[axis] < layout.shape[axis]) break;
      position -= std::exchange(digits[axis], 0) * layout.strides[axis];
    }
  }
  return table;
}

}  // namespace plait::cpu

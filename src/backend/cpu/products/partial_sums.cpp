#include "backend/cpu/products/partial_sums.h"

#include <algorithm>

#include "backend/cpu/products/blocking.h"
#include "backend/cpu/scratch.h"

namespace plait::cpu {
namespace {

/// The sums that are finished at one go, which stay in L1.
constexpr std::int64_t kFinishedTogether = 2048;

template <class T>
void add_all(std::byte* totals, const std::byte* terms, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    reinterpret_cast<T*>(totals)[i] += reinterpret_cast<const T*>(terms)[i];
}

}  // namespace

void add_onto(DType dtype, std::byte* totals, const std::byte* terms, std::int64_t count) {
  switch (dtype) {
    case float32: add_all<float>(totals, terms, count); break;
    case float64: add_all<double>(totals, terms, count); break;
    case uint64: add_all<std::uint64_t>(totals, terms, count); break;
    default: add_all<std::uint32_t>(totals, terms, count); break;
  }
}

PartialSums::PartialSums(DType dtype, std::int64_t parts, std::int64_t entries, std::int64_t rows,
                         std::int64_t pitch)
    : dtype_(dtype), parts_(parts), entries_(entries), rows_(rows), pitch_(pitch) {
  thread_local Scratch scratch;
  memory_ = scratch.reserve(parts * entries * rows * pitch * itemsize(dtype));
}

void PartialSums::finish(const Writer& writer, std::int64_t rows, std::int64_t columns) const {
  const std::int64_t width = std::min(columns, kFinishedTogether);
  const std::int64_t height = kFinishedTogether / width;
  const std::int64_t across = ceil_div(columns, width);
  const std::int64_t down = ceil_div(rows, height);
  const int threads = threads_for(static_cast<double>(parts_ * entries_ * rows * columns));
  share_tasks(threads, entries_ * down * across, [&](std::int64_t task) {
    const Block block{task / across / down,
                      Interval{0, rows}.part(task / across % down * height, height),
                      Interval{0, columns}.part(task % across * width, width)};
    const Dense totals = at(0, block);
    for (std::int64_t part = 1; part < parts_; ++part) {
      const std::byte* const terms = at(part, block).data;
      for (std::int64_t row = 0; row < block.rows.count; ++row) {
        const std::int64_t start = row * pitch_ * itemsize(dtype_);
        add_onto(dtype_, totals.data + start, terms + start, block.columns.count);
      }
    }
    writer.write(block, totals);
  });
}

}  // namespace plait::cpu

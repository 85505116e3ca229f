#include "backend/cpu/scatter.h"

#include <algorithm>
#include <array>
#include <concepts>
#include <cstring>
#include <type_traits>
#include <vector>

#include "backend/cpu/simd/simd.h"
#include "backend/cpu/sort.h"
#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"

namespace plait::cpu {
namespace {

using kernel::Scatter;

/// Rows of up to this many elements are added in the order given, which needs no sort.
constexpr int kNarrowRow = 8;

/// The columns that are summed together: enough for long vector loops, few enough for L1.
constexpr std::int64_t kColumns = 512;

/// The least that is worth another thread's share, in elements.
constexpr std::int64_t kGrain = 1 << 16;

const std::int64_t* indices_of(const Scatter& scatter) {
  return static_cast<const std::int64_t*>(scatter.indices.memory) + scatter.indices.offset;
}

void replace(const Scatter& scatter) {
  // A complex128 is copied as two halves.
  const int word = std::min(itemsize(scatter.dtype), 8);
  const std::int64_t size = itemsize(scatter.dtype);
  const std::int64_t words = size / word;
  std::vector<CopyAxis> piece;
  piece.reserve(scatter.rest.rank() + 1);
  for (int axis = 0; axis < scatter.rest.rank(); ++axis) {
    piece.push_back({scatter.rest.shape[axis], scatter.rest.strides[axis] * words,
                     scatter.value_rest[axis] * words});
  }
  piece.push_back({words, 1, 1});
  const bool single = element_count(scatter.rest.shape) == 1;

  const CopyBox copy = find_copy_box(word);
  const std::int64_t* indices = indices_of(scatter);
  auto* target = static_cast<std::byte*>(scatter.target);
  const auto* values = static_cast<std::byte*>(scatter.values.memory);
  for (std::int64_t i = 0; i < scatter.count; ++i) {
    std::byte* to = target + position_of(scatter.indexed, indices[i]) * size;
    const std::byte* from = values + (scatter.values.offset + i * scatter.value_stride) * size;
    if (single) {
      std::memcpy(to, from, size);
    } else {
      copy(to, from, piece);
    }
  }
}

/// Each place's terms are added in their order, whatever the number of threads.
template <class T>
class Adder {
 public:
  explicit Adder(const Scatter& scatter)
      : scatter_(scatter),
        target_(static_cast<T*>(scatter.target)),
        values_(static_cast<const T*>(scatter.values.memory) + scatter.values.offset),
        value_row_{scatter.rest.shape, scatter.value_rest},
        places_(element_count(scatter.indexed.shape)),
        width_(element_count(scatter.rest.shape)) {}

  void run(kernel::Workspace workspace) const {
    if (width_ <= kNarrowRow && places_ <= kNarrowRow * scatter_.count) {
      add_in_order(static_cast<Sum*>(workspace(places_ * width_ * sizeof(Sum))));
    } else {
      add_sorted(workspace);
    }
  }

 private:
  /// A float32 sum would stop growing after 2^24 equal terms.
  using Sum = std::conditional_t<std::floating_point<T>, double, T>;

  void add_in_order(Sum* sums) const {
    const std::int64_t* indices = indices_of(scatter_);
    const std::int64_t step = scatter_.value_stride;
    for (std::int64_t column = 0; column < width_; ++column) {
      T* to = target_ + position_of(scatter_.rest, column);
      const T* from = values_ + position_of(value_row_, column);
      for (std::int64_t i = 0; i < places_; ++i) sums[i] = to[position_of(scatter_.indexed, i)];
      for (std::int64_t i = 0; i < scatter_.count; ++i) sums[indices[i]] += from[i * step];
      for (std::int64_t i = 0; i < places_; ++i)
        to[position_of(scatter_.indexed, i)] = static_cast<T>(sums[i]);
    }
  }

  /// A thread takes the places whose first terms lie in its share of the sorted indices.
  void add_sorted(kernel::Workspace workspace) const {
    const std::int64_t count = scatter_.count;
    auto* keys = static_cast<std::int64_t*>(workspace(count * itemsize(int64)));
    auto* order = static_cast<std::int64_t*>(workspace(count * itemsize(int64)));
    sort({int64, false, 1, count, scatter_.indices, keys, order, places_}, workspace);
    const std::int64_t share = ceil_div(kGrain, width_);
    parallel_for(ceil_div(count, share), [&](std::int64_t part) {
      const std::int64_t end = std::min(count, (part + 1) * share);
      std::int64_t first = part * share;
      while (first > 0 && first < end && keys[first] == keys[first - 1]) ++first;
      while (first < end) {
        std::int64_t last = first + 1;
        while (last < count && keys[last] == keys[first]) ++last;
        add_rows(target_ + position_of(scatter_.indexed, keys[first]),
                 {order + first, order + last});
        first = last;
      }
    });
  }

  void add_rows(T* place, std::span<const std::int64_t> rows) const {
    const bool is_scalar = scatter_.rest.rank() == 0;
    const std::int64_t line = is_scalar ? 1 : scatter_.rest.shape.back();
    const std::int64_t to_step = is_scalar ? 1 : scatter_.rest.strides.back();
    const std::int64_t from_step = is_scalar ? 1 : scatter_.value_rest.back();
    std::array<Sum, kColumns> sums;
    for (std::int64_t column = 0; column < width_;) {
      const std::int64_t count = std::min(kColumns, line - column % line);
      T* to = place + position_of(scatter_.rest, column);
      const T* first = values_ + position_of(value_row_, column);
      for (std::int64_t j = 0; j < count; ++j) sums[j] = to[j * to_step];
      for (const std::int64_t row : rows) {
        const T* from = first + row * scatter_.value_stride;
        for (std::int64_t j = 0; j < count; ++j) sums[j] += from[j * from_step];
      }
      for (std::int64_t j = 0; j < count; ++j) to[j * to_step] = static_cast<T>(sums[j]);
      column += count;
    }
  }

  const Scatter& scatter_;
  T* target_;
  const T* values_;
  Layout value_row_;
  std::int64_t places_;
  std::int64_t width_;
};

}  // namespace

void scatter(const Scatter& kernel, kernel::Workspace workspace) {
  if (kernel.mode != Scatter::Mode::add) {
    replace(kernel);
    return;
  }
  switch (kernel.dtype) {
    case float32: Adder<float>(kernel).run(workspace); break;
    case float64: Adder<double>(kernel).run(workspace); break;
    case int32:
    case uint32: Adder<std::uint32_t>(kernel).run(workspace); break;
    default: Adder<std::uint64_t>(kernel).run(workspace);
  }
}

}  // namespace plait::cpu

// What a block of queries has gathered from some of the keys.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/cpu/attention/tile_products.h"
#include "backend/cpu/simd/simd.h"
#include "base/arithmetic.h"

namespace plait::cpu::attention {

/// A view of `size` elements. `highest` and `total` are those of an online softmax.
template <class T>
class RunningSums {
 public:
  static constexpr T kNever = -std::numeric_limits<T>::infinity();

  RunningSums(const Geometry& geometry, T* memory, std::int64_t queries)
      : highest(memory),
        total(highest + side(geometry)),
        sums(TileProducts::sums_at(reinterpret_cast<std::byte*>(total + side(geometry)), geometry,
                                   queries)),
        geometry_(geometry),
        queries_(queries) {}

  static std::int64_t size(const Geometry& geometry) {
    return 2 * side(geometry) + std::ssize(geometry.sums) * room_for_sum(geometry);
  }

  /// `sums` is the first.
  Matrix sum(std::size_t which) const {
    Matrix own = sums;
    if (which > 0) own.data += room_for_sum(geometry_) * sizeof(T);
    return own;
  }

  void clear() const {
    std::fill_n(highest, side(geometry_), kNever);
    std::fill_n(total, side(geometry_), 0);
    clear_sums();
  }
  void clear_sums() const { std::fill_n(data(), count(), 0); }
  bool are_finite() const {
    const auto is_finite = [&](const Matrix& each) {
      return geometry_.loops.all_finite(each.data, each.rows * each.row_step);
    };
    return is_finite(sums) && (!geometry_.kernel.second || is_finite(sum(1)));
  }

  /// Multiplies each query's sums by its factor.
  void scale(const T* factors) const {
    if (!geometry_.has_few_queries) {
      const Link link{Link::Kind::multiply, reinterpret_cast<const std::byte*>(factors)};
      geometry_.loops.combine(sums.data, sums.data, link, sums.rows);
      return;
    }
    for (std::int64_t query = 0; query < queries_; ++query) {
      const T factor = factors[query];
      if (factor == 1) continue;
      for (T& sum : std::span(data() + query * sums.row_step, sums.columns)) sum *= factor;
    }
  }

  /// Takes in what the same queries have from other keys, and spoils that.
  void merge(const RunningSums& other) const {
    if (geometry_.kernel.normalises) {
      std::array<T, kMaxKeys> own{};
      std::array<T, kMaxKeys> theirs{};
      for (std::int64_t i = 0; i < queries_; ++i) {
        const T top = std::max(highest[i], other.highest[i]);
        own[i] = highest[i] == top ? 1 : std::exp(highest[i] - top);
        theirs[i] = other.highest[i] == top ? 1 : std::exp(other.highest[i] - top);
        total[i] = total[i] * own[i] + other.total[i] * theirs[i];
        highest[i] = top;
      }
      scale(own.data());
      other.scale(theirs.data());
    }
    std::transform(data(), data() + count(), other.data(), data(), std::plus());
  }

  T* highest;
  T* total;
  Matrix sums;

 private:
  static std::int64_t side(const Geometry& geometry) {
    return round_up(geometry.tile_queries, kLine / sizeof(T));
  }
  static std::int64_t room_for_sum(const Geometry& geometry) {
    const Matrix most = TileProducts::sums_at(nullptr, geometry, geometry.tile_queries);
    const std::int64_t rows =
        round_up(most.rows, geometry.has_few_queries ? 1 : BFloat16Products::kRowUnit);
    return round_up(rows * most.row_step, kBlock);
  }
  T* data() const { return reinterpret_cast<T*>(sums.data); }
  std::int64_t count() const {
    return (geometry_.kernel.second ? room_for_sum(geometry_) : 0) + sums.rows * sums.row_step;
  }

  const Geometry& geometry_;
  std::int64_t queries_;
};

}  // namespace plait::cpu::attention

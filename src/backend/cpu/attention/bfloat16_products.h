// A tile's products on matrix units, which are so much faster than vectors that packing the keys
// and values for each tile pays. They take subnormal numbers for zero.
#pragma once

#include <array>

#include "backend/cpu/attention/conversion.h"
#include "backend/cpu/attention/geometry.h"
#include "backend/cpu/simd/microkernel.h"
#include "base/immortal.h"

namespace plait::cpu::attention {

/// For tiles with a row for each key. A thread may have one at a time.
class BFloat16Products : Pinned {
 public:
  /// Rows of results are stored in multiples of so many.
  static constexpr std::int64_t kRowUnit = 32;

  explicit BFloat16Products(const Geometry& geometry);
  ~BFloat16Products();

  /// Whether it can multiply vectors of this dtype. If not, the other functions may not be called.
  bool takes(DType dtype) const { return unit_.run != nullptr && dtype == bfloat16; }

  /// Each matrix has a row for each query, or each key.
  void pack_queries(int dot, const Matrix& queries);
  void compute_dots(int dot, const Matrix& keys, std::byte* tile) const;
  void add_values(const Matrix& values, const std::byte* weights, std::byte* sums) const;

 private:
  std::int64_t words_for(std::int64_t terms) const;
  void multiply(const Matrix& a, const std::byte* panels, std::byte* tile, bool accumulate) const;

  std::int64_t columns_;
  Microkernel unit_;  // It has no `run` if there is none.
  std::array<std::byte*, kernel::Attention::kMaxDots> queries_{};
  std::byte* rows_ = nullptr;
  std::byte* narrowed_ = nullptr;
  std::byte* weights_ = nullptr;
};

}  // namespace plait::cpu::attention

// The two products of one tile: queries by keys, and weights by values.
#pragma once

#include <array>

#include "backend/cpu/attention/bfloat16_products.h"
#include "backend/cpu/attention/conversion.h"
#include "backend/cpu/attention/geometry.h"
#include "backend/cpu/simd/row_loops.h"

namespace plait::cpu::attention {

/// A thread may have one at a time.
class TileProducts {
 public:
  TileProducts(const Geometry& geometry, Origins origins);

  /// How one of the sums of a block of queries lies in its buffer: as a tile has its queries.
  static Matrix sums_at(std::byte* buffer, const Geometry& geometry, std::int64_t queries);

  /// A row for each query, where they lie.
  Matrix of_queries(const kernel::Attention::Vectors& vectors, std::int64_t length,
                    const Block& block) const;

  /// Packs the queries of the blocks that follow.
  void begin_queries(const Block& block);
  /// The rest of each row is set to zero.
  void compute_dots(int dot, double scale, const Block& block, std::byte* tile) const;
  /// If it is careful, it flushes nothing to zero, and follows the kernel's `zero_wins`.
  void add_values(const kernel::Attention::Vectors& vectors, const Block& block,
                  const std::byte* weights, const Matrix& sums, bool is_careful) const;

 private:
  Matrix of_keys(const kernel::Attention::Vectors& vectors, std::int64_t length,
                 const Block& block) const;
  /// The keys or values themselves if the loops can read them there, and otherwise a copy.
  Matrix readable(const Matrix& there, bool must_pack) const;
  void compute_few_dots(int dot, const Matrix& keys, const Block& block, std::byte* tile) const;
  /// The vectors of the next tile, if they are worth prefetching.
  Upcoming after(const Matrix& keys, const Block& block) const;
  RowProduct row_product(const Matrix& matrix, const Block& block) const;

  const Geometry& geometry_;
  Origins origins_;
  BFloat16Products narrow_;
  std::array<std::byte*, kernel::Attention::kMaxDots> queries_{};
  std::byte* packed_;
  std::byte* lane_sums_;
};

}  // namespace plait::cpu::attention

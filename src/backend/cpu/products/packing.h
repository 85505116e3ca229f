// Copying blocks of operands into the order that a microkernel reads.
#pragma once

#include <atomic>
#include <cstdint>

#include "backend/cpu/products/operands.h"
#include "backend/cpu/simd/microkernel.h"
#include "base/arithmetic.h"

namespace plait::cpu {

/// What `LeastMagnitude` gives for zeros alone.
inline constexpr std::uint16_t kNoMagnitude = 0xffff;

/// Lowers a least magnitude that several threads share.
inline void lower(std::atomic<std::uint16_t>& least, std::uint16_t value) {
  for (std::uint16_t seen = least; value < seen && !least.compare_exchange_weak(seen, value);) {
  }
}

/// The words that a microkernel takes for `depth` elements along k.
inline std::int64_t words_for(const Microkernel& kernel, std::int64_t depth) {
  return round_up(ceil_div(depth, kernel.word_elements()), kernel.word_unit);
}

/// Packs blocks of A, which are m by k.
class RowPacker {
 public:
  RowPacker(const kernel::Contraction& product, const Microkernel& kernel, CodeCache& cache);

  /// For a microkernel that flushes, gives the least magnitude in the block.
  std::uint16_t pack(const Block& block, std::byte* to) const;
  const Reader& reader() const { return reader_; }

 private:
  const Microkernel& kernel_;
  Reader reader_;
};

/// Packs blocks of B, which are k by n.
class PanelPacker {
 public:
  /// With `is_complex`, k and n end in an axis of real and imaginary parts, along the first of
  /// which B does not vary. Each x + iy is packed as the block [[x, y], [-y, x]].
  PanelPacker(const kernel::Contraction& product, const Microkernel& kernel, bool is_complex,
              CodeCache& cache);

  std::int64_t bytes(std::int64_t depth, std::int64_t columns) const {
    return words_for(kernel_, depth) * round_up(columns, kernel_.columns) * kernel_.word_bytes;
  }
  /// For a microkernel that flushes, gives the least magnitude in the block.
  std::uint16_t pack(const Block& block, std::byte* to) const;
  void list_lines(const Block& block, Lines& lines) const;

  const Reader& reader() const { return reader_; }
  /// Whether B's elements lie closest together along k. The reader's blocks are then n by k.
  bool runs_along_k() const { return runs_along_k_; }

 private:
  void pack_panel(const Block& panel, std::byte* to) const;
  void pack_rows(const Block& rows, std::byte* to, std::int64_t panel_bytes) const;

  const Microkernel& kernel_;
  bool is_complex_;
  bool runs_along_k_;
  Reader reader_;
  bool goes_by_panels_;
};

}  // namespace plait::cpu

// A whole operand in panels, which is kept for as long as its buffer does not change.
#pragma once

#include <cstdint>

#include "backend/cpu/products/packing.h"
#include "base/immortal.h"

namespace plait::cpu {

class KeptPanels : Pinned {
 public:
  /// The panels of `b` in blocks of `depth`, if it has been asked for often enough and there is
  /// room. They last until the next call for that buffer. `packer` must have a plain reader.
  static const KeptPanels* find(const kernel::Contraction& product, const PanelPacker& packer,
                                const Microkernel& kernel, std::int64_t depth);

  /// Of all that are kept.
  static std::int64_t total_bytes();

  KeptPanels(const kernel::Contraction& product, const PanelPacker& packer, std::int64_t depth);
  ~KeptPanels();

  /// The block must begin a panel, and have the rows of one block.
  std::byte* at(const Block& block) const {
    return memory_ + (block.entry * blocks_ + block.rows.first / depth_) * block_bytes_ +
           (block.rows.end() == k_ ? last_column_bytes_ : column_bytes_) * block.columns.first;
  }
  std::uint16_t least_magnitude() const { return least_magnitude_; }

 private:
  bool try_fill(const kernel::Contraction& product, const PanelPacker& packer, std::int64_t panel);

  std::int64_t k_;
  std::int64_t depth_;
  std::int64_t blocks_;
  std::int64_t block_bytes_;
  std::int64_t bytes_;
  std::int64_t column_bytes_ = 0;
  std::int64_t last_column_bytes_ = 0;  // In the last block, which may be shallower.
  std::byte* memory_ = nullptr;
  std::uint16_t least_magnitude_ = kNoMagnitude;
};

}  // namespace plait::cpu

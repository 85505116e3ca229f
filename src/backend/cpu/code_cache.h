#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "backend/cpu/loop_fusion.h"
#include "backend/cpu/tile_code.h"
#include "kernel/kernel_cache.h"

namespace plait::cpu {

/// The steps of each structure of Program: the interpreter's at first, and those with machine code
/// once it has done enough work to pay for assembling them. Both give the same bits.
class CodeCache {
 public:
  using Code = std::shared_ptr<const TileCode>;

  class Entry {
   public:
    const Code& interpreted() const { return interpreted_; }
    /// Whether it is worth asking for machine code.
    bool is_warm() const;
    /// Counts work that was interpreted, in additions.
    void add_work(double work) { credit_ += work; }

   private:
    friend class CodeCache;

    struct Variant {
      Addressing addressing;
      std::weak_ptr<const TileCode> code;
    };

    bool can_pay() const;

    Code interpreted_;
    bool resident_ = false;
    bool vertical_ = false;
    double credit_ = 0;  // Assembling spends it, and so never takes most of the time.
    std::vector<Variant> variants_;
  };

  /// Beyond `most_bytes` the oldest machine code gives way. A kernel takes a page or a few.
  explicit CodeCache(std::int64_t most_bytes = 16 * kMiB) : most_bytes_(most_bytes) {}

  /// It lasts until the next call. The flags are as for `translate`.
  Entry& find(const kernel::Program& program, bool resident, bool vertical);

  /// The entry's code for operands that lie so, or null while it has none.
  Code assembled(Entry& entry, const kernel::Program& program, const Addressing& addressing);

 private:
  void keep(Code code);

  std::int64_t most_bytes_;
  kernel::Key key_;
  kernel::KernelCache<std::unique_ptr<Entry>> entries_;
  std::deque<Code> kept_;
  std::int64_t kept_bytes_ = 0;
};

}  // namespace plait::cpu

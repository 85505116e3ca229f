#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "backend/cpu/simd/simd.h"
#include "kernel/direct.h"

namespace plait::cpu {

/// Runs single operations with the interpreter's vector loops. Those take whole blocks of
/// neighbouring elements, so an array that lies otherwise is staged, a tile at a time.
class DirectLoops : public kernel::Direct {
 public:
  using HostArray = kernel::HostArray;
  using HostRows = kernel::HostRows;

  void map(kernel::Op op, const HostArray& out, std::span<const HostArray> inputs) final;
  void copy(const HostArray& out, const HostArray& input) final;
  void reduce(kernel::Op op, std::byte* out, const HostArray& input, AxisSet axes) final;
  void multiply(const kernel::SmallProduct& product) final;

  std::optional<std::int64_t> resolve(const HostArray& indices, std::int64_t extent) final;
  void take(HostRows to, HostRows from, std::int64_t bytes) final;
  void put(HostRows to, HostRows from, std::int64_t bytes) final;

 protected:
  ~DirectLoops() = default;

 private:
  /// Room for any array of real numbers, and for a block past its end. The odd size keeps the same
  /// element of each stage out of one cache set.
  struct alignas(kLine) Stage {
    std::array<std::byte, kMaxElements * sizeof(double) + 17 * kLine> bytes;
  };
  /// One for the result and each input of a map, and one for positions.
  static constexpr int kStages = 5;

  /// In equal shares, for threads.
  struct Mask {
    /// More threads than this would only wait for memory.
    static constexpr std::int64_t kMaxShares = 64;

    std::span<const std::byte> part(std::int64_t share) const;

    std::span<const std::byte> bools;
    std::int64_t shares = 0;
    std::int64_t share_size = 0;
    std::array<std::int64_t, kMaxShares + 1> starts{};  // How many are set before each share.
  };

  std::byte* stage(int index) { return (*stages_)[index].bytes.data(); }
  std::int64_t count_mask(std::span<const std::byte> bools);
  template <bool picks_target>
  void move_rows(HostRows picked, HostRows in_turn, std::int64_t bytes) const;

  // What was last resolved: the positions, unless the mask has bools.
  std::span<const std::int64_t> positions_;
  Mask mask_;

  // Pages that are never used are never touched.
  std::unique_ptr<std::array<Stage, kStages>> stages_ =
      std::make_unique_for_overwrite<std::array<Stage, kStages>>();
};

}  // namespace plait::cpu

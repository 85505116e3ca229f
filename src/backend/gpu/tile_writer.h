// The parts of a contraction kernel that do not depend on how a tile is multiplied out: finding the
// block's tile, bringing operands in, and storing results.
#pragma once

#include <string>

#include "backend/gpu/contraction_schedule.h"
#include "backend/gpu/source.h"
#include "base/function_ref.h"

namespace plait::gpu {

class TileWriter {
 public:
  /// An operand as generated code knows it.
  struct Operand : ContractionSchedule::Side {
    std::string_view name;   // "a" or "b".
    std::string_view group;  // "m" or "n".
    int rank;                // The group's.
  };

  /// Puts a pack that has been loaded into shared memory. It begins at `wide` along the operand's
  /// group and at `deep` along k, and the bits of its real or imaginary `part` are `bits`.
  using Stash = FunctionRef<void(const Operand& operand, int part, const std::string& bits)>;

  /// `result` is the dtype that is stored, or that of each part.
  TileWriter(Source& out, const kernel::Contraction& product, const ContractionSchedule& schedule,
             DType result);

  Source& out() const { return out_; }
  const ContractionSchedule& schedule() const { return schedule_; }
  const std::array<Operand, 2>& operands() const { return operands_; }
  DType dtype() const { return dtype_; }
  int parts() const { return parts_; }

  /// The loop over the block's stretch of k, from `k_begin`, a step from each `k_first`. While
  /// `multiply` works on one step's tiles, the next ones are on their way to registers.
  void write_loop(Stash stash, FunctionRef<void()> multiply);

  /// Stores `count` neighbours along n, from a place in the tile on, as far as they are in the
  /// result. `count` is a multiple of the result's pack.
  void store(std::string_view row, std::string_view column, int count,
             FunctionRef<std::string(int element, int part)> value);

 private:
  void locate_tile();
  int packs_of(const Operand& operand) const;
  void for_packs(const Operand& operand);
  void fetch(const Operand& operand, std::string_view k_first);

  Source& out_;
  const kernel::Contraction& product_;
  const ContractionSchedule& schedule_;
  std::array<Operand, 2> operands_;
  DType dtype_;
  DType result_;
  int parts_;
};

}  // namespace plait::gpu

// The parts of a contraction kernel that do not depend on how a tile is multiplied out: finding the
// block's tile, bringing operands in, and storing results.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "backend/gpu/contraction_schedule.h"
#include "backend/gpu/product_tensor.h"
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
    ProductTensor tensor;
  };

  /// A pack on its way to shared memory. It begins at `wide` along the operand's group and at
  /// `deep` along k, and goes to the stage numbered `to_stage`.
  struct Arrival {
    const Operand& operand;
    std::vector<std::string> elements;  // Or the parts of a complex one.
    std::string bits;                   // All of them, as they would lie in memory.
  };

  /// Where in shared memory a pack that `is_copied` goes, as for an Arrival.
  using CopyTarget = std::string (*)(const TileWriter&, const Operand&);

  /// What a way of multiplying writes into the loop.
  struct Steps {
    FunctionRef<void(const Arrival&)> stash;
    /// Works on the stage numbered `stage`.
    FunctionRef<void()> multiply;
    CopyTarget copy_target = nullptr;
    /// If `multiply` only starts the work, what waits for all but `lag` steps of it.
    std::string wait;
  };

  /// `result` is the dtype that is stored.
  TileWriter(Source& out, const kernel::Contraction& product, const ContractionSchedule& schedule,
             const std::array<ProductTensor, 3>& tensors, DType result);

  Source& out() const { return out_; }
  const kernel::Contraction& product() const { return product_; }
  const ContractionSchedule& schedule() const { return schedule_; }
  const std::array<Operand, 2>& operands() const { return operands_; }
  const ProductTensor& results() const { return results_; }
  DType dtype() const { return real_type(product_.dtype); }
  DType result_type() const { return real_type(result_); }
  int parts() const { return part_count(product_.dtype); }

  /// The loop over the block's stretch of k, from `k_begin`, a step from each `k_first`. While one
  /// step's tiles are multiplied, later ones are on their way.
  void write_loop(const Steps& steps);

  // The parts of that loop, for a kernel whose threads have different roles.
  void locate_tile(std::string_view block);
  void locate_operands();
  /// For the step from `k_step`.
  void copy(const Operand& operand, CopyTarget target);

  /// Stores `count` of the result's packs, having first loaded all that their epilogue needs. Pack
  /// `g` is at `row` and `column` in the tile, and `sums` gives its elements or parts.
  void store(int count, std::string_view row, std::string_view column,
             FunctionRef<std::vector<std::string>()> sums);

  /// Gives the sums as an epilogue takes them.
  std::vector<std::string> rounded(std::vector<std::string> sums) const;

 private:
  int packs_of(const Operand& operand) const;
  void for_packs(const Operand& operand);
  std::string is_before_end() const;
  std::string exists(const Operand& operand) const;
  void fetch(const Steps& steps, bool copied, int ahead);
  void stash(const Steps& steps, int ahead);
  void open_step(int ahead);

  Source& out_;
  const kernel::Contraction& product_;
  const ContractionSchedule& schedule_;
  std::array<Operand, 2> operands_;
  ProductTensor results_;
  DType result_;
};

}  // namespace plait::gpu

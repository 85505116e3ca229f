#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "planner/fuser.h"
#include "planner/plan.h"
#include "planner/program_step.h"

namespace plait::planner {

/// Makes the steps that run Contractions. The Fuser writes the epilogue as it would any Program,
/// and its loop then gains the summed axes and the prologues.
class ProductSteps {
 public:
  explicit ProductSteps(Dataflow& flow) : flow_(flow), fuser_(flow) {}

  /// `root` is the product or the end of its epilogue. New buffers are added to `buffers`. There is
  /// no step if some nodes must be stored first. The product is among those if it cannot be fused.
  std::optional<Step> make(Node& product, const std::array<Node*, 2>& operands, const Target& root,
                           std::vector<Buffer>& buffers);

  std::span<Node* const> prerequisites() const { return fuser_.prerequisites(); }

 private:
  /// One of the Contraction's three.
  struct Side {
    Slot slot;
    Loop::MapId map = 0;
    std::vector<int> stores;  // Those of the Fuser's Program that make up its formula.
    kernel::Fused fused;
    std::vector<Loop::MapId> bound_maps;
  };

  std::optional<Loop::MapId> map_along_axes(const Strides& strides);
  bool add_operand(int side, Node& operand);
  bool add_bounds(const Node& operand);
  void add_results(Step& step, const Target& root, std::vector<Buffer>& buffers);
  Launch finish();

  const Dataflow& flow_;
  Fuser fuser_;
  const Node* product_ = nullptr;
  const Contract* call_ = nullptr;
  Shape summed_;
  Loop::MapId summed_map_ = 0;
  std::array<Side, 3> sides_;
};

}  // namespace plait::planner

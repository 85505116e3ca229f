// The walk back over the tape.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "autograd/pair_sums.h"
#include "autograd/total.h"
#include "tensor/tape.h"

namespace plait::autograd {

/// While it lives, the calls of `vmap` that a step was made in are open again.
class [[nodiscard]] Reentry : Pinned {
 public:
  explicit Reentry(const tape::Step& step);

 private:
  std::optional<mapping::LevelScope> scope_;
};

class Walk {
 public:
  /// Towards every tensor that keeps its gradient, and adds to those.
  explicit Walk(const Tensor& output);
  /// Towards `targets`, each the start of a call of a function that gave `outputs`.
  Walk(std::span<const Tensor> outputs, std::span<const Tensor> targets);

  /// Whether the outputs depend on something besides the targets that requires a gradient.
  bool is_nested() const { return is_nested_; }

  /// Whether the outputs depend on a parameter other than through the targets.
  bool is_captured(const tape::Step& parameter) const { return captured_.contains(&parameter); }

  bool reaches_a_target() const { return reaches_a_target_; }

  /// Throws unless the gradient has the output's shape and device; `name` is blamed. A check that
  /// either depends on is thrown here too, before any gradient has changed.
  void seed(std::string_view name, const Tensor& output, Tensor gradient);

  /// Gives a gradient for each target. The derivatives are recorded if this thread records.
  Tensors run(bool releases);

 private:
  struct Stop {
    tape::History step;
    std::uint64_t turn;  // Later ones go first.
    int target = -1;
    bool is_wanted = false;
    std::vector<Total> totals;

    bool follows_root = false;  // Whether it is an elementwise function of a root of its shape.
    Tensor root_zeros;          // See `root_zeros` in derivatives.h.
    bool is_masked = false;     // Whether its gradient may have whole rows of zeros.
    std::optional<bool> has_finite_operands;

    bool expands = false;  // Whether it is an elementwise function of much smaller values.
    UnsummedPairs unsummed;
  };

  void explore(std::span<const Tensor> outputs, std::span<const Tensor> targets);
  void choose();
  Stop* wanted_stop(const tape::History& step);
  bool follows_root(const tape::Step& reader, std::size_t input);
  bool expands(const Stop& stop);
  void find_masked_products();
  bool has_finite_operands(Stop& stop, const Tensor& gradient);
  void start_queues() const;
  void pass(Stop& stop, bool releases);
  void pass_unsummed(Stop& stop);
  Tensor summed_for(const tape::Step& step, Tensor gradient) const;
  void give(Stop& stop, Tensor gradient, std::uint64_t origin) const;
  void pass_root_zeros(Stop& stop, tape::Visit& visit);
  void keep(tape::Step& step, const Tensor& gradient);

  std::unordered_map<const tape::Step*, Stop> stops_;
  std::vector<Stop*> order_;
  std::unordered_set<const tape::Step*> captured_;
  std::vector<tape::Step*> masked_products_;  // In the order of their turns.
  std::size_t next_product_ = 0;              // The first whose operands have not been looked at.
  Tensors results_;
  std::vector<graph::Graph*> graphs_;              // Those of the outputs.
  Tensors finished_;                               // Gradients that may still be pending.
  mapping::Levels open_ = mapping::open_levels();  // Each example of these has its own gradients.
  bool keeps_ = false;
  bool is_nested_ = false;
  bool reaches_a_target_ = false;
};

}  // namespace plait::autograd

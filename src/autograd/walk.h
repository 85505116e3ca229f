// The walk back over the tape.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "autograd/total.h"
#include "tensor/tape.h"

namespace plait::autograd {

class Walk {
 public:
  /// Towards every tensor that keeps its gradient, and adds to those.
  explicit Walk(const Tensor& output);
  /// Towards `targets`, each the start of a call of a function that gave `outputs`.
  Walk(std::span<const Tensor> outputs, std::span<const Tensor> targets);

  /// Whether the outputs depend on something besides the targets that requires a gradient.
  bool is_nested() const { return is_nested_; }

  /// Throws unless the gradient has the output's shape and device. `name` is blamed.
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
  };

  void explore(std::span<const Tensor> outputs, std::uint64_t first_serial);
  void choose();
  Stop* wanted_stop(const tape::History& step);
  void pass(Stop& stop, bool releases);
  void keep(tape::Step& step, const Tensor& gradient);

  std::unordered_map<const tape::Step*, Stop> stops_;
  std::vector<Stop*> order_;
  Tensors results_;
  Tensors finished_;  // Gradients that may still be pending.
  bool keeps_ = false;
  bool is_nested_ = false;
};

}  // namespace plait::autograd

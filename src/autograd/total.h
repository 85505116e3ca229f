// Adding up the gradient of one value.
#pragma once

#include <cstdint>
#include <vector>

#include "tensor/tape.h"

namespace plait::autograd {

/// A gradient summed over broadcast axes, cast and moved, so as to be that of the step's output.
Tensor fitted_to(const tape::Step& step, Tensor gradient);

/// The gradient of a view costs the view's size, not the value's.
class Total {
 public:
  void add(Tensor gradient);

  /// That of the view of `step`'s output at these row-major positions, which may repeat.
  void add_at(const tape::Step& step, Layout place, Tensor gradient);

  /// That of a read through index tensors, which costs the size of what was read. It is added for
  /// each example of the `summed` levels.
  void add_taken(const tape::Step& step, const tape::Take& take, Tensor indices, Tensor gradient,
                 const mapping::Levels& summed);

  /// It has no value if nothing was added.
  Tensor take(const tape::Step& step);

 private:
  struct Part {
    Layout place;
    Tensor gradient;
  };

  void add_overlapping(const tape::Step& step, const Layout& place, const Tensor& gradient);
  void write_parts(const tape::Step& step);

  Tensor whole_;
  std::vector<Part> parts_;  // No two have a position in common.
  std::int64_t covered_ = 0;
  bool is_widened_ = false;  // Whether `whole_` may have more bits than the gradient will.
};

}  // namespace plait::autograd

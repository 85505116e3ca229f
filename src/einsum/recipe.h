// All that is worked out once for an equation and its shapes, and the running of it.
#pragma once

#include <memory>

#include "base/function_ref.h"
#include "einsum/binding.h"
#include "einsum/slicing.h"
#include "graph/calls.h"

namespace plait::ein {

/// One of several workers, who take the slices in turn.
struct Share {
  int worker = 0;
  int workers = 1;
};

/// It must be owned by a shared pointer, since backward may outlive the cache's entry.
class Recipe : public std::enable_shared_from_this<Recipe> {
 public:
  /// If `is_tight`, it takes no memory but that of the schedule's intermediates. Those
  /// that are saved for gradients have at most `limit` elements.
  Recipe(Binding binding, const Schedule& schedule, bool is_tight, double limit);

  Tensor run(std::vector<Tensor> operands, DType dtype, const SearchOptions& options) const;

  /// The sum of a worker's slices, in the dtype that they are added in.
  Tensor run_share(const std::vector<Tensor>& operands, DType dtype, const SearchOptions& options,
                   Share share) const;

 private:
  struct Step {
    std::array<int, 2> nodes;
    std::vector<graph::ContractionAxis> axes;  // The result's, and then those that are summed.
    int rank = 0;
    bool is_elementwise = false;  // Whether it reuses no element enough to need a Contraction.
    double size = 0;              // Of its result, in one slice.
  };

  Step lay_out(std::array<int, 2> nodes, std::vector<Legs>& layouts, const Tree& tree,
               int consumer) const;
  Tensor prepared(Tensor x, int input, DType dtype) const;
  Tensor multiplied(const Step& step, Tensor a, Tensor b) const;
  /// `values` has a place for each node. Steps take those that they use, and leave their own.
  void run_steps(Tensors& values, int first, int last, DType dtype) const;
  Tensor run_once(Tensors operands, DType dtype) const;

  void for_slices(Share share, FunctionRef<void(const Window&)> each) const;
  /// The part of an operand of this shape, or of the result, that a slice covers.
  Window operand_window(int input, const Shape& shape, const Window& slice) const;
  Window result_window(const Window& slice) const;
  Tensors pieces_of(const Tensors& operands, const Window& slice) const;
  Shape result_shape() const;
  Tensor summed_slices(const Tensors& operands, DType dtype, const SearchOptions& options,
                       Share share) const;

  /// Whether the intermediates are too many to save, and so are computed again in backward.
  bool recomputes() const;
  Tensors gradients(const Tensors& operands, const std::vector<bool>& wanted,
                    const Tensor& of_result, DType dtype, Share share) const;
  Tensors slice_gradients(const Tensors& pieces, const std::vector<bool>& wanted, Tensor of_result,
                          DType dtype) const;

  Binding binding_;
  std::vector<std::int64_t> pieces_;
  Costs costs_;
  bool is_tight_;
  double limit_;
  std::vector<Step> steps_;
};

/// A view of a window.
Tensor part_of(Tensor x, const Window& window);
/// Adds to a window of `total`, and evaluates it.
void add_at(Tensor& total, const Window& window, Tensor part);

}  // namespace plait::ein

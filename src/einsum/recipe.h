// All that is worked out once for an equation and its shapes, and the running of it.
#pragma once

#include "einsum/binding.h"
#include "einsum/slicing.h"
#include "graph/record.h"

namespace plait::ein {

/// One of several workers, who take the slices in turn.
struct Share {
  int worker = 0;
  int workers = 1;
};

class Recipe {
 public:
  /// If `is_tight`, it takes no memory but that of the schedule's intermediates.
  Recipe(Binding binding, const Schedule& schedule, bool is_tight);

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
  };

  Step lay_out(std::array<int, 2> nodes, std::vector<Legs>& layouts, const Tree& tree,
               int consumer) const;
  Tensor prepared(Tensor x, int input, DType dtype, const Window* slice) const;
  Tensor multiplied(const Step& step, Tensor a, Tensor b) const;
  Tensor run_once(std::vector<Tensor> operands, DType dtype, const Window* slice) const;

  Binding binding_;
  std::vector<std::int64_t> pieces_;
  Costs costs_;
  bool is_tight_;
  std::vector<Step> steps_;
};

}  // namespace plait::ein

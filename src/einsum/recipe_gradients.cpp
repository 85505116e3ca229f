// The gradients of a contraction whose intermediates do not all fit its memory limit. Each slice is
// computed again and differentiated alone, in runs of steps whose results do fit.
#include <utility>

#include "base/dtypes.h"
#include "einsum/recipe.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/evaluation.h"
#include "plait/manipulation.h"

namespace plait::ein {

bool Recipe::recomputes() const {
  double saved = 0;
  for (const Step& step : steps_) {
    if (&step != &steps_.back() || costs_.slices > 1) saved += step.size;
  }
  return saved * costs_.slices > limit_;
}

/// `wanted` is for every node.
Tensors Recipe::slice_gradients(const Tensors& pieces, const std::vector<bool>& wanted,
                                Tensor of_result, DType dtype) const {
  const int leaves = binding_.network.leaves();
  Tensors gradients(wanted.size());
  gradients.back() = std::move(of_result);
  for (int last = static_cast<int>(steps_.size()); last > 0;) {
    int first = last - 1;
    for (double saved = 0; first > 0 && saved + steps_[first - 1].size <= limit_;)
      saved += steps_[--first].size;

    Tensors values = pieces;
    values.resize(wanted.size());
    run_steps(values, 0, first, dtype);

    std::vector<int> sources;
    std::vector<int> results;
    Tensors inputs;
    Tensors seeds;
    for (int i = first; i < last; ++i) {
      for (const int node : steps_[i].nodes) {
        if (node >= leaves + first || !wanted[node]) continue;
        sources.push_back(node);
        inputs.push_back(std::exchange(values[node], {}));
      }
      if (!gradients[leaves + i].has_value()) continue;
      results.push_back(leaves + i);
      seeds.push_back(std::exchange(gradients[leaves + i], {}));
    }
    const auto run = [&](const Tensors& given) {
      for (std::size_t i = 0; i < given.size(); ++i) values[sources[i]] = given[i];
      run_steps(values, first, last, dtype);
      Tensors outputs;
      for (const int node : results) outputs.push_back(std::exchange(values[node], {}));
      return outputs;
    };
    if (!inputs.empty()) {
      const Tensors found = vjp(run, inputs).pullback(seeds);
      for (std::size_t i = 0; i < found.size(); ++i) gradients[sources[i]] = found[i];
      // Left pending, they would keep the intermediates alive.
      eval(found);
    }
    last = first;
  }
  gradients.resize(leaves);
  return gradients;
}

Tensors Recipe::gradients(const Tensors& operands, const std::vector<bool>& wanted,
                          const Tensor& of_result, DType dtype, Share share) const {
  std::vector<bool> is_wanted = wanted;
  for (const Step& step : steps_)
    is_wanted.push_back(is_wanted[step.nodes[0]] || is_wanted[step.nodes[1]]);
  Tensors totals(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Tensor& x = operands[i];
    if (wanted[i]) totals[i] = zeros(x.shape(), {compute_type(x.dtype()), x.device()});
  }
  const Tensor whole = reshape(of_result, result_shape());
  for_slices(share, [&](const Window& slice) {
    Tensors parts = slice_gradients(pieces_of(operands, slice), is_wanted,
                                    part_of(whole, result_window(slice)), dtype);
    for (int i = 0; i < std::ssize(operands); ++i) {
      if (wanted[i])
        add_at(totals[i], operand_window(i, operands[i].shape(), slice), std::move(parts[i]));
    }
  });
  return totals;
}

}  // namespace plait::ein

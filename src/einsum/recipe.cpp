#include "einsum/recipe.h"

#include <algorithm>
#include <cmath>

#include "base/dtypes.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "ops/products.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/manipulation.h"
#include "plait/products.h"
#include "plait/reduction.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait::ein {
namespace {

using graph::ContractionAxis;

int position_in(const Legs& legs, int label) {
  const auto found = std::ranges::find(legs, label);
  return found == legs.end() ? -1 : static_cast<int>(found - legs.begin());
}

Tensor summed_from(Tensor x, int first_axis, DType dtype) {
  Shape axes;
  for (int axis = first_axis; axis < x.ndim(); ++axis) axes.push_back(axis);
  return axes.empty() ? astype(std::move(x), dtype) : sum(std::move(x), Axes(axes), {}, dtype);
}

/// A view with an axis for each of a step's.
Tensor spread(Tensor x, std::span<const ContractionAxis> axes, int ContractionAxis::* own) {
  return primitive::view(std::move(x), [&](const Layout& from) {
    Layout layout{.offset = from.offset};
    for (const ContractionAxis& axis : axes) {
      layout.append(axis.*own < 0 ? 1 : from.shape[axis.*own],
                    axis.*own < 0 ? 0 : from.strides[axis.*own]);
    }
    return layout;
  });
}

/// Zeros that depend on the operands, and so carry their pending index checks.
Tensor empty_sum(const Tensors& operands, const Shape& shape, const Options& options) {
  Tensor total = zeros({}, options);
  for (const Tensor& x : operands) {
    const Tensor none = primitive::view(x, [](const Layout& from) {
      Layout layout{.offset = from.offset};
      layout.append(0, 1);
      return layout;
    });
    total = std::move(total) + matmul(none, zeros({0}, options));
  }
  return zeros(shape, options) + std::move(total);
}

}  // namespace

Tensor part_of(Tensor x, const Window& window) {
  return primitive::view(std::move(x),
                         [&](const Layout& whole) { return windowed(whole, window); });
}

void add_at(Tensor& total, const Window& window, Tensor part) {
  part = part_of(total, window) + std::move(part);
  primitive::write(total, window, std::move(part));
  eval(total);
}

Recipe::Recipe(Binding binding, const Schedule& schedule, bool is_tight, double limit)
    : binding_(std::move(binding)),
      pieces_(schedule.pieces),
      costs_(costs_of(binding_.network, schedule)),
      is_tight_(is_tight),
      limit_(limit) {
  const Extents extents(pieces_);
  const Tree tree(binding_.network, extents, schedule.steps);
  std::vector<int> consumers(tree.root() + 1, -1);
  for (int node = tree.leaves(); node <= tree.root(); ++node) {
    for (const int child : tree.children(node)) consumers[child] = node;
  }
  std::vector<Legs> layouts = binding_.network.inputs;
  for (const auto& nodes : schedule.steps)
    steps_.push_back(lay_out(nodes, layouts, tree, consumers[layouts.size()]));
}

/// An intermediate is [batch, smaller group, larger group], which a product writes fastest. The
/// larger keeps its operand's order, so that it is copied in long runs. Within the others, what the
/// consumer sums comes last, next to the rest of it.
Recipe::Step Recipe::lay_out(std::array<int, 2> nodes, std::vector<Legs>& layouts, const Tree& tree,
                             int consumer) const {
  const Network& network = binding_.network;
  const Word* kept = tree.legs(static_cast<int>(layouts.size()));
  const Legs& a = layouts[nodes[0]];
  const Legs& b = layouts[nodes[1]];
  Legs batch;
  Legs summed;
  Legs smaller;
  Legs larger;
  for (const int label : a) {
    (position_in(b, label) < 0 ? smaller
     : has_label(kept, label)  ? batch
                               : summed)
        .push_back(label);
  }
  std::ranges::copy_if(b, std::back_inserter(larger),
                       [&](int label) { return position_in(a, label) < 0; });
  if (network.size_of(smaller) > network.size_of(larger)) std::swap(smaller, larger);

  Legs result = network.output;
  if (consumer >= 0) {
    result = batch;
    for (const bool lasts : {true, false}) {
      std::ranges::copy_if(smaller, std::back_inserter(result), [&](int label) {
        return has_label(tree.legs(consumer), label) == lasts;
      });
    }
    result.insert(result.end(), larger.begin(), larger.end());
  }
  Step step{nodes, {}, static_cast<int>(result.size()), summed.empty() || larger.empty()};
  for (const Legs* group : {&result, &summed}) {
    for (const int label : *group)
      step.axes.push_back({position_in(a, label), position_in(b, label)});
  }
  step.size = tree.size(static_cast<int>(layouts.size()));
  layouts.push_back(std::move(result));
  return step;
}

Tensor Recipe::prepared(Tensor x, int input, DType dtype) const {
  const Binding::View& view = binding_.views[input];
  const auto rank = static_cast<int>(binding_.network.inputs[input].size());
  if (view.is_plain) return summed_from(std::move(x), rank, dtype);
  x = primitive::view(std::move(x), [&](const Layout& from) {
    const Shape zeros = Shape::filled(rank + view.summed, 0);
    Layout layout{zeros, zeros, from.offset};
    for (int axis = 0; axis < from.rank(); ++axis) {
      const auto target = static_cast<int>(view.targets[axis]);
      if (target < 0) continue;
      layout.shape[target] = from.shape[axis];
      layout.strides[target] += from.strides[axis];
    }
    return layout;
  });
  return summed_from(std::move(x), rank, dtype);
}

Tensor Recipe::multiplied(const Step& step, Tensor a, Tensor b) const {
  Tensor product;
  if (step.is_elementwise) {
    const DType dtype = a.dtype();
    const DType wide = compute_type(dtype);
    product = astype(spread(std::move(a), step.axes, &ContractionAxis::a), wide) *
              astype(spread(std::move(b), step.axes, &ContractionAxis::b), wide);
    product = astype(summed_from(std::move(product), step.rank, wide), dtype);
  } else {
    product = contracted("einsum", std::move(a), std::move(b), {step.axes, step.rank, !is_tight_});
  }
  // Left pending, it would keep its operands alive.
  if (is_tight_) eval(product);
  return product;
}

void Recipe::run_steps(Tensors& values, int first, int last, DType dtype) const {
  const int leaves = binding_.network.leaves();
  const auto take = [&](int node) {
    Tensor x = std::exchange(values[node], {});
    return node < leaves ? prepared(std::move(x), node, dtype) : std::move(x);
  };
  const Interrupt interrupt = Interrupt::current();
  for (int i = first; i < last; ++i) {
    interrupt.check();
    const Step& step = steps_[i];
    values[leaves + i] = multiplied(step, take(step.nodes[0]), take(step.nodes[1]));
  }
}

Tensor Recipe::run_once(Tensors operands, DType dtype) const {
  const Network& network = binding_.network;
  if (steps_.empty()) {
    Shape order;
    for (const int label : network.output) order.push_back(position_in(network.inputs[0], label));
    return permute_dims(prepared(std::move(operands[0]), 0, dtype), order);
  }
  operands.resize(operands.size() + steps_.size());
  run_steps(operands, 0, static_cast<int>(steps_.size()), dtype);
  return std::move(operands.back());
}

void Recipe::for_slices(Share share, FunctionRef<void(const Window&)> each) const {
  const Network& network = binding_.network;
  Window slice;
  for (const std::int64_t piece : pieces_) slice.push_back({0, piece});
  const auto advance = [&] {
    for (std::size_t label = 0; label < slice.size(); ++label) {
      const std::int64_t next = slice[label].start + pieces_[label];
      const std::int64_t start = next < network.sizes[label] ? next : 0;
      slice[label] = {start, std::min(pieces_[label], network.sizes[label] - start)};
      if (start > 0) return true;
    }
    return false;
  };
  std::int64_t turn = 0;
  do {
    if (turn++ % share.workers == share.worker) each(slice);
  } while (advance());
}

Window Recipe::operand_window(int input, const Shape& shape, const Window& slice) const {
  const Legs& legs = binding_.network.inputs[input];
  Window window;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t target = binding_.views[input].targets[axis];
    window.push_back({0, shape[axis]});
    if (target >= 0 && target < std::ssize(legs)) window.back() = slice[legs[target]];
  }
  return window;
}

Window Recipe::result_window(const Window& slice) const {
  Window window;
  for (const int label : binding_.network.output) window.push_back(slice[label]);
  return window;
}

Tensors Recipe::pieces_of(const Tensors& operands, const Window& slice) const {
  Tensors pieces;
  for (int i = 0; i < std::ssize(operands); ++i)
    pieces.push_back(part_of(operands[i], operand_window(i, operands[i].shape(), slice)));
  return pieces;
}

Shape Recipe::result_shape() const {
  Shape shape;
  for (const int label : binding_.network.output) shape.push_back(binding_.network.sizes[label]);
  return shape;
}

Tensor Recipe::summed_slices(const Tensors& operands, DType dtype, const SearchOptions& options,
                             Share share) const {
  Tensor total = zeros(result_shape(), {compute_type(dtype), operands[0].device()});
  const double own_slices = std::ceil((costs_.slices - share.worker) / share.workers);
  double done = 0;
  for_slices(share, [&](const Window& slice) {
    add_at(total, result_window(slice), run_once(pieces_of(operands, slice), dtype));
    if (!options.progress) return;
    synchronize(total);
    options.progress({Progress::Stage::contracting, ++done / own_slices, std::log10(costs_.flops)});
  });
  return reshape(std::move(total), binding_.shape);
}

Tensor Recipe::run_share(const std::vector<Tensor>& operands, DType dtype,
                         const SearchOptions& options, Share share) const {
  if (binding_.is_empty || share.worker >= costs_.slices)
    return empty_sum(operands, binding_.shape, {compute_type(dtype), operands[0].device()});
  if (!recomputes()) return summed_slices(operands, dtype, options, share);
  tape::Entry entry(operands);
  if (entry) {
    entry.set([self = shared_from_this(), dtype, share](const tape::Visit& visit) {
      return self->gradients(visit.saved, visit.wanted, visit.gradient(), dtype, share);
    });
    for (const Tensor& x : operands) entry.save(x);
  }
  const NoGrad unrecorded;
  return entry.finish(summed_slices(operands, dtype, options, share));
}

Tensor Recipe::run(std::vector<Tensor> operands, DType dtype, const SearchOptions& options) const {
  const bool is_recorded =
      tape::mode().records && std::ranges::any_of(operands, &Tensor::requires_grad);
  if (binding_.is_empty || costs_.slices > 1 || (is_recorded && recomputes()))
    return astype(run_share(operands, dtype, options, {}), dtype);
  return reshape(run_once(std::move(operands), dtype), binding_.shape);
}

}  // namespace plait::ein

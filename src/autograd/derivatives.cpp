#include "autograd/derivatives.h"

#include <algorithm>
#include <complex>
#include <numeric>
#include <utility>
#include <vector>

#include "base/dtypes.h"
#include "base/fail.h"
#include "ops/zero_gradients.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/cumulative.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "plait/sorting.h"
#include "tensor/primitives.h"

namespace plait::autograd {
namespace {

using kernel::Op;
using tape::Visit;

/// Along the last axis, the product of the elements before each.
Tensor products_before(const Tensor& x) {
  return cumulative_prod(x[{ellipsis, Slice(0, -1)}], -1, {}, true);
}

/// For each element the product of the others, with no division, which zeros would spoil.
Tensor products_of_others(const Tensor& x, const Shape& axes) {
  Shape last;
  for (int i = -axes.size(); i < 0; ++i) last.push_back(i);
  const Tensor moved = moveaxis(x, Axes(axes), Axes(last));
  const Tensor rows =
      reshape(moved, joined(sub_shape(moved.shape(), 0, x.ndim() - axes.size()), {-1}));
  const Tensor others = products_before(rows) * flip(products_before(flip(rows, -1)), -1);
  return moveaxis(reshape(others, moved.shape()), Axes(last), Axes(axes));
}

/// Solves s[i] = g[i] + x[i + 1] * s[i + 1] along the last axis, twice as far ahead in each round.
Tensor carried_back(Tensor s, const Tensor& x) {
  const auto ahead = [](const Tensor& of, std::int64_t distance) {
    std::vector<Padding> widths(of.ndim());
    widths.back().after = distance;
    return pad(of[{ellipsis, Slice(distance, {})}], widths);
  };
  Tensor factor = ahead(x, 1);
  for (std::int64_t distance = 1; distance < x.shape(-1); distance *= 2) {
    s = s + chained(ahead(s, distance), factor);
    factor = factor * ahead(factor, distance);
  }
  return s;
}

Tensors custom_gradients(const Derivative& derivative, const Visit& visit) {
  const auto first_output = visit.saved.begin() + std::ssize(visit.wanted);
  const Tensors inputs(visit.saved.begin(), first_output);
  Tensors outputs(first_output, visit.saved.end());
  Tensors given = visit.gradients;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (!given[i].has_value()) given[i] = zeros_like(outputs[i]);
    if (is_floating(outputs[i].dtype()) && tape::mode().records)
      outputs[i] = tape::derived(outputs[i], tape::Port{i}, visit.step);
  }
  Tensors gradients = derivative(inputs, outputs, given);
  if (gradients.size() != inputs.size()) {
    fail<ValueError>("custom_vjp: the derivative gave {} gradients for {} inputs", gradients.size(),
                     inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!gradients[i].has_value()) {
      gradients[i] = zeros_like(inputs[i]);
      continue;
    }
    // Each example's counts in a sum over them, even if all are the same.
    for (const mapping::Level level : visit.ended)
      gradients[i] = primitive::mapped(primitive::unmapped(std::move(gradients[i]), level), level);
    if (gradients[i].shape() == inputs[i].shape()) continue;
    fail<ShapeError>("custom_vjp: the derivative gave shape {} for input {}, of shape {}",
                     gradients[i].shape(), i, inputs[i].shape());
  }
  return gradients;
}

struct Rules {
  Visit& visit;

  Tensor gradient() const { return std::move(visit.gradients.front()); }

  Tensors operator()(tape::Identity /*rule*/) const { return {gradient()}; }

  Tensors operator()(tape::Constant /*rule*/) const {
    Tensors gradients;
    for (const tape::History& input : visit.step->inputs)
      gradients.push_back(input ? zeros(input->shape, {input->gradient_dtype(), input->device})
                                : Tensor());
    return gradients;
  }

  Tensors operator()(tape::Map rule) const { return map_derivative(rule.op, visit); }

  Tensors operator()(tape::Imag /*rule*/) const {
    return {primitive::complex(zeros_like(visit.gradient()), visit.gradient())};
  }

  Tensors operator()(tape::Complex /*rule*/) const {
    return {real(visit.gradient()), imag(visit.gradient())};
  }

  Tensors operator()(const tape::Write& rule) const {
    Tensors gradients(2);
    Tensor rest = gradient();
    if (visit.wanted[1]) {
      rest = contiguous(std::move(rest));
      gradients[1] = primitive::view_at(rest, rule.place);
    }
    if (visit.wanted[0]) {
      primitive::write_at(rest, rule.place, zeros(rule.place.shape, {rest.dtype(), rest.device()}));
      gradients[0] = std::move(rest);
    }
    return gradients;
  }

  Tensors operator()(tape::Reduce rule) const {
    Shape shape = visit.input_shape(0);
    Shape axes;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (!rule.axes.contains(axis)) continue;
      axes.push_back(axis);
      shape[axis] = 1;
    }
    const Tensor g = reshape(gradient(), shape);
    if (rule.op == Op::sum) return {g};
    const Tensor& x = visit.saved[0];
    if (rule.op != Op::min && rule.op != Op::max)
      return {chained(g, conj(products_of_others(x, axes)))};
    // Ties share it.
    const Tensor is_best = (x == reshape(visit.saved[1], shape)) | isnan(x);
    const DType wide = compute_type(g.dtype());
    return {where(is_best, astype(g, wide) / sum(is_best, Axes(axes), keepdims, wide), 0)};
  }

  Tensors operator()(const tape::Concat& rule) const {
    std::vector<std::int64_t> ends(rule.extents.size() - 1);
    std::partial_sum(rule.extents.begin(), rule.extents.end() - 1, ends.begin());
    return split(visit.gradient(), ends, rule.axis);
  }

  Tensors operator()(tape::Mapped rule) const {
    return {primitive::unmapped(gradient(), rule.level)};
  }
  Tensors operator()(tape::Unmapped rule) const {
    return {primitive::mapped(gradient(), rule.level)};
  }

  Tensors operator()(tape::Gather /*rule*/) const { return {gather_derivative(visit)}; }
  Tensors operator()(const tape::Scatter& rule) const { return scatter_derivative(rule, visit); }

  Tensors operator()(const tape::Contract& rule) const { return product_derivative(rule, visit); }
  Tensors operator()(const tape::Attend& rule) const { return attention_derivative(rule, visit); }

  Tensors operator()(const tape::Softmax& rule) const {
    const DType wide = compute_type(visit.saved[0].dtype());
    const Tensor g = astype(gradient(), wide);
    const Tensor y = astype(visit.saved[0], wide);
    return {chained(g - sum(chained(g, y), rule.axes, keepdims), y)};
  }

  Tensors operator()(tape::Scan rule) const {
    const int axis = rule.axis;
    if (rule.op == Op::sum) return {flip(cumulative_sum(flip(gradient(), axis), axis), axis)};
    const Tensor x = moveaxis(conj(visit.saved[0]), axis, -1);
    if (x.size() == 0) return {gradient()};
    return {moveaxis(chained(carried_back(moveaxis(gradient(), axis, -1), x), products_before(x)),
                     -1, axis)};
  }

  Tensors operator()(tape::Sort /*rule*/) const {
    return {primitive::gather(expand_dims(gradient(), -2), argsort(visit.saved[0]))};
  }

  Tensors operator()(const tape::Custom& rule) const {
    return custom_gradients(*rule.derivative, visit);
  }

  Tensors operator()(const tape::Formula& formula) const { return formula(visit); }
  Tensors operator()(const tape::Formulas& rule) const { return rule.backward(visit); }

  template <class Other>
  Tensors operator()(const Other& /*rule*/) const {
    internal_error("a step has no derivative");
  }
};

}  // namespace

Tensors derivative(Visit visit) { return std::visit(Rules{visit}, visit.step->rule); }

}  // namespace plait::autograd

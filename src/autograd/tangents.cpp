#include "autograd/tangents.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "autograd/derivatives.h"
#include "autograd/total.h"
#include "autograd/walk.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "ops/binning.h"
#include "ops/zero_gradients.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait::autograd {
namespace {

using kernel::Op;
using tape::History;

/// Broadcast, cast and moved, so as to be that of the step's output.
Tensor fitted_tangent(const tape::Step& step, Tensor tangent) {
  if (!is_complex(step.dtype)) tangent = real(std::move(tangent));
  return broadcast_to(converted(std::move(tangent), step.dtype, step.device), step.shape);
}

Tensor or_zeros(Tensor tangent, const Shape& shape, const tape::Step& like) {
  return tangent.has_value() ? std::move(tangent) : zeros(shape, {like.dtype, like.device});
}

/// A user's derivative may leave plait, and then shows nothing of how it depends on the gradients.
void check_is_tensor_code(const Tensors& given, const Tensor& found) {
  if (Walk({&found, 1}, given).reaches_a_target()) return;
  if (!any(mapping::all_examples(found) != 0).item<bool>()) return;
  fail<ValueError>(
      "jvp: a derivative that was given to custom_vjp must compute with its gradient in plait's "
      "own operations, to be used in forward mode");
}

struct Rules {
  tape::Visit& visit;
  std::span<const History> outputs;
  Tensors& tangents;

  const tape::Step& step() const { return *visit.step; }
  Tensor tangent() const { return std::move(tangents.front()); }

  Tensors operator()(tape::Identity /*rule*/) const { return {tangent()}; }
  Tensors operator()(tape::Constant /*rule*/) const { return Tensors(1); }
  Tensors operator()(tape::Map rule) const { return {map_tangent(rule.op, visit, tangents)}; }
  Tensors operator()(tape::Imag /*rule*/) const { return {imag(tangent())}; }

  Tensors operator()(tape::Complex /*rule*/) const {
    const Tensor zero = zeros({}, {real_type(step().dtype), step().device});
    return {primitive::complex(visit.wanted[0] ? tangents[0] : zero,
                               visit.wanted[1] ? tangents[1] : zero)};
  }

  Tensors operator()(const tape::View& rule) const {
    return {primitive::view_at(tangent(), rule.place)};
  }

  Tensors operator()(const tape::Write& rule) const {
    Tensor whole = or_zeros(tangent(), step().shape, step());
    Tensor part = or_zeros(std::move(tangents[1]), rule.place.shape, step());
    primitive::write_at(whole, rule.place, std::move(part));
    return {std::move(whole)};
  }

  Tensors operator()(tape::Reduce rule) const {
    Tensor terms = astype(tangent(), compute_type(step().dtype));
    if (rule.op != Op::sum) {
      visit.gradients = {ones(step().shape, {step().dtype, step().device})};
      const Tensor slopes = conj(derivative(visit)[0]);
      terms = zero_where((terms == 0) | (slopes == 0), terms * slopes);
    }
    Shape axes;
    for (int axis = 0; axis < terms.ndim(); ++axis) {
      if (rule.axes.contains(axis)) axes.push_back(axis);
    }
    return {reshape(sum(std::move(terms), Axes(axes)), step().shape)};
  }

  Tensors operator()(const tape::Concat& rule) const {
    Shape shape = step().shape;
    for (std::size_t i = 0; i < tangents.size(); ++i) {
      shape[rule.axis] = rule.extents[i];
      tangents[i] = or_zeros(std::move(tangents[i]), shape, step());
    }
    return {primitive::concat(std::move(tangents), rule.axis, step().shape)};
  }

  Tensors operator()(tape::Mapped rule) const { return {primitive::mapped(tangent(), rule.level)}; }
  Tensors operator()(tape::Unmapped rule) const {
    return {primitive::unmapped(tangent(), rule.level)};
  }

  Tensors operator()(tape::Gather /*rule*/) const {
    return {primitive::gather(tangent(), visit.saved[0])};
  }

  Tensors operator()(const tape::Take& rule) const {
    if (element_count(step().shape) == 0) return Tensors(1);
    Shape picked_first;
    for (const int axis : rule.picked_first) picked_first.push_back(step().shape[axis]);
    Tensor rows =
        rows_at(as_rows(tangent(), rule.place, rule.indexed), reshape(visit.saved[0], {-1}));
    return {unpermuted(reshape(std::move(rows), picked_first), rule.picked_first)};
  }

  Tensors operator()(const tape::Scatter& rule) const {
    const Tensor& picks = visit.saved[0];
    Tensor whole = or_zeros(tangent(), step().shape, step());
    if (rule.adds && !visit.wanted[1]) return {std::move(whole)};
    const Shape shape = rows_shape(picks.size(), rule.place, rule.indexed);
    using Mode = primitive::ScatterMode;
    primitive::scatter(whole, rule.place, rule.indexed, picks,
                       or_zeros(std::move(tangents[1]), shape, step()),
                       rule.adds ? Mode::add : Mode::last_wins);
    return {std::move(whole)};
  }

  Tensors operator()(const tape::Contract& rule) const {
    return {product_tangent(rule, visit, tangents)};
  }
  Tensors operator()(const tape::Attend& rule) const {
    return {attention_tangent(rule, visit, tangents)};
  }

  /// Its Jacobian is symmetric.
  Tensors operator()(const tape::Softmax& /*rule*/) const {
    visit.gradients = {tangent()};
    return derivative(visit);
  }

  Tensors operator()(tape::Scan rule) const {
    return rule.op == Op::sum ? Tensors{primitive::scan(rule.op, tangent(), rule.axis)}
                              : transposed();
  }

  Tensors operator()(tape::Sort /*rule*/) const {
    return {primitive::gather(expand_dims(tangent(), -2), visit.saved[0])};
  }

  Tensors operator()(const tape::Custom& /*rule*/) const { return transposed(); }
  Tensors operator()(const tape::Formula& /*rule*/) const { return transposed(); }
  Tensors operator()(const tape::Formulas& rule) const { return rule.forward(visit, tangents); }

  template <class Other>
  Tensors operator()(const Other& /*rule*/) const {
    internal_error("a step has no tangent");
  }

  /// A derivative is linear in the gradients, so its own derivative by those is its transpose,
  /// whatever they are. What it makes of them is mostly never asked for, and so never computed.
  Tensors transposed() const {
    Tensors any_gradients;
    for (const History& output : outputs) {
      if (output != nullptr)
        any_gradients.push_back(ones(output->shape, {output->dtype, output->device}));
    }
    const auto backward = [&](const Tensors& given) {
      auto next = given.begin();
      for (const History& output : outputs)
        visit.gradients.push_back(output == nullptr ? Tensor() : *next++);
      Tensors gradients = derivative(visit);
      gradients.resize(tangents.size());
      for (std::size_t i = 0; i < gradients.size(); ++i) {
        if (!visit.wanted[i] || !gradients[i].has_value()) {
          gradients[i] = zeros({}, {given[0].dtype(), given[0].device()});
          tangents[i] = {};
          continue;
        }
        gradients[i] = fitted_to(*step().inputs[i], std::move(gradients[i]));
        if (std::holds_alternative<tape::Custom>(step().rule))
          check_is_tensor_code(given, gradients[i]);
      }
      return gradients;
    };
    const Vjp call = vjp(backward, any_gradients);
    Tensors found = call.pullback(tangents);
    Tensors results;
    auto next = found.begin();
    for (const History& output : outputs)
      results.push_back(output == nullptr ? Tensor() : std::move(*next++));
    return results;
  }
};

}  // namespace

Tensors pushed(const History& step, std::span<const History> outputs, Tensors tangents) {
  if (std::ranges::none_of(tangents, &Tensor::has_value)) return Tensors(outputs.size());
  const tape::ModeScope as_recorded = tape::without_rounding();
  const Reentry reentry(*step);
  tape::Visit visit{.step = step, .saved = step->saved_values()};
  for (const Tensor& x : tangents) visit.wanted.push_back(x.has_value());
  if (step->saves_output) visit.saved.back() = tape::with_history(visit.saved.back(), step);
  // A transposition records, and would ask for the tangents of what is made of these, without end.
  for (Tensor& x : visit.saved) {
    if (!tape::mode().records) x = tape::with_history(std::move(x), nullptr);
  }
  Tensors results = std::visit(Rules{visit, outputs, tangents}, step->rule);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const bool is_wanted = outputs[i] != nullptr && results[i].has_value();
    results[i] = is_wanted ? fitted_tangent(*outputs[i], std::move(results[i])) : Tensor();
  }
  return results;
}

}  // namespace plait::autograd

// The step around a rule, which is whole or absent.
#include "plait/detail/optimizer_step.h"

#include "graph/write.h"
#include "nn/checks.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "tensor/primitives.h"
#include "tensor/tape.h"

namespace plait::detail {
namespace {

/// Rules see real numbers of at least 32 bits: the parts of complex ones, along a last axis.
Tensor as_real(const Tensor& x) {
  return is_complex(x.dtype()) ? stack({real(x), imag(x)}, -1) : astype(x, compute_type(x.dtype()));
}

Tensor from_real(Tensor x, DType dtype) {
  if (!is_complex(dtype)) return astype(std::move(x), dtype);
  return primitive::complex(select(x, -1, 0), select(x, -1, 1));
}

/// Gives the parameter and its state buffers that the update can take over, and so allocate
/// nothing.
void make_room(const StepTarget& target) {
  Tensor& parameter = *target.parameter;
  const DType dtype = compute_type(real_type(parameter.dtype()));
  graph::make_exclusive(TensorAccess::node(parameter));
  for (Tensor* x : target.state) {
    if (!x->has_value()) *x = first_state(parameter);
    if (x->dtype() != dtype || x->device() != parameter.device())
      *x = converted(*x, dtype, parameter.device());
    graph::make_exclusive(TensorAccess::node(*x));
  }
}

/// The new state, and last the parameter's new value. They are still pending.
Tensors updated(const StepTarget& target, const Tensor& gradient) {
  const Tensor& parameter = *target.parameter;
  nn::Optimizer::Update update{
      as_real(parameter), as_real(gradient), {}, target.lr, *target.steps + 1};
  for (const Tensor* x : target.state) update.state.push_back(*x);
  (*target.rule)(update);
  Tensor value = from_real(std::move(update.value), parameter.dtype());
  if (value.shape() != parameter.shape() || update.state.size() != target.state.size()) {
    fail<ShapeError>(
        "optimizer: the update of a parameter of shape {} does not fit it or its state",
        parameter.shape());
  }
  update.state.push_back(std::move(value));
  return std::move(update.state);
}

}  // namespace

Tensor first_state(const Tensor& parameter) {
  const Shape& shape = parameter.shape();
  return zeros(is_complex(parameter.dtype()) ? joined(shape, {2}) : shape,
               {compute_type(real_type(parameter.dtype())), parameter.device()});
}

void check_is_leaf(const Tensor& parameter, std::size_t position) {
  if (!parameter.requires_grad() || tape::history_of(parameter)->keeps_gradient) return;
  fail<ValueError>(
      "optimizer: parameter {} is the result of an operation or of a recorded write, and gets no "
      "gradient; make it a leaf, and write to it only with gradients off",
      position);
}

void take_step(std::span<const StepTarget> targets) {
  const NoGrad unrecorded;

  // All that may fail comes first, and changes no value.
  std::vector<const StepTarget*> trained;
  Tensors gradients;
  for (const StepTarget& target : targets) {
    nn::check_not_negative("optimizer", "the learning rate", target.lr);
    check_is_leaf(*target.parameter, &target - targets.data());
    if (!target.parameter->grad().has_value()) continue;
    trained.push_back(&target);
    graph::verify_checks(node_of(gradients.emplace_back(target.parameter->grad())));
  }
  eval(gradients);
  for (const StepTarget* target : trained) make_room(*target);
  Tensors outputs;
  for (std::size_t i = 0; i < trained.size(); ++i) {
    for (Tensor& x : updated(*trained[i], gradients[i])) outputs.push_back(std::move(x));
  }

  auto next = outputs.begin();
  for (const StepTarget* target : trained) {
    for (Tensor* x : target->state) tape::assign(*x, *next++);
    target->parameter->copy_from(*next++);
    ++*target->steps;
  }
  try {
    // The old values are no longer held, so the new ones can take their places.
    eval(outputs);
  } catch (const OutOfMemoryError&) {
    return;  // The step has been taken. What is still pending is computed when it is read.
  }
}

}  // namespace plait::detail

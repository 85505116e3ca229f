// `backward`, and the functions of functions.
#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "autograd/walk.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/detail/history.h"
#include "tensor/region.h"

namespace plait {
namespace {

using autograd::Walk;
using tape::recording;

Tensor unit_seed(std::string_view name, const Tensor& output, std::string_view remedy) {
  if (output.size() != 1) {
    fail<ShapeError>("{}: a result of shape {} is not one number; sum it, or {}", name,
                     output.shape(), remedy);
  }
  if (!is_real_floating(output.dtype())) {
    fail<DTypeError>("{}: the result must be a real float, not {}{}", name, output.dtype(),
                     is_complex(output.dtype()) ? text("; take real(), or {}", remedy) : "");
  }
  return ones_like(output);
}

/// A call of a function, recorded from inputs of its own.
struct Call {
  Call(std::string_view name, const TensorFunction& function, const Tensors& given) {
    for (const Tensor& x : given) {
      if (!is_floating(x.dtype()))
        fail<DTypeError>("{}: {} has no gradients; cast the tensor to a floating dtype", name,
                         x.dtype());
      inputs.push_back(x.requires_grad() && tape::mode().records
                           ? tape::derived(x, tape::Identity{}, tape::history_of(x))
                           : tape::derived(x, tape::Source{}, nullptr));
    }
    const auto scope = recording(true);
    outputs = function(inputs);
    std::vector<tape::History> parameters;
    for (const Tensor& x : given) {
      if (x.requires_grad() && tape::history_of(x)->is_parameter)
        parameters.push_back(tape::history_of(x));
    }
    detail::check_uses_arguments(inputs, outputs, parameters);
  }

  /// The outputs keep their history only if something outside the call can use it.
  Tensors results(const Walk& walk) const {
    Tensors results = outputs;
    for (Tensor& x : results) {
      if (!walk.is_nested() || !tape::mode().records) x = detach(std::move(x));
    }
    return results;
  }

  Tensors inputs;
  Tensors outputs;
};

Tensors pull_back(const Call& call, const Tensors& gradients) {
  if (gradients.size() != call.outputs.size()) {
    fail<ValueError>("vjp: there are {} gradients for {} outputs", gradients.size(),
                     call.outputs.size());
  }
  Walk walk(call.outputs, call.inputs);
  const bool is_nested = walk.is_nested() || std::ranges::any_of(gradients, &Tensor::requires_grad);
  const auto scope = recording(tape::mode().records && is_nested);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].has_value()) walk.seed("vjp", call.outputs[i], gradients[i]);
  }
  Tensors results = walk.run(false);
  // A gradient may be a seed itself, or its history may hold nothing but the call's own inputs.
  for (Tensor& x : results) {
    if (!tape::mode().records) x = detach(std::move(x));
  }
  return results;
}

}  // namespace

void Tensor::backward(const Tensor& seed, RetainGraph graph) const {
  if (!is_floating(dtype())) fail<DTypeError>("backward: {} has no gradients", dtype());
  if (!requires_grad()) {
    fail<ValueError>(
        "backward: the result depends on no tensor that requires a gradient, or was computed with "
        "gradients off");
  }
  const NoGrad unrecorded;
  Walk walk(*this);
  walk.seed("backward", *this,
            seed.has_value() ? detach(seed) : unit_seed("backward", *this, "pass a seed"));
  walk.run(!graph.retain);
}

Vjp vjp(const TensorFunction& function, const Tensors& inputs) {
  const auto call = std::make_shared<const Call>("vjp", function, inputs);
  return {call->results(Walk(call->outputs, call->inputs)),
          [call](const Tensors& gradients) { return pull_back(*call, gradients); }};
}

std::pair<Tensors, Tensors> detail::outputs_and_gradients(const TensorFunction& function,
                                                          const Tensors& inputs) {
  Call call("grad", function, inputs);
  if (call.outputs.empty()) fail<ValueError>("grad: the function gave no result");
  Walk walk(call.outputs, call.inputs);
  Tensors results = call.results(walk);
  const auto scope = recording(tape::mode().records && walk.is_nested());
  walk.seed("grad", call.outputs[0], unit_seed("grad", call.outputs[0], "use vjp"));
  return {std::move(results), walk.run(!tape::mode().records)};
}

TensorFunction custom_vjp(TensorFunction function, Derivative derivative) {
  return [function = std::move(function),
          shared = std::make_shared<Derivative>(std::move(derivative))](const Tensors& inputs) {
    tape::Entry entry(inputs);
    Tensors outputs = inputs;
    {
      const NoGrad unrecorded;
      for (Tensor& x : outputs) x = detach(std::move(x));
      outputs = function(outputs);
      for (Tensor& x : outputs) x = detach(std::move(x));
    }
    if (entry) {
      entry.set(tape::Custom{shared});
      for (const Tensor& x : inputs) entry.save(x);
      for (const Tensor& x : outputs) entry.save(x);
    }
    return entry.finish(std::move(outputs));
  };
}

Tensors checkpoint(TensorFunction function, const Tensors& inputs) {
  return tape::Region::run(std::move(function), inputs);
}

Tensor checkpoint(std::function<Tensor(Tensor)> function, const Tensor& x) {
  const auto on_lists = [function = std::move(function)](const Tensors& xs) {
    return Tensors{function(xs[0])};
  };
  return std::move(checkpoint(on_lists, Tensors{x})[0]);
}

}  // namespace plait

// `backward`, and the functions of functions in reverse mode.
#include <memory>
#include <utility>

#include "autograd/call.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "tensor/region.h"

namespace plait {
namespace {

using autograd::Call;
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

}  // namespace

void Tensor::backward(const Tensor& seed, RetainGraph graph) const {
  if (!is_floating(dtype())) fail<DTypeError>("backward: {} has no gradients", dtype());
  if (!requires_grad()) {
    fail<ValueError>(
        "backward: the result depends on no tensor that requires a gradient, or was computed with "
        "gradients off");
  }
  mapping::check_open(node_);
  if (is_mapped(*this) || is_mapped(seed)) {
    fail<ValueError>(
        "backward: under vmap there is a gradient for each example, which no tensor's grad can "
        "hold; use grad(), or call backward on the result of vmap");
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
          [call](const Tensors& gradients) { return call->pull_back(gradients); }};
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

#include "autograd/call.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "autograd/forward_walk.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/detail/history.h"

namespace plait::autograd {
namespace {

using tape::recording;

/// A result may be a seed itself, or its history may hold nothing but the call's own inputs.
Tensors as_recorded(Tensors results) {
  for (Tensor& x : results) {
    if (!tape::mode().records) x = detach(std::move(x));
  }
  return results;
}

bool is_recorded(const Walk& walk, const Tensors& seeds) {
  return tape::mode().records &&
         (walk.is_nested() || std::ranges::any_of(seeds, &Tensor::requires_grad));
}

/// Tangents are carried until the function returns or throws.
struct Running : Pinned {
  explicit Running(tape::Forward* own) : forward(own) {}
  ~Running() {
    if (forward != nullptr) forward->is_running = false;
  }

  tape::Forward* forward;
};

}  // namespace

Call::Call(std::string_view name, const TensorFunction& function, const Tensors& given,
           const std::shared_ptr<tape::Forward>& carrying, const Tensors& tangents)
    : forward(carrying) {
  std::vector<tape::History> parameters;
  for (const Tensor& x : given) {
    if (!is_floating(x.dtype()))
      fail<DTypeError>("{}: {} has no gradients; cast the tensor to a floating dtype", name,
                       x.dtype());
    const tape::History& history = tape::history_of(x);
    if (forward != nullptr) {
      inputs.push_back(tape::derived(x, tape::Carrier{tangents[inputs.size()], forward}, nullptr));
    } else if (history != nullptr && tape::mode().records) {
      inputs.push_back(tape::derived(x, tape::Identity{}, history));
    } else {
      inputs.push_back(tape::derived(x, tape::Source{}, nullptr));
    }
    if (history != nullptr && history->is_parameter) parameters.push_back(history);
  }
  const auto scope = recording(true);
  const Running running(forward.get());
  outputs = function(inputs);
  for (const Tensor& x : outputs) mapping::check_open(node_of(x));
  detail::check_uses_arguments(inputs, outputs, parameters);
}

Tensors Call::results(const Walk& walk) const {
  const auto scope = recording(is_recorded(walk, {}));
  return as_recorded(outputs);
}

Tensors Call::pull_back(const Tensors& gradients) const {
  if (gradients.size() != outputs.size())
    fail<ValueError>("vjp: there are {} gradients for {} outputs", gradients.size(),
                     outputs.size());
  Walk walk(outputs, inputs);
  const auto scope = recording(is_recorded(walk, gradients));
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].has_value()) walk.seed("vjp", outputs[i], gradients[i]);
  }
  return as_recorded(walk.run(false));
}

Tensors Call::push_forward(const Tensors& tangents, std::size_t count, bool is_last) const {
  const auto scope = recording(is_recorded(Walk(outputs, inputs), tangents));
  return as_recorded(walk_forward(std::span(outputs).first(count), inputs, tangents, forward.get(),
                                  is_last && !tape::mode().records));
}

}  // namespace plait::autograd

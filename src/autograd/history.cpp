#include "plait/detail/history.h"

#include <algorithm>
#include <unordered_map>

#include "autograd/walk.h"
#include "base/fail.h"
#include "tensor/hooks.h"
#include "tensor/region.h"

namespace plait::detail {

HistoryGraph history_graph(std::span<const Tensor> tensors) {
  std::unordered_map<const tape::Step*, int> positions;
  std::vector<tape::Step*> steps;
  const auto reach = [&](const tape::History& step) {
    if (step != nullptr && positions.emplace(step.get(), 0).second) steps.push_back(step.get());
  };
  for (const Tensor& x : tensors) reach(tape::history_of(x));
  for (std::size_t next = 0; next < steps.size();)
    std::ranges::for_each(steps[next++]->inputs, reach);
  std::ranges::sort(steps, {}, &tape::Step::serial);

  HistoryGraph graph;
  for (tape::Step* step : steps) {
    positions[step] = static_cast<int>(graph.steps.size());
    HistoryGraph::Step& shown = graph.steps.emplace_back();
    for (const tape::History& input : step->inputs) {
      if (input != nullptr) shown.inputs.push_back(positions[input.get()]);
    }
    // A checkpoint within another gets its arguments back by running that.
    for (auto region = step->dropped_by(); region != nullptr; region = region->enclosing())
      shown.checkpointed.emplace_back(region, &region->function());
    if (const auto* custom = std::get_if<tape::Custom>(&step->rule))
      shown.derivative = custom->derivative;
    if (step->has_hooks) shown.hooks = step->hooks->all();
  }
  for (const Tensor& x : tensors) graph.roots.push_back(positions[tape::history_of(x).get()]);
  return graph;
}

void check_uses_arguments(const Tensors& inputs, const Tensors& outputs,
                          std::span<const tape::History> parameters) {
  if (parameters.empty()) return;
  const autograd::Walk walk(outputs, inputs);
  const auto is_bypassed = [&](const tape::History& parameter) {
    return parameter == nullptr ? !walk.reaches_a_target() : walk.is_captured(*parameter);
  };
  if (std::ranges::none_of(parameters, is_bypassed)) return;
  fail<ValueError>(
      "grad: the function takes a parameter from its module, but only its argument would count; "
      "compute with the argument, or call backward on the result");
}

}  // namespace plait::detail

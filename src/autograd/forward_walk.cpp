#include "autograd/forward_walk.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "autograd/tangents.h"
#include "plait/creation.h"

namespace plait::autograd {
namespace {

using tape::History;
using tape::history_of;

Tensors push_carried(const History& step, std::span<const History> outputs) {
  const NoGrad unrecorded;
  Tensors tangents(step->inputs.size());
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    const History& input = step->inputs[i];
    if (input == nullptr) continue;
    // A tangent is written to in place where its value was.
    Tensor& carried = std::get<tape::Carrier>(input->rule).tangent;
    tangents[i] = input.use_count() == 1 ? std::move(carried) : carried;
  }
  return pushed(step, outputs, std::move(tangents));
}

struct Stop {
  History step;
  int readers = 0;             // Those that are yet to come.
  std::vector<History> ports;  // Null for an output that is not used.
  Tensors tangents;

  /// The last reader takes the handle, so that the tangent may fuse or be written to.
  Tensor read(int output) {
    if (tangents.empty()) return {};
    return --readers == 0 ? std::exchange(tangents, {})[output] : tangents[output];
  }
};

/// By serial, and so each after its inputs.
using Stops = std::map<std::uint64_t, Stop>;

/// Steps from before the first source cannot follow from one, and are left out.
Stops stops_behind(std::span<const Tensor> outputs, std::uint64_t first_serial) {
  Stops stops;
  std::vector<History> unexplored;
  const auto reach = [&](const History& step) -> Stop* {
    if (step == nullptr || step->serial < first_serial) return nullptr;
    Stop& stop = stops[step->serial];
    if (stop.readers++ == 0) unexplored.push_back(stop.step = step);
    return &stop;
  };
  for (const Tensor& x : outputs) reach(history_of(x));
  while (!unexplored.empty()) {
    const History step = std::move(unexplored.back());
    unexplored.pop_back();
    const auto* port = std::get_if<tape::Port>(&step->rule);
    for (const History& input : step->inputs) {
      Stop* const stop = reach(input);
      if (stop == nullptr || port == nullptr) continue;
      stop->ports.resize(input->outputs);
      stop->ports[port->index] = step;
    }
  }
  return stops;
}

}  // namespace

std::shared_ptr<tape::Forward> start_forward() {
  auto forward = std::make_shared<tape::Forward>();
  forward->push = push_carried;
  return forward;
}

Tensors walk_forward(std::span<const Tensor> outputs, std::span<const Tensor> sources,
                     const Tensors& tangents, const tape::Forward* forward, bool releases) {
  std::uint64_t first_serial = std::numeric_limits<std::uint64_t>::max();
  for (const Tensor& x : sources) first_serial = std::min(first_serial, history_of(x)->serial);
  Stops stops = stops_behind(outputs, first_serial);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const auto found = stops.find(history_of(sources[i])->serial);
    if (found != stops.end()) found->second.tangents = {tangents[i]};
  }
  const auto read = [&](const History& step, int output = 0) {
    const auto found = step == nullptr ? stops.end() : stops.find(step->serial);
    return found == stops.end() ? Tensor() : found->second.read(output);
  };

  for (auto& [serial, stop] : stops) {
    const History& step = stop.step;
    if (!stop.tangents.empty()) continue;
    if (const auto* carrier = std::get_if<tape::Carrier>(&step->rule)) {
      if (carrier->forward.get() == forward) stop.tangents = {carrier->tangent};
    } else if (const auto* port = std::get_if<tape::Port>(&step->rule)) {
      stop.tangents.push_back(read(step->inputs[0], port->index));
    } else {
      Tensors given;
      for (const History& input : step->inputs) given.push_back(read(input));
      if (stop.ports.empty()) stop.ports = {step};
      stop.tangents = pushed(step, stop.ports, std::move(given));
      if (releases) step->release();
    }
  }

  Tensors results;
  for (const Tensor& x : outputs) {
    Tensor tangent = read(history_of(x));
    results.push_back(tangent.has_value() ? std::move(tangent) : zeros_like(x));
  }
  return results;
}

}  // namespace plait::autograd

#include "planner/donation.h"

#include <algorithm>
#include <variant>
#include <vector>

namespace plait::planner {
namespace {

struct Lifetime {
  std::int64_t bytes;
  const Step* last_reader = nullptr;
  bool is_taken = false;  // By a value that outlives the plan, or by an output.
};

/// One for each `Node::storage`.
std::vector<Lifetime> find_lifetimes(const Dataflow& flow, const Plan& plan) {
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(flow.storage_of(0) + plan.buffers.size());
  for (const std::int64_t bytes : flow.request().storage_bytes) lifetimes.push_back({bytes});
  for (const Buffer& buffer : plan.buffers)
    lifetimes.push_back({.bytes = buffer.bytes, .is_taken = buffer.is_destination});
  for (const Node& node : flow.nodes()) {
    if (node.storage != kNone && node.is_alive()) lifetimes[node.storage].is_taken = true;
  }
  for (const Step& step : plan.steps) {
    for (const Read& read : step.reads) {
      const std::int32_t storage = flow.nodes()[read.value].storage;
      if (storage != kNone) lifetimes[storage].last_reader = &step;
    }
  }
  return lifetimes;
}

ValueId find_donor(std::span<const Node> nodes, const Step& step, const Placement& output,
                   std::span<Lifetime> lifetimes) {
  const Node& result = nodes[output.value];
  for (const Read& read : step.reads) {
    const std::int32_t storage = nodes[read.value].storage;
    if (storage == kNone) continue;
    Lifetime& lifetime = lifetimes[storage];
    const auto is_safe = [&](const Read& other) {
      const Node& node = nodes[other.value];
      return node.storage != storage ||
             (other.pattern == output.pattern && itemsize(node.dtype) == itemsize(result.dtype));
    };
    if (!lifetime.is_taken && lifetime.last_reader == &step && lifetime.bytes == result.bytes() &&
        std::ranges::all_of(step.reads, is_safe)) {
      lifetime.is_taken = true;
      return read.value;
    }
  }
  return kNone;
}

}  // namespace

void donate_buffers(const Dataflow& flow, Plan& plan) {
  std::vector<Lifetime> lifetimes = find_lifetimes(flow, plan);
  for (Step& step : plan.steps) {
    for (const Placement& output : step.placements) {
      if (output.pattern == kNone) continue;
      const ValueId donor = find_donor(flow.nodes(), step, output, lifetimes);
      if (donor == kNone) continue;
      plan.buffers[output.buffer].donor = donor;
      std::get<kernel::Program>(step.launches.front().kernel).may_abandon = false;
    }
  }
}

}  // namespace plait::planner

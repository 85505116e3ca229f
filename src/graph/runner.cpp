#include "graph/runner.h"

#include <utility>
#include <variant>

namespace plait::graph {

using planner::kNone;
using planner::Placement;
using planner::Step;

void Runner::run(planner::Plan& plan, std::span<Node* const> nodes,
                 const Destination* destination) {
  plan_ = &plan;
  nodes_ = nodes;
  buffers_.resize(plan.buffers.size());
  if (destination != nullptr)
    buffers_[planner::kDestination] = {destination->storage, nullptr, destination->layout->offset};
  for (const planner::ValueId id : plan.recomputed) nodes[id]->is_recomputed = true;
  // Each result lives until its step, and so does all that the step reads.
  for (const Step& step : plan.steps) {
    for (const Placement& output : step.placements) ++nodes[output.value]->uses;
  }

  std::span<Step> left = plan.steps;
  try {
    for (; !left.empty(); left = left.subspan(1)) {
      for (planner::Launch& each : left.front().launches) launch(each);
      commit(left.front());
    }
  } catch (...) {
    for (const Step& step : left) {
      for (const Placement& output : step.placements) graph_.drop_use(*nodes[output.value]);
    }
    buffers_.clear();
    throw;
  }
  buffers_.clear();
}

Runner::Buffer& Runner::open(planner::BufferId id) {
  Buffer& buffer = buffers_[id];
  if (buffer.storage != nullptr) return buffer;
  const planner::Buffer& planned = plan_->buffers[id];
  if (planned.donor != kNone) {
    buffer.storage = nodes_[planned.donor]->storage;
  } else {
    buffer.unowned = std::make_unique<Storage>(graph_.context().allocate(planned.bytes));
    buffer.storage = buffer.unowned.get();
  }
  return buffer;
}

void Runner::launch(planner::Launch& launch) {
  arrays_.clear();
  for (const planner::Slot& slot : launch.slots) {
    kernel::Origin start;
    if (slot.value != kNone) {
      const Node& node = *nodes_[slot.value];
      start = {node.storage->memory(), node.layout.offset};
    } else if (slot.buffer != kNone) {
      const Buffer& buffer = open(slot.buffer);
      start = {buffer.storage->memory(), buffer.offset};
    }
    arrays_.push_back({start.memory, slot.offset + slot.scale * start.offset});
  }
  planner::bind(launch.kernel, arrays_);
  for (std::size_t i = 0; i < launch.scalars.size(); ++i) {
    const auto [constant, part] = launch.scalars[i];
    std::get<kernel::Program>(launch.kernel).scalars[i] = nodes_[constant]->value[part];
  }
  graph_.context().run(launch.kernel);
}

void Runner::commit(const Step& step) noexcept {
  const auto donor_of = [&](const Placement& output) {
    const planner::ValueId donor = plan_->buffers[output.buffer].donor;
    return donor == kNone ? nullptr : nodes_[donor];
  };
  // Storing one result lets go of its inputs, which may be all that keeps another's buffer alive.
  for (const Placement& output : step.placements) {
    if (Node* donor = donor_of(output)) ++donor->uses;
  }
  for (const Placement& output : step.placements) {
    Node& node = *nodes_[output.value];
    Buffer& buffer = buffers_[output.buffer];
    // A view has a place already if another result is its input.
    if (!node.is_pending()) {
      buffer.unowned.reset();
    } else if (buffer.unowned != nullptr) {
      graph_.store(node, std::move(buffer.unowned), output.layout);
    } else {
      graph_.store(node, *buffer.storage, output.layout, buffer.offset);
    }
  }
  for (const Placement& output : step.placements) {
    if (Node* donor = donor_of(output)) graph_.drop_use(*donor);
    graph_.drop_use(*nodes_[output.value]);
  }
}

}  // namespace plait::graph

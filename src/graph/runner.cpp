#include "graph/runner.h"

#include <bit>
#include <utility>
#include <variant>

#include "graph/evaluator.h"
#include "graph/reporter.h"

namespace plait::graph {

using planner::kNone;
using planner::Placement;
using planner::Step;

void Runner::run(planner::Plan& plan, std::span<Node* const> nodes,
                 const Destination* destination) {
  std::vector<runtime::Activity> activities;
  if (runtime::is_observed()) activities = activities_of(plan, nodes);
  plan_ = &plan;
  nodes_ = nodes;
  buffers_.resize(plan.buffers.size());
  if (destination != nullptr)
    buffers_[planner::kDestination] = {destination->storage, nullptr, destination->layout->offset};
  // Each result lives until its step, and so does all that the step reads.
  for (const Step& step : plan.steps) {
    for (const Placement& output : step.placements) ++nodes[output.value]->uses;
  }

  std::span<Step> left = plan.steps;
  try {
    for (; !left.empty(); left = left.subspan(1)) {
      Step& step = left.front();
      const runtime::Activity* activity =
          activities.empty() ? nullptr : &activities[&step - plan.steps.data()];
      launch(step, activity);
      if (activity != nullptr && !step.launches.empty()) note_writer(step, activity->step);
      commit(step);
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

void Runner::launch(Step& step, const runtime::Activity* activity) {
  const auto start_of = [&](planner::BufferId id) {
    const Buffer& buffer = open(id);
    buffer.storage->packed.reset();  // It may be about to be written.
    return kernel::Origin{buffer.storage->memory(), buffer.offset};
  };
  runtime::Context& context = graph_.context();
  const bool is_host = context.properties().is_host;
  const auto launch_from = [&](std::size_t first) {
    for (planner::Launch& each : std::span(step.launches).subspan(first)) {
      const kernel::AnyKernel& kernel = binder_.bind(each, nodes_, start_of);
      activity == nullptr ? context.run(kernel, is_host ? nullptr : &binder_.key_of(each, nodes_))
                          : run_observed(context, kernel, *activity);
    }
  };
  if (step.has_edges && is_host && activity == nullptr) {
    context.run_beside(binder_.bind(step.launches[0], nodes_, start_of), [&] { launch_from(1); });
  } else {
    launch_from(0);
  }
}

void Runner::prepare(planner::Plan& plan, std::span<Node* const> nodes,
                     const Destination* destination) {
  if (plan.steps.empty()) return;
  const std::vector<planner::Launch>& first = plan.steps.front().launches;
  if (plan.steps.size() == 1 && first.size() == 1 &&
      std::holds_alternative<kernel::Program>(first.front().kernel)) {
    return;
  }
  // A kernel depends only on how its addresses are aligned, and on which are equal.
  const auto made_up = [](std::int64_t number) {
    return std::bit_cast<kernel::Memory>((number + 1) << 20);
  };
  const auto start_of = [&](planner::BufferId id) -> kernel::Origin {
    if (!plan.buffers[id].is_destination) return {made_up(id + 1)};
    return {destination->storage->memory(), destination->layout->offset};
  };
  kernel::Backend& backend = graph_.context().backend();
  backend.prepare([&] {
    for (Step& step : plan.steps) {
      for (planner::Launch& launch : step.launches) {
        if (kernel::is_extra(launch.kernel)) continue;
        backend.run_any(binder_.bind(launch, nodes, start_of),
                        [&](std::int64_t /*bytes*/) { return made_up(0); });
      }
    }
  });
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

void Runner::note_writer(const Step& step, std::uint64_t number) {
  for (const Placement& output : step.placements) {
    std::vector<std::uint64_t>& writers =
        graph_.evaluator().provenance.writers[buffers_[output.buffer].storage];
    if (step.cut != planner::Cut::joined) writers.clear();
    writers.push_back(number);
  }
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

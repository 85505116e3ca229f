#include "planner/program_step.h"

#include <algorithm>
#include <utility>

namespace plait::planner {
namespace {

/// Enough for a stencil in three dimensions, or in two if there are so few elements that the
/// launches would cost more than the copies that they save. Past it, concats are stored.
std::size_t most_boxes(const Node& root) {
  constexpr std::int64_t kManyElements = 1 << 20;
  return root.size < kManyElements ? 9 : 27;
}

std::int64_t points_of(const Launch& launch) {
  return element_count(std::get<kernel::Program>(launch.kernel).extents);
}

/// Up to here the launches for a loop's edges cost a GPU more than guards on all its loads do.
constexpr std::int64_t kMaxGuardedElements = 1 << 22;

/// A larger box may be worth several threads of its own.
constexpr std::int64_t kMaxEdgePoints = 1 << 14;

}  // namespace

std::optional<Step> ProgramSteps::make(std::span<const Target> targets,
                                       std::vector<Buffer>& buffers) {
  const Target& first = targets.front();
  // A failure between launches must not leave the caller's buffer half written.
  const bool is_write = first.buffer != kNone && buffers[first.buffer].is_destination;
  roots_.clear();
  for (const Target& target : targets) roots_.push_back(target.node);
  boxes_.assign(1, row_major(first.node->shape()));

  using enum Fuser::Splitting;
  Fuser::Splitting splitting = anywhere;
  if (flow_.limits().guards_loads)
    splitting = first.node->size <= kMaxGuardedElements ? nowhere : aligned;
  Step step;
  while (!boxes_.empty()) {
    const bool may_split =
        !is_write && step.launches.size() + boxes_.size() < most_boxes(*first.node);
    const Fuser::Outcome outcome =
        fuser_.fuse(roots_, boxes_.back(), may_split ? splitting : nowhere);
    if (fuser_.is_crowded_by_guards() && std::exchange(splitting, anywhere) != anywhere) continue;
    boxes_.pop_back();
    switch (outcome) {
      case Fuser::Outcome::kernel:
        if (!add_launch(step, targets, buffers)) return std::nullopt;
        break;
      case Fuser::Outcome::prerequisites: return std::nullopt;
      case Fuser::Outcome::halves:
        boxes_.insert(boxes_.end(), fuser_.halves().rbegin(), fuser_.halves().rend());
        break;
      case Fuser::Outcome::more_roots:
        roots_.clear();
        for (const Fuser::Output& output : fuser_.outputs()) roots_.push_back(output.node);
        boxes_.assign(1, row_major(first.node->shape()));
        step = {};
        break;
    }
  }

  // The interior goes first, and hides the time that launching the edges takes.
  std::ranges::iter_swap(step.launches.begin(),
                         std::ranges::max_element(step.launches, {}, points_of));
  const auto is_edge = [](const Launch& launch) { return points_of(launch) <= kMaxEdgePoints; };
  step.has_edges = step.launches.size() > 1 &&
                   std::all_of(step.launches.begin() + 1, step.launches.end(), is_edge);
  add_placements(step, targets, buffers);
  return step;
}

void ProgramSteps::add_placements(Step& step, std::span<const Target> targets,
                                  std::vector<Buffer>& buffers) {
  const std::span<const Fuser::Output> outputs = fuser_.outputs();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Node& node = *outputs[i].node;
    if (i < targets.size() && targets[i].buffer != kNone) {
      if (node.is_pending())
        step.placements.push_back({node.id, targets[i].buffer, targets[i].layout});
      continue;
    }
    const auto& [layout, address] = layouts_[i];
    const bool may_reuse = step.launches.size() == 1 && fuser_.loop().is_one_to_one(address);
    step.placements.push_back(
        {node.id, static_cast<BufferId>(buffers.size()), layout, may_reuse ? address : kNone});
    buffers.push_back({node.bytes()});
  }
}

bool ProgramSteps::add_launch(Step& step, std::span<const Target> targets,
                              std::span<const Buffer> buffers) {
  bool is_write = false;
  auto next_buffer = static_cast<BufferId>(buffers.size());
  const std::span<const Fuser::Output> outputs = fuser_.outputs();
  if (step.launches.empty()) layouts_.clear();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto& [node, map, value] = outputs[i];
    const BufferId given = i < targets.size() ? targets[i].buffer : kNone;
    if (step.launches.empty()) {
      layouts_.push_back(given != kNone ? ChosenLayout{targets[i].layout, map}
                                        : choose_layout(flow_, fuser_, outputs[i]));
    }
    const Loop::MapId address = fuser_.address_in(layouts_[i].layout, map);
    is_write |= given != kNone && buffers[given].is_destination;
    if (is_write && given != kNone && !is_safe_in_place(*node, address)) return false;
    fuser_.builder().store(value, node->dtype, given != kNone ? given : next_buffer++, address);
  }
  if (step.reads.empty()) step.reads.reserve(fuser_.loads().size());
  for (const Fuser::Load& load : fuser_.loads())
    step.reads.push_back({load.node->id, load.is_gather ? kNone : load.map});
  step.launches.push_back(fuser_.builder().finish(fuser_.loop(), !is_write));
  return true;
}

/// Whether each point of the loop loads from the destination only what it stores there itself.
bool ProgramSteps::is_safe_in_place(const Node& output, Loop::MapId address) {
  // Rows' results are stored last, each by one thread. Elements might be stored after them.
  const auto is_as_large = [&](const Fuser::Output& each) {
    return each.node->size == output.size;
  };
  const bool is_stored_once =
      fuser_.loop().is_one_to_one(address) || (fuser_.loop().covers(address, output.size) &&
                                               std::ranges::all_of(fuser_.outputs(), is_as_large));
  return std::ranges::all_of(fuser_.loads(), [&](const Fuser::Load& load) {
    return !load.node->overlaps_destination ||
           (!load.is_gather && load.map == address &&
            itemsize(load.node->dtype) == itemsize(output.dtype) && is_stored_once);
  });
}

}  // namespace plait::planner

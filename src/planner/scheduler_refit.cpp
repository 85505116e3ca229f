// Fitting a schedule to other extents, as decoding needs while its key cache grows.
#include <algorithm>
#include <utility>

#include "planner/product_fusion.h"
#include "planner/scheduler.h"

namespace plait::planner {
namespace {

/// Whether what was worth storing at one extent is sure to be at the other.
bool is_near(std::int64_t a, std::int64_t b) {
  return a == b || (std::min(a, b) > 1 && std::max(a, b) <= 2 * std::min(a, b));
}

/// Marks the nodes whose layouts were different in `earlier`. False if one's was far off.
bool mark_resized(Dataflow& flow, const Request& earlier) {
  const std::int64_t* now = flow.request().layouts.data();
  const std::int64_t* before = earlier.layouts.data();
  for (Node& node : flow.nodes()) {
    if (!std::equal(now, now + node.rank, before, is_near)) return false;
    const int numbers = has_layout(node.kind) ? 2 * node.rank + 1 : node.rank;
    node.is_resized = !std::equal(now, now + numbers, before);
    now += numbers;
    before += numbers;
  }
  return true;
}

/// For a value that now lies in another order, as do its views.
void mark_moved(Node& node) {
  node.is_resized = true;
  for (Node* view = node.first_dependent; view != nullptr; view = view->next_dependent)
    view->is_resized = true;
}

bool reads_resized(Dataflow& flow, std::vector<Node*> open) {
  flow.begin_walk();
  while (!open.empty()) {
    const Node& node = *open.back();
    open.pop_back();
    if (node.is_resized) return true;
    flow.add_unseen_inputs(node, open);
  }
  return false;
}

}  // namespace

std::optional<Plan> Scheduler::refit(const Request& earlier, const Plan& plan) {
  if (plan.overlaps_destination || !mark_resized(flow_, earlier)) return std::nullopt;
  begin_plan();
  std::vector<BufferId> renumbered(plan.buffers.size(), kNone);
  for (const Step& step : plan.steps) {
    group_.clear();
    for (const ValueId id : step.roots) group_.push_back(&flow_.nodes()[id]);
    const Node& first = *group_.front();
    // Values that shared a loop may have grown apart.
    const auto differs = [&](const Node* root) { return root->shape() != first.shape(); };
    if (std::ranges::any_of(group_, differs)) return std::nullopt;
    const std::optional<Layout> destination =
        first.id == 0 ? flow_.request().destination : std::nullopt;
    // Any other step leaves more behind than its results.
    const bool is_plain =
        !destination && first.kind != Kind::concat && plan.recomputed.empty() &&
        (!is_call(first.kind) || (as_product(first) != nullptr &&
                                  find_concat_of_products(flow_, *group_.front()) == nullptr));
    std::vector<Node*> results;
    results.reserve(step.placements.size());
    for (const Placement& output : step.placements) results.push_back(&flow_.nodes()[output.value]);
    if (is_plain && !reads_resized(flow_, std::move(results))) {
      repeat(step, plan, renumbered);
      continue;
    }
    advance(group_, destination);
    if (!waiting_.empty() || plan_.overlaps_destination) return std::nullopt;
    plan_.steps.back().cut = step.cut;
    const std::vector<Placement>& outputs = plan_.steps.back().placements;
    if (!std::ranges::equal(outputs, step.placements, {}, &Placement::value, &Placement::value))
      return std::nullopt;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      renumbered[step.placements[i].buffer] = outputs[i].buffer;
      if (outputs[i].layout != step.placements[i].layout)
        mark_moved(flow_.nodes()[outputs[i].value]);
    }
  }
  // A concat's pieces may have been grouped otherwise, so that some are left.
  const auto is_left = [](const Node& root) { return root.is_pending() && root.is_alive(); };
  if (std::ranges::any_of(flow_.nodes().first(flow_.request().roots), is_left)) return std::nullopt;
  return finish_plan();
}

void Scheduler::repeat(Step step, const Plan& earlier, std::span<BufferId> renumbered) {
  for (Placement& output : step.placements) {
    renumbered[output.buffer] = add_buffer({earlier.buffers[output.buffer].bytes});
    output.buffer = renumbered[output.buffer];
  }
  for (Launch& launch : step.launches) {
    for (Slot& slot : launch.slots) {
      if (slot.buffer != kNone) slot.buffer = renumbered[slot.buffer];
    }
  }
  add(std::move(step), group_);
}

}  // namespace plait::planner

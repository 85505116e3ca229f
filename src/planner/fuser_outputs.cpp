// Which values a kernel stores besides its roots.
#include <algorithm>
#include <ranges>

#include "planner/costs.h"
#include "planner/fuser.h"

namespace plait::planner {
namespace {

/// In additions. A derivative computes a saved value again, rather than load it, up to this cost.
constexpr int kMaxRecomputingCost = 48;

bool is_small_beside(const Node& input, const Node& reader) {
  return 2 * distinct_elements(input) <= reader.size;
}

}  // namespace

/// A value that only derivatives will need is not worth storing if it follows cheaply from one
/// other that is no larger: all the steps of a normalisation or an activation then keep one buffer
/// between them. Its inputs have been considered.
void Fuser::consider_recomputing(Node& node) {
  Node::Mark& state = node.mark;
  if (node.arity == 0 || node.kind > Kind::complex || state.is_output || node.is_held_by_user ||
      (node.uses > state.inner_uses && !node.is_recomputed)) {
    return;
  }
  int cost = cost_of(node);
  const Node* source = nullptr;
  for (const Node* each : node.all_inputs()) {
    const Node& input = *each;
    if (input.kind == Kind::constant || is_small_beside(input, node)) continue;
    const Node::Mark& before = input.mark;
    const bool is_kept =
        !input.is_pending() || before.is_output || input.is_held || input.uses > before.inner_uses;
    if (!before.can_be_recomputed && !is_kept) return;
    const Node* own = before.can_be_recomputed ? before.source : &input;
    if (own != nullptr && source != nullptr && own != source) return;
    if (own != nullptr) source = own;
    cost = std::max(cost, cost_of(node) + before.recomputing_cost);
  }
  if (cost > kMaxRecomputingCost) return;
  if (node.is_held && source != nullptr && source->bytes() > node.bytes()) return;
  state.can_be_recomputed = true;
  state.recomputing_cost = cost;
  state.source = source;
}

/// The small values behind it, such as a row's mean, are stored.
void Fuser::leave_for_derivatives(Node& node) {
  node.is_recomputed = true;
  for (Node* each : node.all_inputs()) {
    Node& input = *each;
    if (input.arity > 0) mark(input).is_wanted = true;
    if (input.arity > 0 && is_small_beside(input, node)) input.mark.can_be_recomputed = false;
  }
}

/// Of a box, only what lines up with the roots is sure to be covered by all the boxes together.
bool Fuser::can_store(const Visit& visit) const {
  const Node& node = *visit.node;
  const bool is_covered =
      is_whole_ ? loop_.covers(visit.map, node.size)
                : visit.map == root_map_ && node.shape() == outputs_.front().node->shape();
  return is_covered && tally_.operands + std::ssize(outputs_) < flow_.limits().max_operands;
}

/// A value that something outside the kernel still needs is stored too. Left pending, it would be
/// computed again, and each turn of a loop would make a longer kernel than the last.
void Fuser::choose_side_outputs() {
  const auto is_for_derivatives = [](const Visit& visit) {
    return visit.node->arity > 0 && (visit.node->is_saved || visit.node->is_recomputed);
  };
  if (std::ranges::any_of(visits_, is_for_derivatives)) {
    for (const Visit& visit : visits_) consider_recomputing(*visit.node);
  }
  for (const Visit& visit : visits_ | std::views::reverse) {
    Node& node = *visit.node;
    Node::Mark& state = node.mark;
    if (node.arity == 0 || state.is_output) continue;
    const bool held = node.is_held || state.is_wanted;
    if (!held && node.uses == state.inner_uses) continue;

    if (state.can_be_recomputed) {
      leave_for_derivatives(node);
    } else if (node.kind == Kind::concat || is_expanding(node) ||
               (!held && product_ == nullptr && is_shallow(node))) {
      continue;
    } else if (node.kind == Kind::view && prefers_stored_input(node)) {
      node.input(0).mark.is_wanted = true;
    } else {
      state.is_output = true;
      if (can_store(visit)) {
        outputs_.push_back({&node, visit.map, visit.value});
      } else {
        store_first(node, Cut::needed_elsewhere);
      }
    }
  }
  std::ranges::reverse(prerequisites_);
}

}  // namespace plait::planner

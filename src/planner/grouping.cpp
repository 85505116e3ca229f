#include "planner/grouping.h"

#include <algorithm>

namespace plait::planner {
namespace {

/// Related nodes are recorded close together, and looking at all would take quadratic time.
constexpr std::size_t kMaxCandidates = 32;

bool is_groupable(const Node& node) {
  return node.kind != Kind::view && node.kind != Kind::concat && !is_call(node.kind);
}

/// Marks all that is behind `root`, and tells whether any of it had been marked in this walk.
bool mark_ancestors(Dataflow& flow, Node& root, int walk, bool commit) {
  std::vector<Node*> found{&root};
  const int own = flow.begin_walk();
  bool met = root.mark.walk == walk;
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (Node* input : found[next]->all_inputs()) {
      if (input->mark.walk == walk) {
        met = met || input->size >= root.size;
      } else if (input->mark.walk != own) {
        input->mark.walk = own;
        found.push_back(input);
      }
    }
  }
  if (met || commit) {
    for (Node* node : found) node->mark.walk = walk;
  }
  return met;
}

}  // namespace

std::vector<Node*> group_with_first(Dataflow& flow, std::span<Node* const> nodes, int most) {
  Node& first = *nodes.front();
  std::vector<Node*> group{&first};
  if (!is_groupable(first)) return group;
  most = std::min(most, flow.limits().max_operands / 2);
  int walk = 0;
  for (Node* other : nodes.subspan(1, std::min(nodes.size() - 1, kMaxCandidates))) {
    if (std::ssize(group) >= most) break;
    if (other->arity == 0 || !is_groupable(*other) || other->shape() != first.shape()) continue;
    if (walk == 0) {
      walk = flow.begin_walk();
      mark_ancestors(flow, first, walk, true);
    }
    if (mark_ancestors(flow, *other, walk, false)) group.push_back(other);
  }
  return group;
}

}  // namespace plait::planner

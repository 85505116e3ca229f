#include "planner/grouping.h"

#include <algorithm>
#include <optional>

#include "planner/costs.h"

namespace plait::planner {
namespace {

/// Related nodes are recorded close together, and looking at all would take quadratic time.
constexpr std::size_t kMaxCandidates = 32;

/// Up to this size a kernel takes a GPU less time than its launch does.
constexpr std::int64_t kFewElements = 1 << 16;

/// Of all the lookalikes in a kernel. More take longer to compile.
constexpr int kMaxLookalikeNodes = 256;

std::span<Node* const> candidates_after_first(std::span<Node* const> nodes) {
  const auto near = nodes.subspan(1, std::min(nodes.size() - 1, kMaxCandidates));
  return {near.begin(),
          std::ranges::find_if(near, [](const Node* node) { return is_call(node->kind); })};
}

struct Formula {
  std::size_t hash = 0;
  int nodes = 0;
  int operands = 0;

  bool operator==(const Formula&) const = default;
};

/// Nothing unless the roots are elementwise all the way down.
std::optional<Formula> formula_of(Dataflow& flow, std::span<Node* const> roots) {
  const int walk = flow.begin_walk();
  std::vector<Node*> found(roots.begin(), roots.end());
  for (Node* root : roots) root->mark.walk = walk;
  Formula formula;
  for (std::size_t next = 0; next < found.size(); ++next) {
    const Node& node = *found[next];
    if (node.arity > 0 && !is_elementwise(node.kind)) return std::nullopt;
    if (++formula.nodes > kMaxLookalikeNodes / 2) return std::nullopt;
    const bool is_output = node.arity > 0 && (node.is_held || node.has_outside_readers);
    if (is_output || node.kind == Kind::stored || node.kind == Kind::iota) ++formula.operands;
    formula.hash = (formula.hash * 31 + static_cast<std::size_t>(node.op)) * 31 +
                   static_cast<std::size_t>(node.dtype);
    flow.add_unseen_inputs(node, found);
  }
  return formula;
}

bool is_groupable(const Node& node) {
  return node.kind != Kind::view && node.kind != Kind::concat && !is_call(node.kind);
}

/// Marks all that is behind `root`, and tells whether any of it had been marked in this walk.
bool mark_ancestors(Dataflow& flow, Node& root, int walk, bool commit) {
  std::vector<Node*> found{&root};
  const int own = flow.begin_walk();
  bool met = root.mark.walk == walk;
  for (std::size_t next = 0; next < found.size(); ++next) {
    if (is_call(found[next]->kind)) continue;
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
  for (Node* other : candidates_after_first(nodes)) {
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

void add_lookalikes(Dataflow& flow, std::span<Node* const> nodes, std::vector<Node*>& group) {
  const Node& first = *group.front();
  if (nodes.size() == group.size() || first.size > kFewElements || first.kind != Kind::map) return;
  const std::optional<Formula> wanted = formula_of(flow, std::span(group).first(1));
  std::optional<Formula> whole = formula_of(flow, group);
  if (!wanted || !whole) return;
  for (Node* other : candidates_after_first(nodes)) {
    // The Fuser sets an operand aside for each root.
    const auto spare = std::max<std::int64_t>(std::ssize(group) + 1, 3);
    if (whole->operands + wanted->operands + spare > flow.limits().max_operands ||
        whole->nodes + wanted->nodes > kMaxLookalikeNodes) {
      return;
    }
    if (other->kind != Kind::map || !other->is_held || other->shape() != first.shape() ||
        std::ranges::count(group, other) > 0 || formula_of(flow, {&other, 1}) != wanted) {
      continue;
    }
    group.push_back(other);
    whole->operands += wanted->operands;
    whole->nodes += wanted->nodes;
  }
}

}  // namespace plait::planner

#include "graph/fuser.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "graph/costs.h"

namespace plait::graph {
namespace {

/// Larger kernels save little more memory traffic, and take long to compile on a GPU.
constexpr int kMaxNodes = 512;

/// In additions. A derivative computes a saved value again, rather than load it, up to this cost.
constexpr int kMaxRecomputingCost = 48;

bool is_small_beside(const Node& input, const Node& reader) {
  return 2 * distinct_elements(input) <= reader.size;
}

}  // namespace

bool Fuser::plan(std::span<Node* const> roots) {
  walk_ = graph_.begin_walk();
  root_count_ = roots.size();
  abandoned_ = leaves_some_pending_ = false;
  tally_ = {};
  cut_ = nullptr;
  cut_share_ = 0;
  builder_.reset();
  stack_.clear();
  visits_.clear();
  loads_.clear();
  outputs_.clear();
  prerequisites_.clear();

  const Loop::MapId identity = loop_.reset(roots.front()->shape());
  for (Node* root : roots) {
    const std::optional<int> visit = walk(*root, identity);
    if (!visit) return false;
    outputs_.push_back({root, identity, visits_[*visit].value});
    mark(*root).is_output = true;
  }
  if (prerequisites_.empty()) choose_side_outputs();
  return prerequisites_.empty();
}

bool Fuser::dies_with_kernel(const Node& node) const {
  return !leaves_some_pending_ && !node.is_held() && node.mark.walk == walk_ &&
         node.mark.inner_uses == node.uses;
}

Node::Mark& Fuser::mark(Node& node) const {
  if (node.mark.walk != walk_) node.mark = {.walk = walk_};
  return node.mark;
}

int Fuser::record(Node& node, Loop::MapId map, Parts value, bool follows_reduction) {
  int& latest = mark(node).index;
  visits_.push_back({&node, map, value, follows_reduction, latest});
  ++tally_.nodes;
  return latest = static_cast<int>(visits_.size() - 1);
}

/// The plan is lost, but the walk goes on so as to find the other prerequisites too.
int Fuser::require(Node& node, Loop::MapId map) {
  prerequisites_.push_back(&node);
  return record(node, map, {}, false);
}

/// Only a view or a reduction can bring about a map that does not compose. The nearest is blamed.
std::optional<Loop::MapId> Fuser::compose(Loop::MapId map, const Layout& layout) {
  if (const auto composed = loop_.compose(map, layout)) return composed;
  const auto frame = std::ranges::find_if(stack_ | std::views::reverse, [](const Frame& each) {
    return each.node->kind == Kind::view || each.node->kind == Kind::reduce;
  });
  if (frame == stack_.rend()) internal_error("a plain broadcast did not compose");
  prerequisites_.push_back(frame->node->kind == Kind::view ? &frame->node->input(0) : frame->node);
  abandoned_ = true;
  return std::nullopt;
}

/// A depth-first walk. Each step gives a finished visit, or nothing if it has pushed a frame.
std::optional<int> Fuser::walk(Node& root, Loop::MapId map) {
  std::optional<int> finished = enter(root, map);
  while (!abandoned_ && !stack_.empty()) {
    Frame& frame = stack_.back();
    if (finished) {
      frame.inputs[frame.next_input++] = visits_[*finished].value;
      frame.follows_reduction |= visits_[*finished].follows_reduction;
    }
    finished = frame.next_input < frame.node->arity ? enter_next_input() : leave();
  }
  return abandoned_ ? std::nullopt : finished;
}

std::optional<int> Fuser::enter(Node& node, Loop::MapId map) {
  const int latest = mark(node).index;
  for (int visit = latest; visit >= 0; visit = visits_[visit].earlier) {
    if (visits_[visit].map == map || node.kind == Kind::constant) return visit;
  }
  if (node.kind == Kind::constant) return record(node, map, builder_.constant(node), false);
  if (node.kind == Kind::iota) {
    ++tally_.operands;
    return record(node, map, builder_.index(node.dtype, map), false);
  }
  if (node.kind == Kind::stored) {
    const auto address = compose(map, node.layout);
    if (!address) return std::nullopt;
    ++tally_.operands;
    loads_.push_back({&node, *address, false});
    return record(node, map, builder_.load(node, *address), false);
  }

  // Computing a value under each of several views would multiply the work, level upon level.
  if (latest >= 0 && node.kind != Kind::view && !is_shallow(node) && !is_expanding(node)) {
    return require(node, map);
  }
  std::optional<Loop::MapId> input_map = map;
  if (node.kind == Kind::view) {
    input_map = compose(map, node.layout);
    if (!input_map) return std::nullopt;
  } else if (node.kind == Kind::reduce) {
    input_map = loop_.reduce(map, node.input(0).shape(), node.axes);
    if (!input_map) return require(node, map);
  }
  if (latest < 0) {
    for (const Edge& edge : node.inputs()) ++mark(*edge.source).inner_uses;
  }
  stack_.push_back({.node = &node,
                    .map = map,
                    .input_map = *input_map,
                    .next_input = node.kind == Kind::gather ? 1 : 0,
                    .follows_reduction = node.kind == Kind::reduce,
                    .prerequisites_before = prerequisites_.size(),
                    .before = tally_});
  return std::nullopt;
}

std::optional<int> Fuser::enter_next_input() {
  const Frame& frame = stack_.back();
  const Node& reader = *frame.node;
  Node& input = reader.input(frame.next_input);
  const bool lines_up = reader.kind == Kind::view || reader.kind == Kind::reduce ||
                        input.size == reader.size || input.kind == Kind::constant;
  if (lines_up) return enter(input, frame.input_map);
  const auto map = compose(frame.map, broadcast_layout(row_major(input.shape()), reader.shape()));
  return map ? enter(input, *map) : std::nullopt;
}

std::optional<int> Fuser::leave() {
  const Frame frame = stack_.back();
  stack_.pop_back();
  Node& node = *frame.node;
  tally_.cost += cost_of(node);

  // What is broadcast is stored first if it is costly, or if part of it must be in any case. A
  // value that follows a reduction is computed once a row, and so costs nothing to broadcast.
  const bool incomplete = prerequisites_.size() > frame.prerequisites_before;
  const bool costly = tally_.cost - frame.before.cost >= kExpensive && node.size > 1;
  if ((incomplete || costly) && !frame.follows_reduction && is_broadcast_by_reader(node) &&
      !is_expanding(node)) {
    prerequisites_.resize(frame.prerequisites_before);
    tally_.cost = frame.before.cost;
    return require(node, frame.map);
  }

  Parts value;
  if (node.kind == Kind::gather) {
    Node& source = node.input(0);
    Layout start = source.layout;
    start.erase(start.rank() - 1);
    const auto address = compose(frame.map, broadcast_layout(start, node.shape()));
    if (!address) return std::nullopt;
    ++tally_.operands;
    value = builder_.gather(source, *address, frame.inputs[1]);
    loads_.push_back({&source, *address, true});
  } else {
    value = builder_.compute(node, std::span(frame.inputs).first(node.arity));
  }
  const int visit = record(node, frame.map, value, frame.follows_reduction);
  consider_cut(node, frame.before);
  return visit;
}

bool Fuser::is_broadcast_by_reader(const Node& node) const {
  if (stack_.empty()) return false;
  const Node& reader = *stack_.back().node;
  return reader.kind != Kind::reduce && reader.size > node.size;
}

/// Keeps track of the largest part that would fit a kernel, and gives up if the whole does not.
void Fuser::consider_cut(Node& node, const Tally& before) {
  // An operand is left for each output, and with a sole one, two for what its node may load.
  const int max_operands =
      graph_.context().properties().max_operands - std::max(static_cast<int>(root_count_), 3);
  const auto share = [&](const Tally& since) {
    return std::max(static_cast<double>(tally_.nodes - since.nodes) / kMaxNodes,
                    static_cast<double>(tally_.operands - since.operands) / max_operands);
  };
  const bool is_sole_root = stack_.empty() && root_count_ == 1;
  if (is_sole_root) return;
  if (const double own = share(before); own >= cut_share_ && (own <= 1 || cut_ == nullptr)) {
    cut_ = &node;
    cut_share_ = own;
  }
  if (share({}) <= 1) return;
  prerequisites_.push_back(cut_);
  abandoned_ = true;
}

/// A value that only derivatives will need is not worth storing if it follows cheaply from one
/// other that is no larger: all the steps of a normalisation or an activation then keep one buffer
/// between them. Its inputs have been considered.
void Fuser::consider_recomputing(Node& node) {
  Node::Mark& state = node.mark;
  if (node.arity == 0 || node.kind > Kind::complex || state.is_output || node.is_held_by_user() ||
      (node.uses > state.inner_uses && !node.is_recomputed)) {
    return;
  }
  int cost = cost_of(node);
  const Node* source = nullptr;
  for (const Edge& edge : node.inputs()) {
    const Node& input = *edge.source;
    if (input.kind == Kind::constant || is_small_beside(input, node)) continue;
    const Node::Mark& before = input.mark;
    const bool is_kept = !input.is_pending() || before.is_output || input.is_held() ||
                         input.uses > before.inner_uses;
    if (!before.can_be_recomputed && !is_kept) return;
    const Node* own = before.can_be_recomputed ? before.source : &input;
    if (own != nullptr && source != nullptr && own != source) return;
    if (own != nullptr) source = own;
    cost = std::max(cost, cost_of(node) + before.recomputing_cost);
  }
  if (cost > kMaxRecomputingCost) return;
  if (node.is_held() && source != nullptr && source->bytes() > node.bytes()) return;
  state.can_be_recomputed = true;
  state.recomputing_cost = cost;
  state.source = source;
}

/// The small values behind it, such as a row's mean, are stored.
void Fuser::leave_for_derivatives(Node& node) {
  node.is_recomputed = leaves_some_pending_ = true;
  for (const Edge& edge : node.inputs()) {
    Node& input = *edge.source;
    if (input.arity > 0) mark(input).is_wanted = true;
    if (input.arity > 0 && is_small_beside(input, node)) input.mark.can_be_recomputed = false;
  }
}

/// A value that something outside the kernel still needs is stored too. Left pending, it would be
/// computed again, and each turn of a loop would make a longer kernel than the last.
void Fuser::choose_side_outputs() {
  const auto is_for_derivatives = [](const Visit& visit) {
    return visit.node->arity > 0 && (visit.node->saves > 0 || visit.node->is_recomputed);
  };
  if (std::ranges::any_of(visits_, is_for_derivatives)) {
    for (const Visit& visit : visits_) consider_recomputing(*visit.node);
  }
  for (const Visit& visit : visits_ | std::views::reverse) {
    Node& node = *visit.node;
    Node::Mark& state = node.mark;
    if (node.arity == 0 || state.is_output) continue;
    const bool held = node.is_held() || state.is_wanted;
    if (!held && node.uses == state.inner_uses) continue;

    if (state.can_be_recomputed) {
      leave_for_derivatives(node);
    } else if (is_expanding(node) || (!held && is_shallow(node))) {
      leaves_some_pending_ = true;
    } else if (node.kind == Kind::view && prefers_stored_input(node)) {
      node.input(0).mark.is_wanted = true;
      leaves_some_pending_ |= is_expanding(node.input(0));
    } else if (loop_.covers(visit.map, node.size) &&
               tally_.operands + std::ssize(outputs_) <
                   graph_.context().properties().max_operands) {
      outputs_.push_back({&node, visit.map, visit.value});
      state.is_output = true;
    } else {
      prerequisites_.push_back(&node);
      state.is_output = true;
    }
  }
  std::ranges::reverse(prerequisites_);
}

}  // namespace plait::graph

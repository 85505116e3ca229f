// The walk from a kernel's roots back to what it loads.
#include "planner/fuser.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "planner/costs.h"

namespace plait::planner {
namespace {

using kernel::Op;

/// Larger kernels save little more memory traffic, and take long to compile on a GPU.
constexpr int kMaxNodes = 512;

/// Pairs that cost less than this are computed again for each of a batch, and never stored.
constexpr int kExpensivePairs = 64;

/// A reduction's input, split into the axes that stay and those that are reduced.
std::array<Layout, 2> kept_and_reduced(const Node& reduction) {
  const Layout whole = row_major(reduction.input(0).shape());
  std::array<Layout, 2> parts;
  for (int axis = 0; axis < whole.rank(); ++axis)
    parts[reduction.axes.contains(axis) ? 1 : 0].append(whole.shape[axis], whole.strides[axis]);
  return parts;
}

}  // namespace

Fuser::Outcome Fuser::fuse(std::span<Node* const> roots, const Layout& box, Splitting splitting,
                           Node* product) {
  product_ = product;
  walk_ = flow_.begin_walk();
  root_count_ = roots.size();
  is_whole_ = element_count(box.shape) == roots.front()->size;
  splitting_ = splitting;
  abandoned_ = is_cut_ = is_in_scores_ = false;
  tally_ = {};
  cut_ = nullptr;
  cut_share_ = 0;
  builder_.reset(flow_.limits());
  stack_.clear();
  visits_.clear();
  loads_.clear();
  dots_.clear();
  outputs_.clear();
  prerequisites_.clear();
  halves_.clear();
  guards_.clear();
  coordinates_.clear();

  root_map_ = loop_.reset(box);
  for (Node* root : roots) {
    const std::optional<int> visit = walk(*root, root_map_);
    if (!visit) return halves_.empty() ? Outcome::prerequisites : Outcome::halves;
    outputs_.push_back({root, root_map_, visits_[*visit].value});
    mark(*root).is_output = true;
  }
  if (prerequisites_.empty()) choose_side_outputs();
  if (!prerequisites_.empty()) return Outcome::prerequisites;
  return is_whole_ || outputs_.size() == root_count_ ? Outcome::kernel : Outcome::more_roots;
}

bool Fuser::fuse_epilogue(Node& root, Node& product) {
  return fuse(std::array{&root}, row_major(root.shape()), Splitting::nowhere, &product) ==
         Outcome::kernel;
}

std::optional<Parts> Fuser::fuse_prologue(Node& operand, Loop::MapId map) {
  const std::optional<int> visit = walk(operand, map);
  if (!visit || !prerequisites_.empty()) return std::nullopt;
  return visits_[*visit].value;
}

std::optional<Parts> Fuser::fuse_scores(Node& scores, Loop::MapId map) {
  is_in_scores_ = true;
  return fuse_prologue(scores, map);
}

bool Fuser::has_room_for_operands() const {
  return tally_.operands + std::ssize(outputs_) + 2 <= flow_.limits().max_operands;
}

Loop::MapId Fuser::address_in(const Layout& layout, Loop::MapId output) {
  const std::optional<Loop::MapId> address = loop_.compose(output, layout);
  if (!address) internal_error("a destination did not fit its value's loop");
  return *address;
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

void Fuser::store_first(Node& node, Cut why) {
  node.cut = why;
  prerequisites_.push_back(&node);
}

/// The plan is lost, but the walk goes on so as to find the other prerequisites too.
int Fuser::require(Node& node, Loop::MapId map, Cut why) {
  store_first(node, why);
  return record(node, map, {}, false);
}

/// Only a view, a reduction or a product can bring about a map that does not compose. The nearest
/// is blamed.
std::optional<Loop::MapId> Fuser::compose(Loop::MapId map, const Layout& layout) {
  if (const auto composed = loop_.compose(map, layout)) return composed;
  const auto frame = std::ranges::find_if(stack_ | std::views::reverse, [](const Frame& each) {
    return each.node->kind == Kind::view || each.node->kind == Kind::reduce;
  });
  if (frame != stack_.rend() && frame->node->kind == Kind::view) {
    store_first(frame->node->input(0), Cut::view);
  } else if (frame != stack_.rend()) {
    store_first(*frame->node, Cut::other_axes);
  } else if (product_ != nullptr) {
    give_up_product();
  } else {
    internal_error("a plain broadcast did not compose");
  }
  abandoned_ = true;
  return std::nullopt;
}

/// A depth-first walk. Each step gives a finished visit, or nothing if it has pushed a frame.
std::optional<int> Fuser::walk(Node& root, Loop::MapId map) {
  std::optional<int> finished = enter(root, map);
  while (!abandoned_ && !stack_.empty()) {
    if (finished) take_input(visits_[*finished]);
    const Frame& frame = stack_.back();
    finished = frame.next_input < frame.end_input ? enter_next_input() : leave();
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
    const Loop::BoxId box = loop_.box_of(map);
    return record(node, map,
                  box == Loop::kWholeLoop ? builder_.load(node, *address)
                                          : builder_.guarded_load(node, *address, guards_[box]),
                  false);
  }

  if (&node == product_ && latest < 0)
    return product_visit_ = record(node, map, builder_.product(node, map), false);
  if (is_in_scores_ && node.kind == Kind::call && node.is_pairwise) return enter_dot(node, map);
  if (is_in_scores_ && (node.kind == Kind::concat || node.kind == Kind::gather))
    return require(node, map, Cut::attention_input);
  if (node.kind == Kind::concat) return enter_concat(node, map);
  if (node.kind == Kind::view) {
    const auto input_map = compose(map, node.layout);
    return input_map ? push({&node, map, *input_map, 0, 1}) : std::nullopt;
  }
  // Computing a value under each of several views would multiply the work, level upon level.
  const bool is_in_concat = !stack_.empty() && stack_.back().is_in_concat;
  const bool is_repeated = latest >= 0 && !is_in_concat && !is_shallow(node) && !is_expanding(node);
  if (is_repeated || is_call(node.kind)) return require(node, map, Cut::several_views);
  if (node.kind == Kind::gather && node.input(0).is_pending()) {
    store_first(node.input(0), Cut::gathered);
    return record(node, map, {}, false);
  }
  if (node.kind == Kind::reduce) return enter_reduction(node, map);
  return push({&node, map, map, node.kind == Kind::gather ? 1 : 0, node.arity});
}

int Fuser::enter_dot(Node& product, Loop::MapId map) {
  if (dots_.size() == kernel::Attention::kMaxDots)
    return require(product, map, Cut::attention_input);
  for (Node* operand : product.all_inputs()) {
    if (operand->is_pending()) store_first(*operand, Cut::attention_input);
  }
  const Parts value = builder_.product(product, map);
  dots_.push_back({&product, map, value.real});
  return record(product, map, value, false);
}

/// A loop has one set of reduced axes. A short reduction over others, such as a squared distance
/// between all pairs, becomes plain arithmetic where its results would be large to store.
std::optional<int> Fuser::enter_reduction(Node& node, Loop::MapId map) {
  const Node& input = node.input(0);
  if (const auto input_map =
          is_in_scores_ ? std::nullopt : loop_.reduce(map, input.shape(), node.axes))
    return push({.node = &node,
                 .map = map,
                 .input_map = *input_map,
                 .next_input = 0,
                 .end_input = 1,
                 .follows_reduction = true});
  const std::int64_t terms = input.size / node.size;
  const bool is_short = terms <= std::min(kMaxUnrolledTerms, flow_.limits().max_operands / 4);
  const bool is_arithmetic =
      (node.op == Op::sum || node.op == Op::min || node.op == Op::max) && node.dtype != bool_;
  const bool is_large =
      is_in_scores_ ? node.is_pairwise
                    : loop_.has_reduced_axes() && loop_.is_one_to_one(map) && is_expanding(input);
  if (!is_short || !is_arithmetic || !is_large) return require(node, map, Cut::other_axes);
  return push({&node, map, map, 0, static_cast<int>(terms), true});
}

std::optional<int> Fuser::push(Frame frame) {
  Node& node = *frame.node;
  if (mark(node).index < 0) {
    for (Node* input : node.all_inputs()) ++mark(*input).inner_uses;
  }
  frame.is_in_concat = node.kind == Kind::concat || (!stack_.empty() && stack_.back().is_in_concat);
  frame.prerequisites_before = prerequisites_.size();
  frame.before = tally_;
  stack_.push_back(frame);
  return std::nullopt;
}

std::optional<int> Fuser::enter_next_input() {
  const Frame& frame = stack_.back();
  const Node& reader = *frame.node;
  if (frame.is_unrolled) {
    auto [kept, reduced] = kept_and_reduced(reader);
    kept.offset = position_of(reduced, frame.next_input);
    const auto map = compose(frame.map, kept);
    return map ? enter(reader.input(0), *map) : std::nullopt;
  }
  Node& input = reader.input(frame.next_input);
  if (frame.second_map >= 0 && frame.next_input == 1) return enter(input, frame.second_map);
  const bool broadcasts = reader.kind != Kind::view && reader.kind != Kind::reduce &&
                          reader.kind != Kind::concat && input.size != reader.size &&
                          input.kind != Kind::constant;
  if (!broadcasts) return enter(input, frame.input_map);
  const auto map = compose(frame.map, broadcast_layout(row_major(input.shape()), reader.shape()));
  return map ? enter(input, *map) : std::nullopt;
}

void Fuser::take_input(const Visit& input) {
  Frame& frame = stack_.back();
  const int position = frame.next_input++;
  frame.follows_reduction |= input.follows_reduction;
  if (frame.is_unrolled && position > 0) {
    frame.inputs[0] = builder_.accumulate(*frame.node, frame.inputs[0], input.value);
  } else {
    const bool is_sole_piece = frame.node->kind == Kind::concat && frame.second_map < 0;
    frame.inputs[is_sole_piece ? 0 : position] = input.value;
  }
}

std::optional<int> Fuser::leave() {
  const Frame frame = stack_.back();
  stack_.pop_back();
  Node& node = *frame.node;
  tally_.cost += cost_of(node);

  // What is broadcast is stored first if it is costly, or if part of it must be in any case. A
  // value that follows a reduction is computed once a row, and so costs nothing to broadcast.
  const bool are_pairs = is_in_scores_ && node.is_pairwise;
  const bool incomplete = prerequisites_.size() > frame.prerequisites_before && !are_pairs;
  const bool costly =
      tally_.cost - frame.before.cost >= (are_pairs ? kExpensivePairs : kExpensive) &&
      node.size > 1;
  if ((incomplete || costly) && !frame.follows_reduction && is_broadcast_by_reader(node) &&
      !is_expanding(node)) {
    prerequisites_.resize(frame.prerequisites_before);
    tally_.cost = frame.before.cost;
    return require(node, frame.map, Cut::broadcast);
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
  } else if (frame.is_unrolled) {
    value = frame.inputs[0];
  } else if (frame.second_map >= 0) {
    value = builder_.select(node.dtype, frame.picks_first, frame.inputs[0], frame.inputs[1]);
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
  return reader.kind != Kind::reduce && reader.kind != Kind::concat && reader.size > node.size;
}

/// Keeps track of the largest part that would fit a kernel, and gives up if the whole does not.
void Fuser::consider_cut(Node& node, const Tally& before) {
  // An operand is left for each output, and with a sole one, two for what its node may load.
  const int max_operands = flow_.limits().max_operands - std::max(static_cast<int>(root_count_), 3);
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
  store_first(*cut_, Cut::too_large);
  abandoned_ = is_cut_ = true;
}

}  // namespace plait::planner

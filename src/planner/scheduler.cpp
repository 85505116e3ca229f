#include "planner/scheduler.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "base/fail.h"
#include "planner/costs.h"
#include "planner/grouping.h"
#include "planner/lowering.h"
#include "planner/product_fusion.h"

namespace plait::planner {
namespace {

/// More roots in a kernel share more loads, and crowd its registers.
constexpr int kMaxRoots = 8;

/// A concat's pieces cannot be stored in passing by a later kernel, so more of them share one.
constexpr int kMaxPieces = 16;

/// A root that nobody holds dies if its readers compute it in passing.
bool is_wanted(const Node& root) { return root.is_pending() && root.is_alive(); }

/// Like a root, it is not kept alive by what waits for it, which may be its epilogue.
bool is_lazy_product(const Node& node) { return node.is_pairwise && node.call != nullptr; }

struct Piece {
  Node* node;
  Layout place;
};

/// The leaves of a tree of concats, and where each lies if the whole lies at `place`.
void collect_pieces(Node& node, Layout place, std::vector<Piece>& pieces) {
  place.shape = node.shape();
  if (node.kind != Kind::concat) {
    pieces.push_back({&node, std::move(place)});
    return;
  }
  collect_pieces(node.input(0), place, pieces);
  place.offset += node.input(0).shape()[node.axis] * place.strides[node.axis];
  collect_pieces(node.input(1), std::move(place), pieces);
}

}  // namespace

Plan Scheduler::schedule() {
  begin_plan();
  roots_.clear();
  for (Node& root : flow_.nodes().first(flow_.request().roots)) roots_.push_back(&root);
  for (std::span<Node* const> rest = roots_; !rest.empty(); rest = rest.subspan(1)) {
    if (!is_wanted(*rest.front())) continue;
    group_ = group_with_first(flow_, rest, kMaxRoots);
    add_lookalikes(flow_, rest, group_);
    store_group();
  }
  return finish_plan();
}

void Scheduler::begin_plan() {
  plan_ = {};
  waiting_.clear();
  if (flow_.request().destination) add_buffer({.is_destination = true});
}

Plan Scheduler::finish_plan() {
  const Request& request = flow_.request();
  plan_.overlaps_destination =
      request.destination.has_value() && flow_.buffer_of(flow_.nodes()[0]) != kDestination;
  for (const Node& node : flow_.nodes()) {
    if (node.is_recomputed && !request.values[node.id].is_recomputed)
      plan_.recomputed.push_back(node.id);
  }
  return std::move(plan_);
}

/// Each turn adds a step, or finds nodes that must be stored before one can be added.
void Scheduler::store_group() {
  while (!plan_.overlaps_destination) {
    if (waiting_.empty()) {
      std::erase_if(group_, [](const Node* node) { return !is_wanted(*node); });
      if (group_.empty()) return;
      advance(group_, flow_.request().destination);
    } else if (Node* next = waiting_.back(); is_wanted(*next)) {
      advance({&next, 1}, std::nullopt);
    } else {
      waiting_.pop_back();
      if (!is_lazy_product(*next)) flow_.drop_use(*next);
    }
  }
}

void Scheduler::advance(std::span<Node* const> nodes, const std::optional<Layout>& destination) {
  Node& first = *nodes.front();
  targets_.clear();
  if (as_product(first) != nullptr) {
    advance_product(first);
  } else if (as_attend(first) != nullptr) {
    advance_attention(first);
  } else if (first.kind == Kind::call) {
    advance_call(first);
  } else if (destination) {
    targets_.push_back({&first, kDestination, *destination});
    try_targets(nodes);
  } else if (first.kind == Kind::concat) {
    advance_concat(first);
  } else if (first.kind == Kind::result ||
             (first.kind == Kind::view && prefers_stored_input(first))) {
    wait_for(first.input(0), waiting_.empty() ? Cut::root : first.cut);
  } else {
    for (Node* node : nodes) targets_.push_back({node});
    try_targets(nodes);
  }
}

void Scheduler::advance_call(Node& call) {
  for (Node* input : call.all_inputs()) {
    if (!input->is_pending()) continue;
    wait_for(*input, Cut::call_input);
    return;
  }
  add(lower_call(flow_, call, plan_.buffers), std::array{&call});
}

void Scheduler::advance_attention(Node& call) {
  if (std::optional<Step> step = attentions_.make(call, plan_.buffers)) {
    add(std::move(*step), std::array{&call});
    return;
  }
  for (Node* node : attentions_.prerequisites()) wait_for(*node, Cut::attention_input);
}

/// What keeps a formula from fusing is stored first if it is small. Otherwise the product goes
/// without its epilogue, and then without its prologues.
void Scheduler::advance_product(Node& product) {
  std::array<Node*, 2> operands{};
  for (const int side : {0, 1}) {
    const auto [node, must_wait] = find_operand(flow_, product, side);
    if (must_wait) {
      wait_for(*node, Cut::operand);
      return;
    }
    operands[side] = node;
  }
  if (Node* concat = find_concat_of_products(flow_, product);
      concat != nullptr && std::ranges::none_of(operands, &Node::is_pending)) {
    advance_piece(product, operands, *concat);
    return;
  }
  const auto is_small = [&](const Node* node) { return node->size < product.size; };
  for (Node* root = &find_epilogue(flow_, product);; root = &product) {
    if (std::optional<Step> step = products_.make(product, operands, {root}, plan_.buffers)) {
      add(std::move(*step), std::array{&product});
      return;
    }
    if (std::ranges::all_of(products_.prerequisites(), is_small)) {
      for (Node* node : products_.prerequisites()) wait_for(*node, node->cut);
      return;
    }
    if (root == &product) {
      wait_for(*operands[operands[0]->is_pending() ? 0 : 1], Cut::operand);
      return;
    }
  }
}

void Scheduler::advance_piece(Node& product, const std::array<Node*, 2>& operands, Node& concat) {
  if (concat.pieces_buffer == kNone) concat.pieces_buffer = add_buffer({concat.bytes()});
  std::vector<Piece> pieces;
  collect_pieces(concat, row_major(concat.shape()), pieces);
  const Piece& own = *std::ranges::find(pieces, flow_.readers_of(product).front(), &Piece::node);
  std::optional<Step> step =
      products_.make(product, operands, {own.node, concat.pieces_buffer, own.place}, plan_.buffers);
  if (!step) internal_error("a product could not write a piece of a concat");
  add(std::move(*step), std::array{&product});
  own.node->is_placed_piece = true;
  if (std::ranges::all_of(pieces, [](const Piece& each) { return each.node->is_placed_piece; }))
    wait_for(concat, Cut::joined);
}

/// Pieces are computed straight into their places. A last step then says that the whole is there.
void Scheduler::advance_concat(Node& concat) {
  if (concat.pieces_buffer == kNone) concat.pieces_buffer = add_buffer({concat.bytes()});
  std::vector<Piece> pieces;
  collect_pieces(concat, row_major(concat.shape()), pieces);
  std::vector<Node*> left;
  for (const Piece& piece : pieces) {
    if (!piece.node->is_placed_piece) left.push_back(piece.node);
  }
  if (left.empty()) {
    Step step{.placements = {{concat.id, concat.pieces_buffer, row_major(concat.shape())}}};
    for (const Piece& piece : pieces) step.reads.push_back({piece.node->id});
    add(std::move(step), std::array{&concat});
    return;
  }
  for (Node* node : group_with_first(flow_, left, kMaxPieces)) {
    targets_.push_back(
        {node, concat.pieces_buffer, std::ranges::find(pieces, node, &Piece::node)->place});
  }
  if (!try_targets(std::array{&concat})) return;
  for (const Target& target : targets_) target.node->is_placed_piece = true;
}

bool Scheduler::try_targets(std::span<Node* const> roots) {
  std::optional<Step> step = programs_.make(targets_, plan_.buffers);
  if (step) {
    add(std::move(*step), roots);
    return true;
  }
  plan_.overlaps_destination = programs_.prerequisites().empty();
  for (Node* node : programs_.prerequisites()) wait_for(*node, node->cut);
  return false;
}

void Scheduler::add(Step step, std::span<Node* const> roots) {
  step.roots.clear();
  for (const Node* root : roots) step.roots.push_back(root->id);
  for (Launch& launch : step.launches) {
    for (Slot& slot : launch.slots) {
      if (slot.value == kNone) continue;
      const Node& read = flow_.nodes()[slot.value];
      if (const BufferId buffer = flow_.buffer_of(read); buffer != kNone)
        slot = {kNone, buffer, slot.offset + slot.scale * read.layout.offset, slot.scale};
    }
  }
  // Storing one result lets go of its inputs, among which may be another.
  for (const Placement& output : step.placements) ++flow_.nodes()[output.value].uses;
  for (const Placement& output : step.placements)
    flow_.store(flow_.nodes()[output.value], flow_.storage_of(output.buffer), output.layout);
  for (const Placement& output : step.placements) flow_.drop_use(flow_.nodes()[output.value]);
  if (step.cut == Cut::root) step.cut = cut_of(step);
  plan_.steps.push_back(std::move(step));
}

/// Once its results count as stored.
Cut Scheduler::cut_of(const Step& step) {
  if (step.launches.empty() || step.placements.empty()) return Cut::root;
  const kernel::AnyKernel& kernel = step.launches.front().kernel;
  const Placement& output = step.placements.front();
  Node& result = flow_.nodes()[output.value];
  if (plan_.buffers[output.buffer].is_destination) return Cut::written;
  const auto is_read_by = [&](Kind kind) {
    return std::ranges::count(flow_.readers_of(result), kind, &Node::kind) > 0;
  };
  if (is_read_by(Kind::concat)) return Cut::joined;
  if (std::holds_alternative<kernel::Contraction>(kernel)) return cut_after_product(flow_, result);
  if (!std::holds_alternative<kernel::Program>(kernel)) return Cut::no_epilogue;
  if (!waiting_.empty()) return waiting_.back()->cut;
  return is_read_by(Kind::gather) ? Cut::gathered : Cut::root;
}

BufferId Scheduler::add_buffer(const Buffer& buffer) {
  plan_.buffers.push_back(buffer);
  return static_cast<BufferId>(plan_.buffers.size() - 1);
}

void Scheduler::wait_for(Node& node, Cut why) {
  node.cut = why;
  waiting_.push_back(&node);
  if (!is_lazy_product(node)) ++node.uses;
}

}  // namespace plait::planner

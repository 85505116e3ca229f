// A launch's slots are the operands of the kernel's formula.
#include "planner/attention_step.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "base/dtypes.h"
#include "base/fail.h"
#include "planner/attention_axes.h"
#include "planner/product_fusion.h"

namespace plait::planner {
namespace {

/// A backend may need so many more operands, for its workspace.
constexpr int kSpareOperands = 1;

/// An operand's strides along some of a product's axes.
Strides strides_along(const Shape& axes, const Layout& operand) {
  Strides strides;
  for (const int axis : axes)
    strides.push_back(axis < 0 || operand.shape[axis] == 1 ? 0 : operand.strides[axis]);
  return strides;
}

Shape summed_extents(const Node& call) {
  return as_attend(call)->product.summed_extents(call.input(0).shape(), call.input(1).shape(),
                                                 call.rank);
}

}  // namespace

const Attend* as_attend(const Node& node) {
  return node.kind == Kind::call ? std::get_if<Attend>(node.call) : nullptr;
}

std::optional<Step> AttentionSteps::make(Node& call, std::vector<Buffer>& buffers) {
  for (Node* partner : partners_of(call)) {
    if (std::optional<Step> step = make_with(call, partner, buffers)) return step;
  }
  return make_with(call, nullptr, buffers);
}

/// The dot products that a call's weights follow from. Nothing if another call comes before it.
std::optional<std::vector<Node*>> AttentionSteps::products_under(Node& call) {
  std::vector<Node*> products;
  std::vector<Node*> open;
  flow_.begin_walk();
  flow_.add_unseen_inputs(call, open);
  while (!open.empty()) {
    Node* node = open.back();
    open.pop_back();
    if (is_call(node->kind) && !node->is_pairwise) return std::nullopt;
    if (is_call(node->kind)) products.push_back(node);
    flow_.add_unseen_inputs(*node, open);
  }
  return products;
}

/// The other sums that might share its dot products, as the gradients of keys and of values do.
std::vector<Node*> AttentionSteps::partners_of(Node& call) {
  std::vector<Node*> partners;
  const Attend& own = *as_attend(call);
  const auto products = own.normalises ? std::nullopt : products_under(call);
  if (!products) return partners;
  for (Node& other : flow_.nodes()) {
    const Attend* theirs = as_attend(other);
    if (theirs == nullptr || &other == &call || !other.is_alive() || theirs->normalises ||
        theirs->zero_wins != own.zero_wins || other.input(1).is_pending() ||
        other.input(1).dtype != call.input(1).dtype || other.dtype != call.dtype ||
        other.shape() != call.shape() || summed_extents(other) != summed_extents(call)) {
      continue;
    }
    const auto under = products_under(other);
    if (under && std::ranges::find_first_of(*under, *products) != under->end())
      partners.push_back(&other);
  }
  return partners;
}

std::optional<Step> AttentionSteps::make_with(Node& call, Node* partner,
                                              std::vector<Buffer>& buffers) {
  node_ = &call;
  call_ = as_attend(call);
  arrays_.clear();
  Node& values = call.input(1);
  prerequisites_ = {&values};
  if (values.is_pending()) return std::nullopt;

  fuser_.fuse_epilogue(call, call);
  summed_ = summed_extents(call);
  summed_map_ = fuser_.loop().add_reduced_axes(summed_);
  // These come first, since the formula's views may split the loop's axes in ways that they do not
  // fit.
  const Shape& scores = call.input(0).shape();
  const auto onto_scores = [&](const Shape& shape) {
    return map_onto(call_->product.in_a, broadcast_layout(row_major(shape), scores));
  };
  Shape rows = scores;
  if (call_->normalises) rows.back() = 1;
  const Loop::MapId rows_map = onto_scores(rows);
  const Loop::MapId values_map = map_onto(call_->product.in_b, values.layout);
  const std::array weight_maps{onto_scores(scores),
                               onto_scores(call.input(call.arity > 2 ? 2 : 0).shape())};
  std::array<Loop::MapId, 2> partner_maps{};
  if (partner != nullptr) {
    const Contract& product = as_attend(*partner)->product;
    partner_maps = {map_onto(product.in_a, row_major(partner->input(0).shape())),
                    map_onto(product.in_b, partner->input(1).layout)};
  }

  kernel::Attention attention{.normalises = call_->normalises, .zero_wins = call_->zero_wins};
  // Failing all else, the weights are stored, and then their factor.
  prerequisites_ = {&call.input(call.input(0).is_pending() ? 0 : call.arity - 1)};
  if (!add_weights(attention, weight_maps) ||
      (partner != nullptr && !add_second(attention, *partner, partner_maps, values_map)) ||
      !add_dots(attention)) {
    const std::span<Node* const> named = fuser_.prerequisites();
    if (!named.empty() && std::ranges::count(named, &call) == 0)
      prerequisites_.assign(named.begin(), named.end());
    return std::nullopt;
  }
  const auto operands = std::ssize(fuser_.loads()) + std::ssize(arrays_) + 3 + kSpareOperands;
  if (operands > flow_.limits().max_operands &&
      (partner != nullptr || prerequisites_.front()->is_pending()))
    return std::nullopt;

  attention.values = add({{.value = values.id}, values.dtype, values_map});
  Step step = add_results(attention, partner, rows_map, buffers);
  for (const Fuser::Load& load : fuser_.loads()) step.reads.push_back({load.node->id});
  for (const Array& array : arrays_) {
    if (array.slot.value != kNone) step.reads.push_back({array.slot.value});
  }
  step.launches.push_back(finish(std::move(attention)));
  return step;
}

/// `axes` says which of the operand's is each of the product's.
Loop::MapId AttentionSteps::map_onto(const Shape& axes, const Layout& operand) {
  Loop& loop = fuser_.loop();
  const Strides strides = strides_along(axes, operand);
  const int rank = node_->rank;
  const auto kept =
      loop.compose(fuser_.product_map(), {node_->shape(), sub_shape(strides, 0, rank)});
  const auto summed =
      loop.compose(summed_map_, {summed_, sub_shape(strides, rank, strides.size())});
  if (!kept || !summed) internal_error("an operand did not fit its product's loop");
  return loop.add(*kept, *summed);
}

/// The maps are onto the scores and the factor.
bool AttentionSteps::add_weights(kernel::Attention& attention, std::array<Loop::MapId, 2> maps) {
  const std::optional<Parts> score = fuser_.fuse_scores(node_->input(0), maps[0]);
  if (!score) return false;
  attention.score = score->real;
  if (node_->arity == 2) return true;
  const std::optional<Parts> factor = fuser_.fuse_scores(node_->input(2), maps[1]);
  if (factor) attention.factor = factor->real;
  return factor.has_value();
}

/// The maps are onto its weights and its values. False unless it runs along the same axes.
bool AttentionSteps::add_second(kernel::Attention& attention, Node& partner,
                                std::array<Loop::MapId, 2> maps, Loop::MapId first_values) {
  const std::optional<Parts> score = fuser_.fuse_scores(partner.input(0), maps[0]);
  const std::span<const Fuser::Dot> dots = fuser_.dots();
  const auto changes = [](std::int64_t stride) { return stride != 0; };
  if (!score || (dots.size() > 1 && dots[0].product == dots[1].product) ||
      !std::ranges::equal(fuser_.loop().layout_of(maps[1]).strides,
                          fuser_.loop().layout_of(first_values).strides, {}, changes, changes)) {
    return false;
  }
  const Node& values = partner.input(1);
  attention.second = {score->real, add({{.value = values.id}, values.dtype, maps[1]})};
  return true;
}

bool AttentionSteps::add_dots(kernel::Attention& attention) {
  for (const auto& [product, map, value] : fuser_.dots()) {
    const Contract& call = *as_product(*product);
    std::array<kernel::Attention::Vectors, 2> sides;
    for (const int side : {0, 1}) {
      const Node& operand = product->input(side);
      const Strides strides = strides_along(side == 0 ? call.in_a : call.in_b, operand.layout);
      const auto own =
          fuser_.loop().compose(map, {product->shape(), sub_shape(strides, 0, product->rank)});
      if (!own) {
        prerequisites_ = {product};
        return false;
      }
      sides[side] = add({{.value = operand.id}, operand.dtype, *own, strides.back()});
    }
    const Shape depth =
        call.summed_extents(product->input(0).shape(), product->input(1).shape(), product->rank);
    // `finish` turns the value into its operand.
    attention.dots.push_back({value, sides[0], sides[1], depth.back()});
  }
  return true;
}

Step AttentionSteps::add_results(kernel::Attention& attention, const Node* partner,
                                 Loop::MapId rows, std::vector<Buffer>& buffers) {
  Step step;
  const auto place = [&](const Node& result) {
    const auto buffer = static_cast<BufferId>(buffers.size());
    buffers.push_back({result.bytes()});
    step.placements.push_back({result.id, buffer, row_major(result.shape())});
    return Slot{.buffer = buffer};
  };
  attention.result = add({place(*node_), node_->dtype, fuser_.product_map()});
  if (attention.second)
    attention.second->result = add({place(*partner), partner->dtype, fuser_.product_map()});
  for (const Node* each = node_->first_dependent; each != nullptr; each = each->next_dependent) {
    if (each->kind != Kind::result) continue;
    attention.statistics = add({place(*each), each->dtype, fuser_.loop().add(rows, rows), 1});
  }
  return step;
}

/// Until `finish`, its operand is counted from the first array.
kernel::Attention::Vectors AttentionSteps::add(const Array& array) {
  arrays_.push_back(array);
  return {static_cast<std::uint16_t>(arrays_.size() - 1), array.step};
}

Launch AttentionSteps::finish(kernel::Attention attention) {
  ProgramBuilder& builder = fuser_.builder();
  std::vector<std::uint16_t> operands;
  operands.reserve(arrays_.size());
  for (const Array& array : arrays_)
    operands.push_back(builder.add_operand(array.slot, array.dtype, array.map, 0));
  Launch launch = builder.over_loop(fuser_.loop());
  attention.formula = std::get<kernel::Program>(std::move(launch.kernel));
  const auto renumber = [&](kernel::Attention::Vectors& each) {
    each.operand = operands[each.operand];
  };
  const auto finish_sum = [&](auto& sum) {
    renumber(sum.values);
    renumber(sum.result);
    // The kernel rounds a weight itself, if it must.
    const kernel::Instruction& last = attention.formula.code[sum.score];
    if (!attention.normalises && last.op == kernel::Op::cast && is_half(last.dtype) &&
        attention.formula.code[last.args[0]].dtype == float32)
      sum.score = last.args[0];
  };
  finish_sum(attention);
  if (attention.second) finish_sum(*attention.second);
  if (attention.has_statistics()) renumber(attention.statistics);
  for (kernel::Attention::Dot& dot : attention.dots) {
    dot.operand = static_cast<std::uint16_t>(attention.formula.code[dot.operand].slot());
    renumber(dot.query);
    renumber(dot.key);
  }
  // The Fuser began with a load of the result, which nothing reads.
  kernel::Instruction& unread = attention.formula.code[fuser_.product_value()];
  attention.formula.operands[unread.slot()].strides = Strides::filled(attention.formula.rank(), 0);
  unread = {kernel::Op::index, builder.index_dtype(), unread.args};
  attention.formula.operands[unread.slot()].dtype = unread.dtype;
  arrange_axes(attention, fuser_.loop().reduced());
  launch.kernel = std::move(attention);
  return launch;
}

}  // namespace plait::planner

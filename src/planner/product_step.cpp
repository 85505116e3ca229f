// A launch's slots are a, b and c, and then the other operands of each one's formula.
#include "planner/product_step.h"

#include <algorithm>
#include <utility>

#include "planner/layouts.h"
#include "planner/product_fusion.h"

namespace plait::planner {
namespace {

using kernel::Op;
using kernel::Program;

/// Copies to `formula` the code behind some of the stores of a launch's Program, and adds its slots
/// and scalars to those of `product`. Its first operand is `own`.
void extract(const Launch& whole, std::span<const int> stores, int own, Program& formula,
             Launch& product) {
  const auto& program = std::get<Program>(whole.kernel);
  std::vector<bool> is_needed(program.code.size());
  for (const int store : stores) is_needed[program.stores[store].value] = true;
  for (std::size_t i = program.code.size(); i-- > 0;) {
    for (const kernel::Value input : program.code[i].inputs())
      is_needed[input] = is_needed[input] || is_needed[i];
  }

  formula.add(program.operands[own]);
  const auto take_operand = [&](int operand) -> std::uint16_t {
    if (operand == own) return 0;
    product.slots.push_back(whole.slots[operand]);
    return formula.add(program.operands[operand]);
  };
  const auto take_scalar = [&](int position) {
    const auto bound = std::ranges::find(whole.scalars, position, &ScalarSlot::position);
    // One that the plan fixes still takes its turn in the count.
    product.scalars.push_back(bound == whole.scalars.end() ? ScalarSlot{0, kNone, 0} : *bound);
    product.scalars.back().position = static_cast<int>(product.scalars.size() - 1);
    formula.scalars.push_back(program.scalars[position]);
    return static_cast<kernel::Value>(formula.scalars.size() - 1);
  };
  std::vector<kernel::Value> renamed(program.code.size());
  for (std::size_t i = 0; i < program.code.size(); ++i) {
    if (!is_needed[i]) continue;
    auto [op, dtype, args] = program.code[i];
    for (int arg = 0; arg < info(op).arity; ++arg) args[arg] = renamed[args[arg]];
    if (op == Op::scalar) args[0] = take_scalar(args[0]);
    if (has_operand(op)) args[0] = take_operand(args[0]);
    renamed[i] = formula.emit(op, dtype, args);
  }
  for (const int store : stores) {
    const auto [value, operand] = program.stores[store];
    formula.stores.push_back({renamed[value], take_operand(operand)});
  }
}

/// Those of a load that has an element for each of the operand's, if there is one.
const Strides& best_order(const Program& prologue) {
  const Strides& own = prologue.operands.front().strides;
  const auto is_zero = [](std::int64_t stride) { return stride == 0; };
  const auto load = std::ranges::find_if(prologue.operands, [&](const kernel::Operand& operand) {
    return operand.memory != nullptr &&
           std::ranges::equal(operand.strides, own, {}, is_zero, is_zero);
  });
  return load == prologue.operands.end() ? own : load->strides;
}

/// Deals out axes to the groups. One along which an operand stays the same joins the other's group,
/// which makes one larger product.
void group_axes(const kernel::AxisGroup& all, const Shape& reduced, kernel::Contraction& product) {
  for (int axis = 0; axis < all.rank(); ++axis) {
    const auto varies = [&](int tensor) {
      return all.strides(tensor, 0)[axis] != 0 ||
             std::ranges::any_of(all.others[tensor],
                                 [&](const Strides& s) { return s[axis] != 0; });
    };
    kernel::AxisGroup& group = reduced[axis] != 0 ? product.k
                               : !varies(1)       ? product.m
                               : !varies(0)       ? product.n
                                                  : product.batch;
    group.append(all, axis);
  }
}

}  // namespace

std::optional<Step> ProductSteps::make(Node& product, const std::array<Node*, 2>& operands,
                                       const Target& root, std::vector<Buffer>& buffers) {
  if (!fuser_.fuse_epilogue(*root.node, product)) return std::nullopt;
  product_ = &product;
  call_ = as_product(product);
  sides_ = {};
  // Layouts are chosen before the loop has axes that the results lack.
  Step step;
  const std::size_t first_buffer = buffers.size();
  add_results(step, root, buffers);
  summed_ = call_->summed_extents(operands[0]->shape(), operands[1]->shape(), product.rank);
  summed_map_ = fuser_.loop().add_reduced_axes(summed_);
  if (!add_operand(0, *operands[0]) || !add_operand(1, *operands[1]) || !add_bounds(*operands[1]) ||
      !fuser_.has_room_for_operands()) {
    buffers.resize(first_buffer);
    if (fuser_.prerequisites().empty()) fuser_.give_up_product();
    return std::nullopt;
  }
  for (const Fuser::Load& load : fuser_.loads()) step.reads.push_back({load.node->id});
  for (const Node* operand : operands) {
    if (!operand->is_pending()) step.reads.push_back({operand->id});
  }
  step.launches.push_back(finish());
  return step;
}

void ProductSteps::add_results(Step& step, const Target& root, std::vector<Buffer>& buffers) {
  Side& side = sides_[2];
  for (const Fuser::Output& output : fuser_.outputs()) {
    const bool is_given = step.placements.empty() && root.buffer != kNone;
    const BufferId buffer = is_given ? root.buffer : static_cast<BufferId>(buffers.size());
    if (!is_given) buffers.push_back({output.node->bytes()});
    auto [layout, address] =
        is_given ? ChosenLayout{root.layout, fuser_.address_in(root.layout, output.map)}
                 : choose_layout(flow_, fuser_, output);
    step.placements.push_back({output.node->id, buffer, std::move(layout)});
    if (step.placements.size() == 1) side.map = address;
    if (fuser_.outputs().size() == 1 && output.node->dtype == product_->dtype &&
        output.value.real == fuser_.product_value()) {
      side.slot = {.buffer = buffer, .offset = fuser_.loop().layout_of(address).offset};
    } else {
      side.stores.push_back(
          fuser_.builder().store(output.value, output.node->dtype, buffer, address));
    }
  }
}

/// `strides` has an entry for each of the call's axes.
std::optional<Loop::MapId> ProductSteps::map_along_axes(const Strides& strides) {
  Loop& loop = fuser_.loop();
  const int rank = product_->rank;
  const auto kept =
      loop.compose(fuser_.product_map(), {product_->shape(), sub_shape(strides, 0, rank)});
  const auto summed =
      loop.compose(summed_map_, {summed_, sub_shape(strides, rank, strides.size())});
  return kept && summed ? std::optional(loop.add(*kept, *summed)) : std::nullopt;
}

bool ProductSteps::add_operand(int side, Node& operand) {
  const Layout own = operand.is_pending() ? row_major(operand.shape()) : operand.layout;
  Strides strides;
  for (const int axis : side == 0 ? call_->in_a : call_->in_b)
    strides.push_back(axis < 0 || own.shape[axis] == 1 ? 0 : own.strides[axis]);
  for (const Slide& slide : side == 1 ? std::span(call_->slides) : std::span<const Slide>()) {
    sides_[1].fused.shift += slide.start * strides[slide.kept];
    strides[slide.kept] *= slide.kept_step;
    strides[slide.summed] *= slide.summed_step;
  }
  const auto map = map_along_axes(strides);
  if (!map) return false;
  sides_[side].map = *map;
  if (!operand.is_pending()) {
    sides_[side].slot.value = operand.id;
    return true;
  }
  const std::optional<Parts> value = fuser_.fuse_prologue(operand, *map);
  if (!value) return false;
  // A transposed formula is best visited in the order in which it was written.
  const bool is_permuted =
      operand.kind == Kind::view && is_dense(operand.layout) && operand.layout.offset == 0;
  const auto order = is_permuted ? fuser_.loop().compose(*map, operand.layout) : map;
  sides_[side].stores = {
      fuser_.builder().store(*value, operand.dtype, kNone, order.value_or(*map))};
  return true;
}

bool ProductSteps::add_bounds(const Node& operand) {
  Side& side = sides_[1];
  for (const Slide& slide : call_->slides) {
    const std::int64_t extent = operand.shape()[static_cast<int>(call_->in_b[slide.kept])];
    const auto [low, high] = span_of({{slide.count, summed_[slide.summed - product_->rank]},
                                      {slide.kept_step, slide.summed_step},
                                      slide.start});
    if (low >= 0 && high < extent) continue;
    Strides steps = Strides::filled(call_->in_b.size(), 0);
    steps[slide.kept] = slide.kept_step;
    steps[slide.summed] = slide.summed_step;
    const auto map = map_along_axes(steps);
    if (!map) return false;
    side.bound_maps.push_back(*map);
    side.fused.bounds.push_back({slide.start, extent});
  }
  if (side.bound_maps.empty()) side.slot.offset = std::exchange(side.fused.shift, 0);
  return true;
}

Launch ProductSteps::finish() {
  const Loop& loop = fuser_.loop();
  const Launch whole = fuser_.builder().over_loop(loop);
  const DType dtype = product_->input(0).dtype;
  kernel::Contraction product{.dtype = dtype,
                              .may_copy = call_->may_copy,
                              .is_unrounded = product_->dtype != dtype,
                              .allows_tf32 = call_->allows_tf32,
                              .allows_int8 = call_->allows_int8};
  Launch launch{.slots = {sides_[0].slot, sides_[1].slot, sides_[2].slot}};
  kernel::AxisGroup all{loop.extents()};
  const std::array strides{&all.a, &all.b, &all.c};
  for (int tensor = 0; tensor < 3; ++tensor) {
    Side& side = sides_[tensor];
    Program& formula = side.fused.formula;
    *strides[tensor] = loop.layout_of(side.map).strides;
    for (const Loop::MapId map : side.bound_maps)
      all.others[tensor].push_back(loop.layout_of(map).strides);
    if (!side.stores.empty()) {
      const auto& program = std::get<Program>(whole.kernel);
      const int own = tensor < 2 ? program.stores[side.stores.front()].operand
                                 : program.code[fuser_.product_value()].slot();
      extract(whole, side.stores, own, formula, launch);
      if (tensor < 2) *strides[tensor] = best_order(formula);
      formula.operands.front().strides = {};
      for (kernel::Operand& operand : std::span(formula.operands).subspan(1))
        all.others[tensor].push_back(std::exchange(operand.strides, {}));
    }
    product.fused[tensor] = std::move(side.fused);
  }
  std::erase_if(launch.scalars, [](const ScalarSlot& each) { return each.constant == kNone; });
  group_axes(all, loop.reduced(), product);
  launch.kernel = std::move(product);
  return launch;
}

}  // namespace plait::planner

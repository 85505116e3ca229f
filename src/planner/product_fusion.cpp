#include "planner/product_fusion.h"

#include <algorithm>
#include <optional>
#include <variant>
#include <vector>

#include "base/dtypes.h"
#include "planner/costs.h"

namespace plait::planner {
namespace {

/// Longer formulas are bound by their arithmetic, and gain little from the passes that they save.
constexpr std::size_t kMaxFormulaNodes = 96;

/// With up to this many rows on its other side, a product's time is that of reading an operand. One
/// that is unpacked from fewer bytes is then unpacked again, even if it is needed elsewhere.
constexpr std::int64_t kFewRows = 32;

bool is_private(const Node& node) { return !node.is_held && node.uses == 1; }

bool is_pointwise(const Node& node) {
  return !is_complex(node.dtype) &&
         (node.kind == Kind::map || node.kind == Kind::copy || node.kind == Kind::view);
}

/// The node and all behind it, if that is a short formula of real values that are at hand.
std::optional<std::vector<Node*>> formula_behind(Dataflow& flow, Node& root) {
  flow.begin_walk();
  std::vector<Node*> nodes{&root};
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    const Node& node = *nodes[next];
    const bool fits =
        node.arity == 0 ? !is_complex(node.dtype) : is_pointwise(node) || is_unpacking(node);
    if (!fits || nodes.size() > kMaxFormulaNodes) return std::nullopt;
    flow.add_unseen_inputs(node, nodes);
  }
  return nodes;
}

bool is_prologue(Dataflow& flow, const Node& product, Node& operand) {
  const auto nodes = formula_behind(flow, operand);
  if (!nodes) return false;
  std::int64_t loaded_bytes = 0;
  bool is_needed_elsewhere = false;
  for (const Node* node : *nodes) {
    if (node->kind == Kind::stored)
      loaded_bytes += distinct_elements(*node) * itemsize(node->dtype);
    if (node->arity == 0) continue;
    const auto is_inside = [&](const Node* reader) {
      return reader == &product || !reader->is_alive() || std::ranges::count(*nodes, reader) > 0;
    };
    is_needed_elsewhere |= node->is_held || node->has_outside_readers ||
                           !std::ranges::all_of(flow.readers_of(*node), is_inside);
  }
  const std::int64_t terms = element_count(as_product(product)->summed_extents(
      product.input(0).shape(), product.input(1).shape(), product.rank));
  const std::int64_t elements = distinct_elements(operand);
  // Computing a broadcast or a sliding view would repeat the work.
  if (operand.kind == Kind::view && may_repeat(operand.layout)) return false;
  const bool has_few_rows = product.size / std::max<std::int64_t>(elements / terms, 1) <= kFewRows;
  const bool is_packed = loaded_bytes > 0 && 4 * loaded_bytes <= 3 * operand.bytes();
  return !is_needed_elsewhere || (has_few_rows && is_packed) || is_unpacked(operand);
}

Node& base_of(Node& node) { return node.kind == Kind::view ? node.input(0) : node; }

/// Whether an operand of a sliding product is a copy that is best had by storing what it copies.
bool may_be_elided(const Node& copy, const Node& reader) {
  const Contract* product = as_product(reader);
  if (product == nullptr || product->slides.empty() || copy.kind != Kind::copy) return false;
  Node& source = copy.input(0);
  return !is_private(source) || !is_private(base_of(source)) || !is_pointwise(base_of(source));
}

bool is_one_to_one_with(const Node& reader, const Node& product) {
  if (!is_pointwise(reader) || reader.size != product.size) return false;
  return reader.kind != Kind::view ||
         (is_dense(reader.layout) &&
          std::ranges::none_of(reader.layout.strides, [](auto stride) { return stride < 0; }));
}

enum class Need : std::uint8_t {
  none,
  unless_reduced,  // A reduction's kernel would store it in passing.
  certain
};

/// Whether the node will be stored by a kernel of its own, if not by the product's.
Need need_of(const Dataflow& flow, const Node& node) {
  const Request& request = flow.request();
  if (node.id < request.roots) return request.destination ? Need::none : Need::certain;
  Need need = node.is_held_by_user ? Need::unless_reduced : Need::none;
  for (const Node* reader : flow.readers_of(node)) {
    if (!reader->is_alive() || !reader->is_pending()) continue;
    if (reader->kind == Kind::call) return Need::certain;
    if (reader->kind == Kind::view) {
      need = std::max({need, need_of(flow, *reader),
                       reader->size < node.size && node.uses > 1 ? Need::unless_reduced : need});
    } else if (std::ranges::any_of(flow.readers_of(*reader), [&](const Node* next) {
                 return may_be_elided(*reader, *next);
               })) {
      return Need::certain;
    }
  }
  return need;
}

}  // namespace

const Contract* as_product(const Node& node) {
  return node.kind == Kind::call ? std::get_if<Contract>(node.call) : nullptr;
}

OperandSource find_operand(Dataflow& flow, const Node& product, int side) {
  Node& operand = product.input(side);
  if (!operand.is_pending()) return {&operand, false};
  if (as_product(product)->slides.empty()) return {&operand, !is_prologue(flow, product, operand)};
  if (operand.kind != Kind::copy) return {&operand, true};
  Node& source = operand.input(0);
  if (!source.is_pending()) {
    const bool is_ready = suits_sliding(source.layout);
    return {is_ready ? &source : &operand, !is_ready};
  }
  const bool stores_source = may_be_elided(operand, product) && !is_expanding(base_of(source));
  return {stores_source ? &base_of(source) : &operand, true};
}

Node& find_epilogue(Dataflow& flow, Node& product) {
  if (is_complex(product.dtype)) return product;
  std::vector<Node*> found{&product};
  const auto is_found = [&](const Node* node) { return std::ranges::count(found, node) > 0; };
  const auto is_at_hand = [&](Node* input) {
    if (is_found(input)) return true;
    const auto nodes = formula_behind(flow, *input);
    return nodes && std::ranges::none_of(*nodes, [](Node* x) { return x->kind == Kind::concat; });
  };
  bool is_reduced = false;
  for (std::size_t next = 0; next < found.size() && found.size() < kMaxFormulaNodes; ++next) {
    for (Node* reader : flow.readers_of(*found[next])) {
      if (!reader->is_alive() || is_found(reader)) continue;
      is_reduced |= reader->kind == Kind::reduce;
      const auto elides = [&](const Node* each) { return may_be_elided(*reader, *each); };
      if (is_one_to_one_with(*reader, product) &&
          std::ranges::none_of(flow.readers_of(*reader), elides) &&
          std::ranges::all_of(reader->all_inputs(), is_at_hand)) {
        found.push_back(reader);
      }
    }
  }
  const Need enough = is_reduced ? Need::certain : Need::unless_reduced;
  while (found.size() > 1 &&
         (found.back()->kind == Kind::view || need_of(flow, *found.back()) < enough)) {
    found.pop_back();
  }
  return *found.back();
}

Cut cut_after_product(Dataflow& flow, Node& result) {
  std::vector<Node*> found{&result};
  for (std::size_t next = 0; next < found.size() && found.size() < kMaxFormulaNodes; ++next) {
    Node& node = *found[next];
    for (Node* reader : flow.readers_of(node)) {
      if (!reader->is_alive() || std::ranges::count(found, reader) > 0) continue;
      if (reader->kind == Kind::reduce) return Cut::before_reduction;
      found.push_back(reader);
    }
    if (as_product(node) != nullptr) return Cut::operand;
    if (node.kind == Kind::call)
      return std::holds_alternative<Attend>(*node.call) ? Cut::attention_input : Cut::call_input;
    if (node.kind == Kind::gather) return Cut::gathered;
    if (node.kind == Kind::concat) return Cut::joined;
    if (node.size != result.size) return node.size > result.size ? Cut::broadcast : Cut::view;
    if (is_pointwise(node) && !formula_behind(flow, node)) return Cut::before_other_result;
  }
  return Cut::root;
}

Node* find_concat_of_products(const Dataflow& flow, Node& product) {
  if (is_complex(product.dtype)) return nullptr;
  Node* top = &product;
  for (Kind next = Kind::copy; is_private(*top) && !flow.readers_of(*top).empty() &&
                               flow.readers_of(*top).front()->kind == next;
       next = Kind::concat) {
    top = flow.readers_of(*top).front();
  }
  if (top->kind != Kind::concat) return nullptr;
  for (std::vector<const Node*> open{top}; !open.empty();) {
    const Node& node = *open.back();
    open.pop_back();
    if (node.kind == Kind::concat) {
      open.insert(open.end(), {&node.input(0), &node.input(1)});
    } else if (!node.is_placed_piece &&
               (node.kind != Kind::copy || as_product(node.input(0)) == nullptr ||
                !is_private(node.input(0)))) {
      return nullptr;
    }
  }
  return top;
}

}  // namespace plait::planner

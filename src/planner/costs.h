// Judgements of whether a pending value is better stored or computed again. They are templates
// because the graph asks them of its nodes too, while it records.
#pragma once

#include <array>
#include <cstdint>

#include "planner/request.h"

namespace plait::planner {

/// From this cost on, in additions, a value is stored before it is broadcast.
inline constexpr int kExpensive = 8;

/// A reduction inside another is written out term by term up to this many, each with its own loads.
inline constexpr int kMaxUnrolledTerms = 8;

constexpr bool is_elementwise(Kind kind) { return kind >= Kind::copy && kind <= Kind::complex; }

/// How many elements it has, counting those of a broadcast axis once.
template <class Node>
std::int64_t distinct_elements(const Node& node) {
  if (!has_layout(node.kind)) return node.size;
  std::int64_t count = 1;
  for (int axis = 0; axis < node.layout.rank(); ++axis) {
    if (node.layout.strides[axis] != 0) count *= node.layout.shape[axis];
  }
  return count;
}

/// Of one element of the node, not counting its inputs.
template <class Node>
int cost_of(const Node& node) {
  if (node.kind == Kind::gather) return info(kernel::Op::gather).cost;
  return node.kind == Kind::map ? info(node.op).cost : 0;
}

/// Whether it is quantised weights, or a cast or a view of them, that are still pending.
template <class Node>
bool is_unpacked(const Node& node) {
  const Node* own = &node;
  while (own->arity == 1 && !own->is_unpacked &&
         (own->kind == Kind::view || (own->kind == Kind::map && own->op == kernel::Op::cast)))
    own = &own->input(0);
  return own->arity > 0 && own->is_unpacked;
}

/// Whether it is cheap, and much larger than what it is made from, as `x[:, None] - c[None]` and
/// quantised weights are. Such a value is stored only when it is itself asked for.
template <class Node>
bool is_expanding(const Node& node) {
  constexpr int kCheapNodes = 8;
  if (node.kind == Kind::constant || node.kind == Kind::iota || is_unpacked(node)) return true;
  std::array<const Node*, kCheapNodes> found{&node};
  int count = 1;
  int cost = 0;
  for (int next = 0; next < count; ++next) {
    const Node& large = *found[next];
    cost += cost_of(large);
    const bool passes_through = large.kind == Kind::view && large.input(0).size >= large.size;
    if (cost > kExpensive || !(is_elementwise(large.kind) || passes_through)) return false;
    for (int i = 0; i < large.arity; ++i) {
      if (2 * distinct_elements(large.input(i)) <= node.size) continue;
      if (count == kCheapNodes) return false;
      found[count++] = &large.input(i);
    }
  }
  return true;
}

/// Whether it is in memory, or will be before any Program reads it.
template <class Node>
bool is_loaded(const Node& node) {
  return node.kind == Kind::stored || is_call(node.kind) ||
         (node.kind == Kind::view && is_call(node.input(0).kind));
}

/// Whether it is one cheap op on one stored tensor, so that loading it would cost as much.
template <class Node>
bool is_shallow(const Node& node) {
  if (!is_elementwise(node.kind) || cost_of(node) > 1) return false;
  int loads = 0;
  for (int i = 0; i < node.arity; ++i) {
    const Node& input = node.input(i);
    if (input.arity > 0 && !is_loaded(input)) return false;
    loads += is_loaded(input) ? 1 : 0;
  }
  return loads <= 1;
}

/// Whether a pending view is best had by storing its input, rather than computing its own elements.
template <class Node>
bool prefers_stored_input(const Node& view) {
  const Node& input = view.input(0);
  if (2 * view.size > input.size) return true;
  return (input.is_held || input.uses > 1) && !is_expanding(input);
}

/// Whether it joins two equal halves that are each worked out cheaply from stored bytes,
/// as when two weights are unpacked from each byte. A kernel computes both, and picks one.
template <class Node>
bool is_unpacking(const Node& concat) {
  constexpr int kMaxNodes = 32;
  if (concat.kind != Kind::concat || concat.input(0).size != concat.input(1).size) return false;
  std::array<const Node*, kMaxNodes> found{&concat.input(0), &concat.input(1)};
  int count = 2;
  int loads = 0;
  for (int next = 0; next < count; ++next) {
    const Node& node = *found[next];
    if (node.kind == Kind::stored && 2 * distinct_elements(node) >= concat.size) {
      if (node.dtype != int8 && node.dtype != uint8) return false;
      ++loads;
    }
    if (node.arity == 0) continue;
    const bool is_cheap = (node.kind == Kind::map && cost_of(node) <= 1) ||
                          node.kind == Kind::copy || node.kind == Kind::view;
    if (!is_cheap || count + node.arity > kMaxNodes) return false;
    // Moving bytes about is no unpacking.
    if (next < 2 && node.kind == Kind::copy && node.input(0).arity == 0) return false;
    for (int i = 0; i < node.arity; ++i) found[count++] = &node.input(i);
  }
  return loads >= 2;
}

/// A kernel reads through a concat whose pieces only rearrange stored values. For any other this
/// gives what to store first: a value that has several readers, as one that is rolled has, or else
/// the concat itself, whose pieces are then computed straight into their places.
template <class Node>
Node* to_store_before_reading(Node& concat) {
  // Enough for a roll along three axes. Rolls of rolls double the count each time.
  constexpr int kMaxNodes = 64;
  if (is_unpacking(concat)) return nullptr;
  std::array<Node*, kMaxNodes> found;
  found[0] = &concat;
  int count = 1;
  for (int next = 0; next < count; ++next) {
    Node& node = *found[next];
    if (node.arity == 0 || is_loaded(node) || is_shallow(node)) continue;
    if (node.kind != Kind::concat && node.kind != Kind::copy && node.kind != Kind::view)
      return node.uses > 1 ? &node : &concat;
    if (count + node.arity > kMaxNodes) return &concat;
    for (int i = 0; i < node.arity; ++i) found[count++] = &node.input(i);
  }
  return nullptr;
}

}  // namespace plait::planner

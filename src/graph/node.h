// The values of tensors, computed or not. All but a node's dtype, shape, size, graph and counts of
// handles is guarded by the lock of its device.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/layout.h"
#include "graph/intrusive_list.h"
#include "kernel/op.h"
#include "plait/detail/ref.h"
#include "planner/request.h"
#include "runtime/context.h"

namespace plait::graph {

class Graph;
struct Check;
struct Storage;

using planner::Kind;

/// What a pending value's elements follow from, but for operands that are much smaller than it.
enum class Source : std::uint8_t {
  memory,
  positions,  // As a random draw's do.
  pairs,      // See graph/pairs.h.
};

/// One use of a node by a pending one.
struct Edge {
  Node* source;
  Node* reader;
  Link<Edge> link;
};

/// Those that a value depends on, and that are not known to pass.
using Checks = std::shared_ptr<const std::vector<std::shared_ptr<Check>>>;

struct Node : Pinned {
  Node(Graph& owner, Kind what, DType type, const Shape& shape)
      : kind(what), dtype(type), size(element_count(shape)), graph(&owner) {
    layout.shape = shape;  // In a braced initialiser, the whole layout would be cleared first.
  }

  const Shape& shape() const { return layout.shape; }
  std::int64_t bytes() const { return size * itemsize(dtype); }
  bool is_pending() const { return kind != Kind::stored; }
  bool is_mapped() const { return examples.get() != nullptr; }
  bool is_held() const { return handles.load(std::memory_order_acquire) > 0; }
  /// Whether someone other than the tape holds it. Only a hint, since the tape takes no lock.
  bool is_held_by_user() const {
    return handles.load(std::memory_order_acquire) > saves.load(std::memory_order_relaxed);
  }
  std::span<const Edge> inputs() const { return std::span(edges).first(arity); }
  Node& input(int i) const { return *edges[i].source; }

  /// A node dies when it has neither. Handles stand for users, who may read it at any time; uses
  /// are pending readers, and evaluations that wait for it.
  std::atomic<std::int32_t> handles = 1;
  std::int32_t uses = 0;
  std::atomic<std::int32_t> saves = 0;  // Those of the handles that are kept for a derivative.

  Kind kind;
  kernel::Op op = kernel::Op::load;
  const DType dtype;
  std::uint8_t arity = 0;
  std::uint8_t axis = 0;
  std::uint8_t port = 0;
  Source source = kind == Kind::iota ? Source::positions : Source::memory;
  bool leased = false;  // Whether its memory is being read without the lock, and so must stay put.
  bool is_recomputed = false;  // Whether a kernel has left it pending for the derivatives.
  bool is_unpacked = false;    // Quantised weights are computed wherever they are read.

  const std::int64_t size;
  Graph* const graph;
  Layout layout;

  std::array<Edge, 3> edges;  // Those past `arity` are unset: clearing them slows recording.
  IntrusiveList<Edge, &Edge::link> readers;

  Storage* storage = nullptr;
  Link<Node> sibling{};  // Among the nodes of its storage, the queued ones, or the dead.

  std::array<std::uint64_t, 2> value{};  // A constant's parts, as kernel scalars.
  AxisSet axes;
  std::unique_ptr<const planner::Call> call;
  Ref examples;  // Of a mapped node, whose level is `value[0]`. See tensor/mapping.h.
  Checks checks;
  std::uint64_t fingerprint = 0;           // See graph/fingerprint.h.
  std::atomic<const Ref*> home = nullptr;  // See graph/sharing.h.

  /// What was pending behind it when it was recorded.
  struct Ancestry {
    std::uint16_t depth = 0;
    std::uint16_t count = 0;     // A shared node is counted by its first reader alone.
    std::uint32_t last_ops = 0;  // The latest operations on its deepest path, a byte each.
  } pending;
  std::uint64_t serial = 0;  // Later nodes have higher ones.

  /// For the walk that is under way. Valid only while `walk` is that walk's number.
  struct Mark {
    std::uint64_t walk = 0;
    int index = -1;
    int inner_uses = 0;
  } mark;
};

/// The node itself or, if that is mapped, the one that has the values of all its examples.
inline Node& all_examples(Node& node) {
  return node.is_mapped() ? all_examples(*node.examples) : node;
}

/// For an attempt to read a mapped node.
[[noreturn]] void fail_mapped();

/// A buffer, and the stored nodes that look into it. It dies with the last of them.
struct Storage : Pinned {
  explicit Storage(runtime::Buffer owned) : buffer(std::move(owned)) {}

  /// Throws if it is `lost`.
  kernel::Memory memory() const;

  runtime::Buffer buffer;
  IntrusiveList<Node, &Node::sibling> nodes;
  int node_count = 0;
  int held_nodes = 0;
  int sharers = 0;          // See graph/sharing.h.
  bool lost = false;        // Its nodes looked into other code's memory, and could not be copied.
  bool is_exposed = false;  // Whether other code has been given its address, to write to.
  std::unique_ptr<kernel::PackedForm> packed;  // See kernel::Origin.
  Link<Storage> unreferenced{};

  /// As a node's.
  struct Mark {
    std::uint64_t walk = 0;
    int index = -1;
    int nodes = 0;
  } mark;
};

}  // namespace plait::graph

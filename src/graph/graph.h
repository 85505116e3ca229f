#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "graph/node.h"

namespace plait::graph {

class Fuser;

/// The nodes of one device: their memory, their links and their deaths. Its lock must be held.
class Graph : Pinned {
 public:
  /// A buffer that only pending readers keep alive.
  using Orphans = IntrusiveList<Storage, &Storage::orphan>;

  explicit Graph(runtime::Context& context);
  ~Graph();

  /// Needs no lock. Throws DeviceError if the device is absent.
  static Graph& of(Device device);

  runtime::Context& context() const { return context_; }
  /// That of positions and counts: int64, or int32 on a device that lacks it.
  DType index_dtype() const { return context_.nearest(int64); }
  Fuser& fuser() const { return *fuser_; }

  /// A node with no inputs yet.
  Ref make(Kind kind, DType dtype, const Shape& shape);
  static void add_input(Node& reader, Node& source);

  /// A handle on a node that may have none.
  Ref hold(Node& node);
  void drop_handle(Node& node) noexcept;
  void drop_use(Node& node) noexcept;

  /// Makes `node` a stored one, wherever its value was before. If views of it are pending, `layout`
  /// must be row-major.
  void store(Node& node, Storage& storage, const Layout& layout) noexcept;
  void store(Node& node, std::unique_ptr<Storage> storage, const Layout& layout) noexcept {
    store(node, *storage.release(), layout);
  }

  /// Where nodes go whose values are lost. It is made ahead, since that happens for want of memory.
  Storage& lost_storage() { return lost_; }

  /// Starts a walk, which makes every node's mark stale.
  std::uint64_t begin_walk() { return ++walk_; }

  const Orphans& orphans() const { return orphans_; }
  int orphan_count() const { return orphan_count_; }
  std::int64_t orphan_bytes() const { return orphan_bytes_; }
  void forget_orphan(Storage& storage) noexcept;

  /// The `last_ops` of the latest nodes that were evaluated for having too long a backlog.
  std::array<std::uint32_t, 4> recent_cuts{};

 private:
  void attach(Node& node, Storage& storage) noexcept;
  void detach(Node& node) noexcept;
  void review(Storage& storage) noexcept;
  void drop_inputs(Node& node) noexcept;
  void bury_dead() noexcept;

  runtime::Context& context_;
  std::unique_ptr<Fuser> fuser_;
  std::vector<Node*> spare_;
  IntrusiveList<Node, &Node::sibling> dead_;
  Storage lost_{{}};
  Orphans orphans_;
  int orphan_count_ = 0;
  std::int64_t orphan_bytes_ = 0;
  std::uint64_t serial_ = 0;
  std::uint64_t walk_ = 0;
};

/// Holds the lock of a node's device.
class Lock : runtime::Lock {
 public:
  explicit Lock(const Graph& graph) : runtime::Lock(graph.context()) {}
  explicit Lock(const Ref& node) : Lock(*node->graph) {}
};

/// Nodes kept alive as by a reader, without looking held.
class Uses : Pinned {
 public:
  Uses() = default;
  ~Uses() {
    while (!nodes_.empty()) pop();
  }

  void reserve(std::size_t count) { nodes_.reserve(count); }
  void push(Node& node) {
    nodes_.push_back(&node);
    ++node.uses;
  }
  void pop() {
    Node& node = *nodes_.back();
    nodes_.pop_back();
    node.graph->drop_use(node);
  }
  std::span<Node*> nodes() { return nodes_; }

 private:
  std::vector<Node*> nodes_;
};

}  // namespace plait::graph

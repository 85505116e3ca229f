#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/function_ref.h"
#include "graph/node.h"

namespace plait::graph {

struct Evaluator;

/// The nodes of one device: their memory, their links and their deaths. Its lock must be held.
class Graph : Pinned {
 public:
  /// Buffers that no handle refers to, which only pending readers keep alive.
  using Unreferenced = IntrusiveList<Storage, &Storage::unreferenced>;
  using Nodes = IntrusiveList<Node, &Node::sibling>;

  explicit Graph(runtime::Context& context);
  ~Graph();

  /// Needs no lock. Throws DeviceError if the device is absent.
  static Graph& of(Device device);
  /// Those that have been used. Needs no lock.
  static void for_each(FunctionRef<void(Graph&)> visit);

  runtime::Context& context() const { return context_; }
  /// That of positions and counts: int64, or int32 on a device that lacks it.
  DType index_dtype() const { return context_.nearest(int64); }
  Evaluator& evaluator() const { return *evaluator_; }

  /// A node with no inputs yet.
  Ref make(Kind kind, DType dtype, const Shape& shape);
  static void add_input(Node& reader, Node& source);

  /// That of the latest node.
  std::uint64_t last_serial() const { return serial_; }

  /// A handle on a node that may have none.
  Ref hold(Node& node);
  void drop_handle(Node& node) noexcept;
  void drop_use(Node& node) noexcept;

  /// Makes `node` a stored one, wherever its value was before. If views of it are pending, `layout`
  /// must be row-major. `shift` is added to its offset.
  void store(Node& node, Storage& storage, const Layout& layout, std::int64_t shift = 0) noexcept;
  void store(Node& node, std::unique_ptr<Storage> storage, const Layout& layout) noexcept {
    store(node, *storage.release(), layout);
  }

  /// Where nodes go whose values are lost. It is made ahead, since that happens for want of memory.
  Storage& lost_storage() { return lost_; }

  /// Pending nodes that the next evaluation stores first, whatever it is for. The newest is first.
  const Nodes& queue() const { return queue_; }
  static bool is_queued(const Node& node) { return node.is_pending() && Nodes::is_listed(node); }

  /// Since the queue was last empty.
  struct QueueTotals {
    int count = 0;
    double work = 0;
    std::uint64_t first_serial = 0;
  };
  void enqueue(Node& node, double work);
  const QueueTotals& queue_totals() const { return queue_totals_; }
  void clear_queue() noexcept;

  /// Starts a walk, which makes every node's mark stale.
  std::uint64_t begin_walk() { return ++walk_; }

  const Unreferenced& unreferenced_buffers() const { return unreferenced_; }
  int unreferenced_count() const { return unreferenced_count_; }
  std::int64_t unreferenced_bytes() const { return unreferenced_bytes_; }
  void forget_unreferenced(Storage& storage) noexcept;

  /// The `last_ops` of the latest nodes that were evaluated for having too much pending behind
  /// them.
  std::array<std::uint32_t, 4> recent_cuts{};

 private:
  void attach(Node& node, Storage& storage) noexcept;
  void detach(Node& node) noexcept;
  void review(Storage& storage) noexcept;
  void drop_inputs(Node& node) noexcept;
  void bury_dead() noexcept;

  runtime::Context& context_;
  std::unique_ptr<Evaluator> evaluator_;
  std::vector<Node*> spare_;
  Nodes dead_;
  Nodes queue_;
  QueueTotals queue_totals_;
  Storage lost_{{}};
  Unreferenced unreferenced_;
  int unreferenced_count_ = 0;
  std::int64_t unreferenced_bytes_ = 0;
  std::uint64_t serial_ = 0;
  std::uint64_t walk_ = 0;
};

/// Holds the lock of a node's device.
class Lock : runtime::Lock {
 public:
  explicit Lock(const Graph& graph) : runtime::Lock(graph.context()) {}
  explicit Lock(const Ref& node) : Lock(*node->graph) {}
};

}  // namespace plait::graph

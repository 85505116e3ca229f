// The planner's working copy of a request. Scheduling a kernel marks its results as stored here, as
// running it will in the real graph, so that later kernels are planned on what will be.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/immortal.h"
#include "planner/plan.h"

namespace plait::planner {

struct Node : Value {
  const Shape& shape() const { return layout.shape; }
  std::int64_t bytes() const { return size * itemsize(dtype); }
  bool is_pending() const { return kind != Kind::stored; }
  bool is_alive() const { return is_held || uses > 0; }
  Node& input(int i) const { return *sources[i]; }
  std::span<Node* const> all_inputs() const { return std::span(sources).first(arity); }

  ValueId id = kNone;
  std::int64_t size = 0;
  Layout layout;  // It has strides only if its kind has a layout.
  std::array<Node*, 3> sources{};
  const Call* call = nullptr;
  int uses = 0;  // Pending readers, and kernels that wait for it.

  /// A list of its views, or of a call's other results.
  Node* first_dependent = nullptr;
  Node* next_dependent = nullptr;

  BufferId pieces_buffer = kNone;  // Where a concat's pieces go, once the first has.
  bool is_placed_piece = false;
  bool is_resized = false;  // Since the request whose plan is being refitted.
  Cut cut = Cut::root;      // Why it was last found to need storing before its reader.

  /// For the walk that is under way. Valid only while `walk` is that walk's number.
  struct Mark {
    int walk = 0;
    int index = -1;
    int inner_uses = 0;
    bool is_output = false;
    bool is_wanted = false;
    bool can_be_recomputed = false;
    int recomputing_cost = 0;
    const Node* source = nullptr;  // The one large value that computing it again would read.
  } mark;
};

class Dataflow : Pinned {
 public:
  /// The request must outlive its use here.
  void reset(const Request& request);

  const Request& request() const { return *request_; }
  const Limits& limits() const { return request_->limits; }
  std::span<Node> nodes() { return nodes_; }
  std::span<const Node> nodes() const { return nodes_; }

  /// In the request. Some may since have been stored, or have died.
  std::span<Node* const> readers_of(const Node& node) const {
    return {readers_.data() + reader_starts_[node.id],
            readers_.data() + reader_starts_[node.id + 1]};
  }

  /// The plan's buffers are numbered after the request's in `Node::storage`.
  std::int32_t storage_of(BufferId buffer) const {
    return static_cast<std::int32_t>(request_->storage_bytes.size()) + buffer;
  }

  /// The plan's buffer in which a node has been stored, if any.
  BufferId buffer_of(const Node& node) const {
    return node.storage < storage_of(0) ? kNone : node.storage - storage_of(0);
  }

  /// Makes a node, and its pending views, stored ones.
  void store(Node& node, std::int32_t storage, const Layout& layout);
  void drop_use(Node& node);

  /// Starts a walk, which makes every node's mark stale.
  int begin_walk() { return ++walk_; }
  /// Appends the inputs that the latest walk has not met, and marks them.
  void add_unseen_inputs(const Node& node, std::vector<Node*>& nodes) const;

 private:
  void list_readers();
  void drop_inputs(Node& node);

  const Request* request_ = nullptr;
  std::vector<Node> nodes_;
  std::vector<Node*> readers_;
  std::vector<int> reader_starts_;
  std::vector<Node*> dead_;
  int walk_ = 0;
};

}  // namespace plait::planner

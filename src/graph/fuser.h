#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "graph/loop.h"
#include "graph/program_builder.h"

namespace plait::graph {

/// Plans the one kernel that computes some pending nodes, or finds what must be stored before there
/// can be one. It decides what is fused and what is stored; where to store is left to the caller.
class Fuser {
 public:
  struct Load {
    Node* node;
    Loop::MapId map;
    bool is_gather;
  };

  struct Output {
    Node* node;
    Loop::MapId map;  // Onto the node's row-major order.
    Parts value;
  };

  explicit Fuser(Graph& graph) : graph_(graph) {}

  /// The roots have one shape, and come first among the outputs. True if there is a kernel.
  bool plan(std::span<Node* const> roots);

  /// After a failed plan: nodes to store first, each after those of them that it depends on.
  std::span<Node* const> prerequisites() const { return prerequisites_; }

  // After a plan that succeeded.
  std::span<const Load> loads() const { return loads_; }
  std::span<const Output> outputs() const { return outputs_; }
  Loop& loop() { return loop_; }
  ProgramBuilder& builder() { return builder_; }

  /// Whether nothing will refer to a stored node once the kernel's outputs are stored.
  bool dies_with_kernel(const Node& node) const;

 private:
  /// A node's value at one map. A node under several views is visited once for each.
  struct Visit {
    Node* node;
    Loop::MapId map;
    Parts value;
    bool follows_reduction;  // Whether it depends on a reduction of this kernel.
    int earlier;             // The visit of the same node before this one, or -1.
  };

  /// How much the kernel has grown.
  struct Tally {
    int cost = 0;
    int nodes = 0;
    int operands = 0;
  };

  struct Frame {
    Node* node;
    Loop::MapId map;
    Loop::MapId input_map;  // For a view or a reduction.
    int next_input;
    bool follows_reduction;
    std::array<Parts, 3> inputs;
    std::size_t prerequisites_before;
    Tally before;
  };

  Node::Mark& mark(Node& node) const;
  int record(Node& node, Loop::MapId map, Parts value, bool follows_reduction);
  int require(Node& node, Loop::MapId map);
  std::optional<Loop::MapId> compose(Loop::MapId map, const Layout& layout);

  std::optional<int> walk(Node& root, Loop::MapId map);
  std::optional<int> enter(Node& node, Loop::MapId map);
  std::optional<int> enter_next_input();
  std::optional<int> leave();
  bool is_broadcast_by_reader(const Node& node) const;
  void consider_cut(Node& node, const Tally& before);
  static void consider_recomputing(Node& node);
  void leave_for_derivatives(Node& node);
  void choose_side_outputs();

  Graph& graph_;
  Loop loop_;
  ProgramBuilder builder_;
  std::uint64_t walk_ = 0;
  std::size_t root_count_ = 0;
  bool abandoned_ = false;
  bool leaves_some_pending_ = false;
  Tally tally_;
  Node* cut_ = nullptr;  // The best place yet to divide a kernel that grows too large.
  double cut_share_ = 0;

  std::vector<Frame> stack_;
  std::vector<Visit> visits_;
  std::vector<Load> loads_;
  std::vector<Output> outputs_;
  std::vector<Node*> prerequisites_;
};

}  // namespace plait::graph

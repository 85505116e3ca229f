#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "planner/dataflow.h"
#include "planner/loop.h"
#include "planner/program_builder.h"

namespace plait::planner {

/// Writes the one Program that computes some pending nodes, or finds what must happen before there
/// can be one. It decides what is fused and what is stored; where to store is left to the caller.
class Fuser {
 public:
  enum class Outcome : std::uint8_t {
    kernel,
    prerequisites,  // They must be stored first.
    halves,         // The box spans two pieces of a concat, and each half needs its own kernel.
    more_roots,     // The outputs must be the roots of every box.
  };

  /// Where the loop may be split as it crosses from one piece of a concat to another. Elsewhere the
  /// loads are guarded or, on a device that cannot do that, the concat is stored.
  enum class Splitting : std::uint8_t {
    nowhere,
    aligned,  // Along the last axis the edges are a warp wide, so that the interior is aligned.
    anywhere,
  };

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

  /// A product that an Attention computes for itself.
  struct Dot {
    Node* product;
    Loop::MapId map;  // Onto its row-major order.
    kernel::Value value;
  };

  explicit Fuser(Dataflow& flow) : flow_(flow) {}

  /// The roots have one shape, and come first among the outputs. `box` gives the row-major
  /// positions of the elements to compute.
  Outcome fuse(std::span<Node* const> roots, const Layout& box, Splitting splitting,
               Node* product = nullptr);

  /// Begins a product's kernel, in which it counts as stored. False if there are prerequisites.
  bool fuse_epilogue(Node& root, Node& product);
  /// Goes on with an operand, none of which is stored. Nothing if there are prerequisites.
  std::optional<Parts> fuse_prologue(Node& operand, Loop::MapId map);
  /// The same for an Attention, whose formula has dots, and only plain loads.
  std::optional<Parts> fuse_scores(Node& scores, Loop::MapId map);
  std::span<const Dot> dots() const { return dots_; }
  bool has_room_for_operands() const;
  void give_up_product() { store_first(*product_, Cut::view); }
  const Node* product() const { return product_; }
  Loop::MapId product_map() const { return visits_[product_visit_].map; }
  kernel::Value product_value() const { return visits_[product_visit_].value.real; }

  /// Nodes to store first, each before those of them that it depends on. `Node::cut` says why.
  std::span<Node* const> prerequisites() const { return prerequisites_; }
  std::span<const Layout> halves() const { return halves_; }
  /// Whether there are prerequisites because the kernel grew too large, and it has guarded loads.
  bool is_crowded_by_guards() const { return is_cut_ && !guards_.empty(); }

  std::span<const Load> loads() const { return loads_; }
  std::span<const Output> outputs() const { return outputs_; }
  /// Where an output goes in a layout that has the roots' shape, or that was chosen for it.
  Loop::MapId address_in(const Layout& layout, Loop::MapId output);
  Loop& loop() { return loop_; }
  ProgramBuilder& builder() { return builder_; }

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
    Loop::MapId input_map;  // For a view, a reduction or a concat.
    int next_input;
    int end_input;
    bool is_unrolled = false;  // A reduction whose terms count as its inputs.
    bool is_in_concat = false;
    Loop::MapId second_map = -1;    // For a concat whose pieces are both read.
    kernel::Value picks_first = 0;  // Whether a point of such a concat is in the first.
    bool follows_reduction = false;
    std::array<Parts, 3> inputs{};
    std::size_t prerequisites_before = 0;
    Tally before{};
  };

  // The walk: fuser.cpp.
  Node::Mark& mark(Node& node) const;
  int record(Node& node, Loop::MapId map, Parts value, bool follows_reduction);
  void store_first(Node& node, Cut why);
  int require(Node& node, Loop::MapId map, Cut why);
  std::optional<Loop::MapId> compose(Loop::MapId map, const Layout& layout);
  std::optional<int> walk(Node& root, Loop::MapId map);
  std::optional<int> enter(Node& node, Loop::MapId map);
  int enter_dot(Node& product, Loop::MapId map);
  std::optional<int> enter_reduction(Node& node, Loop::MapId map);
  std::optional<int> push(Frame frame);
  std::optional<int> enter_next_input();
  void take_input(const Visit& input);
  std::optional<int> leave();
  bool is_broadcast_by_reader(const Node& node) const;
  void consider_cut(Node& node, const Tally& before);

  // fuser_concats.cpp.
  std::optional<int> enter_concat(Node& node, Loop::MapId map);
  std::optional<int> enter_halves(Node& concat, Loop::MapId map);
  std::optional<Loop::MapId> map_onto_piece(const Node& concat, Loop::MapId map, int side);
  bool try_split(int axis, std::int64_t count);
  std::array<Loop::MapId, 2> guard(Loop::MapId map, int axis, std::int64_t count);
  Node& to_store_instead_of_splitting(Node& concat) const;

  // fuser_outputs.cpp.
  static void consider_recomputing(Node& node);
  void leave_for_derivatives(Node& node);
  bool can_store(const Visit& visit) const;
  void choose_side_outputs();

  Dataflow& flow_;
  Loop loop_;
  ProgramBuilder builder_;
  int walk_ = 0;
  std::size_t root_count_ = 0;
  Loop::MapId root_map_ = 0;
  Node* product_ = nullptr;
  int product_visit_ = -1;
  bool is_whole_ = true;  // Whether the box is all of the roots.
  Splitting splitting_ = Splitting::nowhere;
  bool is_in_scores_ = false;
  bool abandoned_ = false;
  bool is_cut_ = false;
  Tally tally_;
  Node* cut_ = nullptr;  // The best place yet to divide a kernel that grows too large.
  double cut_share_ = 0;

  std::vector<Frame> stack_;
  std::vector<Visit> visits_;
  std::vector<Load> loads_;
  std::vector<Dot> dots_;
  std::vector<Output> outputs_;
  std::vector<Node*> prerequisites_;
  std::vector<Layout> halves_;
  std::vector<kernel::Value> guards_;  // For each of the loop's boxes: whether a point is in it.
  std::vector<std::pair<Loop::MapId, kernel::Value>> coordinates_;
};

}  // namespace plait::planner

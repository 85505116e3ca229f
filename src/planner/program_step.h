#pragma once

#include <optional>
#include <span>
#include <vector>

#include "planner/fuser.h"
#include "planner/layouts.h"
#include "planner/plan.h"

namespace plait::planner {

/// A node to store: at `layout` in `buffer` or, with no buffer, in a new one.
struct Target {
  Node* node;
  BufferId buffer = kNone;
  Layout layout;
};

/// Makes the steps that run Programs. A formula that reads through a concat takes a launch for each
/// box of its loop in which the pieces are the same, so that the interior of a stencil pays nothing
/// for its edges. On a GPU a small loop has guarded loads instead, and takes one launch.
class ProgramSteps {
 public:
  explicit ProgramSteps(Dataflow& flow) : flow_(flow), fuser_(flow) {}

  /// The targets have one shape. New buffers are added to `buffers`. There is no step if some nodes
  /// must be stored first, or if it would overwrite what it has yet to read.
  std::optional<Step> make(std::span<const Target> targets, std::vector<Buffer>& buffers);

  /// After `make`: nodes to store first, each after those of them that depend on it.
  std::span<Node* const> prerequisites() const { return fuser_.prerequisites(); }

 private:
  bool add_launch(Step& step, std::span<const Target> targets, std::span<const Buffer> buffers);
  void add_placements(Step& step, std::span<const Target> targets, std::vector<Buffer>& buffers);
  bool is_safe_in_place(const Node& output, Loop::MapId address);

  const Dataflow& flow_;
  Fuser fuser_;
  std::vector<Node*> roots_;
  std::vector<Layout> boxes_;
  std::vector<ChosenLayout> layouts_;  // Of the outputs, as the first launch chose them.
};

}  // namespace plait::planner

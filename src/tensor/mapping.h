// Under `vmap` a tensor stands for one example of many. Its node has that example's shape and no
// value, and holds another node with the values of all, along a first axis. Under nested calls that
// one is mapped in turn, with the innermost call on top.
//
// So composites, derivatives and the tape see one example, and need no rules. The primitives' rules
// are in mapped_rules.h. Whatever else asks the graph for a mapped node's value is refused there.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "tensor/access.h"

namespace plait::mapping {

using graph::Ref;

/// One call of a function that `vmap` gave. Those within it have higher ids.
struct Level {
  std::uint64_t id;
  std::int64_t size;  // How many examples there are.

  auto operator<=>(const Level&) const = default;
};

/// In rising order.
using Levels = std::vector<Level>;

Levels levels_of(const graph::Node& node);
Levels united(const Levels& a, const Levels& b);
Levels without(const Levels& levels, const Levels& others);

/// Those whose tensors this thread may compute with. Any other has escaped from its call.
const Levels& open_levels();

/// While it lives, just these levels are open. Derivatives go back into calls that have returned.
class [[nodiscard]] LevelScope : Pinned {
 public:
  explicit LevelScope(Levels levels);
  ~LevelScope();

 private:
  Levels outer_;
};

/// Opens a new level.
class [[nodiscard]] MappedCall : Pinned {
 public:
  explicit MappedCall(std::int64_t size);
  ~MappedCall();

  Level level() const { return level_; }

  /// Throws ValueError if writing what is mapped over `levels` to `target` would change a tensor
  /// from outside one of those calls.
  static void check_local(const Ref& target, const Levels& levels);

 private:
  bool is_older(const graph::Node& node) const;

  Level level_;
  LevelScope scope_;
  const MappedCall* outer_;
  std::vector<std::pair<const graph::Graph*, std::uint64_t>> last_serials_;  // As it began.
};

/// The highest level of these nodes, which may be null. Throws ValueError if it is not open.
std::optional<Level> innermost(std::span<const Ref> nodes);

/// The same, at next to no cost where none is mapped.
template <class... Refs>
std::optional<Level> innermost_of(const Refs&... nodes) {
  if (((nodes.get() == nullptr || !nodes->is_mapped()) && ...)) return std::nullopt;
  return innermost(std::array{nodes...});
}

/// Throws ValueError unless all of its levels are.
void check_open(const Ref& node);

/// Whether the highest level of the node is this one.
bool is_at(const graph::Node& node, Level level);

/// With a first axis for the examples.
Shape with_examples(Shape shape, Level level);

/// The node whose examples are the slices along the first axis of `examples`.
Ref mapped(Ref examples, Level level);
/// The reverse. What is not mapped over the level is the same in each example.
Ref unmapped(Ref node, Level level);

/// The same value, mapped over these levels too.
Ref spread(Ref node, const Levels& levels);

/// The values of all examples, with an axis in front for each level, and no history.
Tensor all_examples(const Tensor& x);

/// The rule of a function that records nothing, and takes any leading axes to be a batch. It is
/// called with no mapped tensor. Tensors with no value pass through.
Tensors over_examples(Tensors inputs, FunctionRef<Tensors(Tensors)> function);

}  // namespace plait::mapping

namespace plait {

inline bool is_mapped(const Tensor& x) { return x.has_value() && node_of(x)->is_mapped(); }

}  // namespace plait

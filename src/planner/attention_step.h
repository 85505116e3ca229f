#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "planner/fuser.h"
#include "planner/plan.h"

namespace plait::planner {

/// Null unless the node is a pending Attend.
const Attend* as_attend(const Node& node);

/// Makes the steps that run Attentions. The Fuser writes the weights' formula, in a loop over the
/// axes of the product. Whatever it cannot take is stored first and loaded, so there always is one.
class AttentionSteps {
 public:
  explicit AttentionSteps(Dataflow& flow) : fuser_(flow), flow_(flow) {}

  /// New buffers are added to `buffers`. There is no step if some nodes must be stored first. The
  /// step may store another sum over the same pairs too.
  std::optional<Step> make(Node& call, std::vector<Buffer>& buffers);

  std::span<Node* const> prerequisites() const { return prerequisites_; }

 private:
  /// One of the kernel's operands that its formula does not load.
  struct Array {
    Slot slot;
    DType dtype;
    Loop::MapId map;
    std::int64_t step = 0;
  };

  std::optional<std::vector<Node*>> products_under(Node& call);
  std::vector<Node*> partners_of(Node& call);
  std::optional<Step> make_with(Node& call, Node* partner, std::vector<Buffer>& buffers);
  bool add_second(kernel::Attention& attention, Node& partner, std::array<Loop::MapId, 2> maps,
                  Loop::MapId first_values);
  Loop::MapId map_onto(const Shape& axes, const Layout& operand);
  bool add_weights(kernel::Attention& attention, std::array<Loop::MapId, 2> maps);
  bool add_dots(kernel::Attention& attention);
  Step add_results(kernel::Attention& attention, const Node* partner, Loop::MapId rows,
                   std::vector<Buffer>& buffers);
  kernel::Attention::Vectors add(const Array& array);
  Launch finish(kernel::Attention attention);

  Fuser fuser_;
  Dataflow& flow_;
  Node* node_ = nullptr;
  const Attend* call_ = nullptr;
  Shape summed_;
  Loop::MapId summed_map_ = 0;
  std::vector<Array> arrays_;
  std::vector<Node*> prerequisites_;
};

}  // namespace plait::planner

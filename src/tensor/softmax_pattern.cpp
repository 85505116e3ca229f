// The pending nodes say what the weights are, and the tape how their gradient flows. The two differ
// where something was detached or has a derivative of its own, so both are matched.
#include "tensor/softmax_pattern.h"

#include <ranges>
#include <utility>
#include <variant>

#include "base/dtypes.h"
#include "graph/pairs.h"
#include "tensor/primitives.h"

namespace plait::primitive {
namespace {

using graph::Kind;
using graph::Node;
using tape::History;

/// Dropout takes two.
constexpr std::size_t kMaxScalings = 4;

/// An op that scales one of its inputs, or replaces it with zero.
struct Scaling {
  Node* node;
  int input;
};

bool is_map(const Node& node, Op op) { return node.kind == Kind::map && node.op == op; }

/// With `only_exact`, not past a rounding.
Node& before_casts(Node& node, bool only_exact = false) {
  const bool is_cast = is_map(node, Op::cast) && is_real_floating(node.input(0).dtype) &&
                       is_real_floating(node.dtype) &&
                       (!only_exact || itemsize(node.dtype) > itemsize(node.input(0).dtype));
  return is_cast || node.kind == Kind::copy ? before_casts(node.input(0), only_exact) : node;
}

/// What `node` reduces by `op` along the last axis, if it lines up with the rows of that.
Node* reduced_by(Op op, Node& node) {
  Node* reduction = &before_casts(node);
  if (reduction->kind == Kind::view && reduction->size == reduction->input(0).size &&
      is_row_major(reduction->layout))
    reduction = &before_casts(reduction->input(0));
  if (reduction->kind != Kind::reduce || reduction->op != op) return nullptr;
  Node& input = reduction->input(0);
  Shape rows = input.shape();
  rows.back() = 1;
  const bool is_last = reduction->axes.contains(rows.size() - 1) && node.shape() == rows &&
                       reduction->size == node.size;
  return is_last ? &input : nullptr;
}

class Matcher {
 public:
  /// Gives the scores.
  Node* match_value(Node& weights) {
    Node& node = before_casts(weights);
    if (node.kind != Kind::map) return nullptr;
    if (Node* scores = scores_of(node)) return scores;
    if (scalings_.size() == kMaxScalings) return nullptr;
    for (int input = 0; input < node.arity; ++input) {
      if (!scales(node, input)) continue;
      scalings_.push_back({&node, input});
      if (Node* scores = match_value(node.input(input))) return scores;
      scalings_.pop_back();
    }
    return nullptr;
  }

  /// Gives the scores' history, which may be null.
  std::optional<History> match_history(History step) {
    for (const auto [node, input] : scalings_) {
      step = before_identities(std::move(step));
      if (step == nullptr) return step;
      // A `where` has no history for its condition.
      const int own = node->op == Op::where ? input - 1 : input;
      if (!has_op(step, node->op) || step->inputs[1 - own] != nullptr) return std::nullopt;
      step = step->inputs[own];
    }
    step = before_identities(std::move(step));
    if (step == nullptr) return step;
    if (std::holds_alternative<tape::Softmax>(step->rule)) return step->inputs[0];
    return history_by_hand(step);
  }

  Tensor factor(const Tensor& scores) const {
    if (scalings_.empty()) return {};
    const DType dtype = compute_type(scores.dtype());
    const auto held = [](Node& node) { return wrap(node.graph->hold(node)); };
    Tensor product = constant(scores.device(), dtype, {}, 1);
    for (const auto [node, input] : scalings_ | std::views::reverse) {
      if (node->op == Op::where) {
        const Tensor zero = constant(scores.device(), dtype, {}, 0);
        product = where("matmul", held(node->input(0)), input == 1 ? product : zero,
                        input == 1 ? zero : product);
        continue;
      }
      Tensor other = held(node->input(1 - input));
      if (other.dtype() != dtype) other = cast(std::move(other), dtype);
      product = map("matmul", node->op, std::move(product), std::move(other));
    }
    return product;
  }

  std::vector<const tape::Step*> steps() && { return std::move(steps_); }

 private:
  static bool scales(const Node& node, int input) {
    if (node.input(input).shape() != node.shape()) return false;
    if (node.op != Op::where)
      return node.op == Op::multiply || (node.op == Op::divide && input == 0);
    if (input == 0) return false;
    const Node& other = node.input(3 - input);
    return other.kind == Kind::constant && other.value[0] == 0;
  }

  Node* scores_of(Node& node) {
    if (node.op != Op::divide) return nullptr;
    Node& powers = before_casts(node.input(0));
    Node* summed = reduced_by(Op::sum, node.input(1));
    if (summed == nullptr || &before_casts(*summed) != &powers || !is_map(powers, Op::exp))
      return nullptr;
    Node& exponents = before_casts(powers.input(0));
    Node* highest =
        is_map(exponents, Op::subtract) ? reduced_by(Op::max, exponents.input(1)) : nullptr;
    is_shifted_ = highest != nullptr &&
                  &before_casts(*highest, true) == &before_casts(exponents.input(0), true);
    return is_shifted_ ? &exponents.input(0) : &powers.input(0);
  }

  static bool has_op(const History& step, Op op) {
    const auto* map = step == nullptr ? nullptr : std::get_if<tape::Map>(&step->rule);
    return map != nullptr && map->op == op;
  }

  /// Notes the steps that it passes, and the one that it gives.
  History before_identities(History step, bool and_views = false) {
    for (; step != nullptr; step = step->inputs[0]) {
      steps_.push_back(step.get());
      if (!std::holds_alternative<tape::Identity>(step->rule) &&
          !(and_views && std::holds_alternative<tape::View>(step->rule)))
        break;
    }
    return step;
  }

  /// Whether or not the maximum was detached, no gradient flows through it.
  std::optional<History> history_by_hand(const History& quotient) {
    if (!has_op(quotient, Op::divide)) return std::nullopt;
    const History powers = before_identities(quotient->inputs[0]);
    const History total = before_identities(quotient->inputs[1], true);
    if (!has_op(powers, Op::exp) || total == nullptr ||
        !std::holds_alternative<tape::Reduce>(total->rule) ||
        before_identities(total->inputs[0]) != powers) {
      return std::nullopt;
    }
    if (!is_shifted_) return powers->inputs[0];
    const History shifted = before_identities(powers->inputs[0]);
    if (!has_op(shifted, Op::subtract) || shifted->inputs[0] == nullptr) return std::nullopt;
    before_identities(shifted->inputs[1], true);
    return shifted->inputs[0];
  }

  std::vector<Scaling> scalings_;  // The last to be applied is first.
  bool is_shifted_ = false;
  std::vector<const tape::Step*> steps_;
};

}  // namespace

std::optional<SoftmaxPattern> find_softmax(const Tensor& weights) {
  const graph::Lock lock(node_of(weights));
  Matcher matcher;
  Node* node = matcher.match_value(*node_of(weights));
  if (node == nullptr || compute_type(node->dtype) != compute_type(weights.dtype()) ||
      !(graph::is_pairwise(*node) || graph::follows_lazy_product(*node))) {
    return std::nullopt;
  }
  const std::optional<History> history =
      matcher.match_history(tape::mode().records ? tape::history_of(weights) : nullptr);
  if (!history) return std::nullopt;
  Tensor scores = tape::with_history(wrap(node->graph->hold(*node)), *history);
  Tensor factor = matcher.factor(scores);
  return SoftmaxPattern{std::move(scores), std::move(factor), std::move(matcher).steps()};
}

}  // namespace plait::primitive

#include "graph/pairs.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "planner/costs.h"

namespace plait::graph {
namespace {

/// A value is an outer product of inputs that are each this many times smaller.
constexpr std::int64_t kLeastExpansion = 16;

/// A hidden layer is computed in passing only if its inputs and outputs number no more than this
/// together. With more, a GEMM gains more than storing it costs. In training, each gradient would
/// compute it again, which never pays.
constexpr std::int64_t kMaxFeatures = 32;

/// Nor is one stored that is over so many times the size of what goes in and comes out.
constexpr std::int64_t kMaxStoredRatio = 128;

/// The nearest, among the last few operations.
const Node* lazy_product_behind(const Node& node) {
  constexpr std::size_t kMaxNodes = 64;
  std::vector<const Node*> found{&node};
  for (std::size_t next = 0; next < found.size() && next < kMaxNodes; ++next) {
    const Node& each = *found[next];
    if (each.kind == Kind::call && each.source == Source::pairs) return &each;
    if (!planner::is_elementwise(each.kind) && each.kind != Kind::view) continue;
    for (const Edge& edge : each.inputs()) {
      if (edge.source->arity > 0 && std::ranges::count(found, edge.source) == 0)
        found.push_back(edge.source);
    }
  }
  return nullptr;
}

/// Whether the vectors that `axis` counts lie in memory as the columns of a matrix do.
bool are_columns(const Node& vectors, int axis) {
  if (vectors.size == vectors.shape()[axis]) return false;
  return planner::has_layout(vectors.kind) ? vectors.layout.strides[axis] == 1 : axis == 1;
}

}  // namespace

void note_source(Node& node) {
  if (node.size < kLeastPairs) return;
  if (node.kind == Kind::view || node.kind == Kind::reduce) {
    const Node& input = node.input(0);
    const std::int64_t most = node.kind == Kind::view ? 1 : planner::kMaxUnrolledTerms;
    const bool passes_on =
        input.is_pending() && input.size >= node.size && input.size <= most * node.size;
    node.source = passes_on ? input.source : Source::memory;
    return;
  }
  if (!planner::is_elementwise(node.kind)) return;
  Source source = Source::memory;
  int small_inputs = 0;
  bool is_uniform = true;
  for (const Edge& edge : node.inputs()) {
    const Node& input = *edge.source;
    const std::int64_t distinct = planner::distinct_elements(input);
    if (input.kind == Kind::constant || distinct == 1) continue;
    is_uniform = false;
    if (input.is_pending() && input.source != Source::memory) {
      source = std::max(source, input.source);
    } else if (2 * distinct > node.size && input.dtype != bool_) {
      return;
    }
    // Reducing the rows of pairs stores them.
    const Node& base = input.kind == Kind::view ? input.input(0) : input;
    if (base.kind == Kind::reduce && base.source == Source::memory && is_pairwise(base.input(0)))
      return;
    small_inputs += kLeastExpansion * distinct <= node.size ? 1 : 0;
  }
  node.source = small_inputs >= 2 ? Source::pairs : is_uniform ? Source::positions : source;
}

bool follows_lazy_product(const Node& node) { return lazy_product_behind(node) != nullptr; }

bool is_costly_hidden_layer(const Node& hidden, const Node& weights, int axis, bool is_trained) {
  const Node* first = is_pairwise(hidden) ? lazy_product_behind(hidden) : nullptr;
  if (first == nullptr || first->shape() != hidden.shape() || weights.shape().size() > 2)
    return false;
  const auto& product = std::get<planner::Contract>(*first->call);
  const int last = hidden.shape().size() - 1;
  const int side = product.in_b[last] >= 0 ? 1 : 0;
  const Node& first_weights = first->input(side);
  const auto first_axis = static_cast<int>((side == 1 ? product.in_b : product.in_a)[last]);
  if (first_weights.shape().size() != 2 ||
      are_columns(first_weights, first_axis) == are_columns(weights, axis))
    return false;
  const std::int64_t units = hidden.shape().back();
  const std::int64_t features = (first_weights.size + weights.size) / units;
  return (is_trained || features > kMaxFeatures) &&
         std::min(units, hidden.size / units) <= kMaxStoredRatio * features;
}

void unpair(Node& given) {
  Node& node = all_examples(given);
  const Lock lock(*node.graph);
  if (!is_pairwise(node)) return;
  std::vector<Node*> pairs{&node};
  for (std::size_t next = 0; next < pairs.size(); ++next) {
    pairs[next]->source = Source::memory;
    if (pairs[next]->kind == Kind::call) continue;
    for (const Edge& edge : pairs[next]->inputs()) {
      if (is_pairwise(*edge.source) && std::ranges::count(pairs, edge.source) == 0)
        pairs.push_back(edge.source);
    }
  }
  // Those that follow from no product, as a mask may, become pairs again.
  std::ranges::sort(pairs, {}, &Node::serial);
  for (Node* each : pairs) {
    if (each->kind != Kind::call) {
      note_source(*each);
    } else if (!Graph::is_queued(*each)) {
      node.graph->enqueue(*each, 0);
    }
  }
}

}  // namespace plait::graph

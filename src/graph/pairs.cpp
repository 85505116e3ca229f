#include "graph/pairs.h"

#include <algorithm>
#include <vector>

#include "planner/costs.h"

namespace plait::graph {
namespace {

/// A value is an outer product of inputs that are each this many times smaller.
constexpr std::int64_t kLeastExpansion = 16;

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

bool follows_lazy_product(const Node& node) {
  constexpr std::size_t kMaxNodes = 64;
  std::vector<const Node*> found{&node};
  for (std::size_t next = 0; next < found.size() && next < kMaxNodes; ++next) {
    const Node& each = *found[next];
    if (each.kind == Kind::call && each.source == Source::pairs) return true;
    if (!planner::is_elementwise(each.kind) && each.kind != Kind::view) continue;
    for (const Edge& edge : each.inputs()) found.push_back(edge.source);
  }
  return false;
}

}  // namespace plait::graph

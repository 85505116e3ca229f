#include <algorithm>
#include <utility>
#include <variant>

#include "base/dtypes.h"
#include "graph/calls.h"
#include "graph/pairs.h"
#include "graph/queueing.h"
#include "graph/record.h"
#include "graph/sharing.h"
#include "graph/small_product.h"
#include "plait/settings.h"

namespace plait::graph {
namespace {

/// Pairs are of two sets that each have at least so many members, and this many times as many as a
/// member has elements. Otherwise storing them costs little beside the products.
constexpr std::int64_t kLeastMembers = 64;
constexpr std::int64_t kLeastRatio = 4;

/// The sizes of a product's groups of axes.
struct Sizes {
  std::array<std::int64_t, 2> own{1, 1};  // Those that only one operand has.
  std::int64_t summed = 1;
};

Sizes sizes_of(const Node& a, const Node& b, const ContractionForm& form) {
  Sizes sizes;
  for (int i = 0; i < std::ssize(form.axes); ++i) {
    const auto [in_a, in_b] = form.axes[i];
    const std::array extents{in_a < 0 ? 1 : a.shape()[in_a], in_b < 0 ? 1 : b.shape()[in_b]};
    if (i >= form.rank) {
      sizes.summed *= std::max(extents[0], extents[1]);
    } else if (std::min(extents[0], extents[1]) == 1) {
      for (const int side : {0, 1}) sizes.own[side] *= extents[side];
    }
  }
  return sizes;
}

bool are_many(std::int64_t first, std::int64_t second, std::int64_t elements) {
  return std::min(first, second) >= std::max(kLeastMembers, kLeastRatio * elements);
}

bool is_plain(const Node& a, const ContractionForm& form) {
  return is_real_floating(a.dtype) && form.slides.empty() && std::ssize(form.axes) > form.rank &&
         fusion_enabled();
}

bool makes_pairs(const Node& a, const Node& b, const ContractionForm& form) {
  if (!is_plain(a, form) || std::ssize(form.axes) > form.rank + 1) return false;
  const auto [own, depth] = sizes_of(a, b, form);
  return depth <= kernel::Attention::kMaxDepth &&
         (form.makes_pairs || are_many(own[0], own[1], depth));
}

/// Which operand is computed in passing, if any.
std::optional<int> side_with_pairs(const Node& a, const Node& b, const ContractionForm& form) {
  if (!(is_pairwise(a) || is_pairwise(b)) || !is_plain(a, form)) return std::nullopt;
  const int side = is_pairwise(a) && (!is_pairwise(b) || a.size >= b.size) ? 0 : 1;
  const auto [own, keys] = sizes_of(a, b, form);
  const std::int64_t width = own[1 - side];
  const bool pays =
      width <= kernel::Attention::kMaxDepth && (form.zero_wins || are_many(own[side], keys, width));
  return pays ? std::optional(side) : std::nullopt;
}

planner::Contract call_for(const ContractionForm& form, DType dtype) {
  planner::Contract product{.slides = {form.slides.begin(), form.slides.end()},
                            .may_copy = form.may_copy,
                            .allows_tf32 = form.allows_tf32 && dtype == float32,
                            .allows_int8 = form.allows_int8 && compute_type(dtype) == float32};
  for (const ContractionAxis axis : form.axes) {
    product.in_a.push_back(axis.a);
    product.in_b.push_back(axis.b);
  }
  return product;
}

double operations_of(const Node& call, const planner::Contract& product) {
  double operations = 2 * static_cast<double>(call.size);
  for (const std::int64_t extent :
       product.summed_extents(call.input(0).shape(), call.input(1).shape(), call.shape().size()))
    operations *= static_cast<double>(extent);
  return operations;
}

/// Which kernel a product takes depends on what has been stored, and so may not count.
void set_fingerprint(Node& product, std::array<std::uint64_t, 2> operands,
                     const ContractionForm& form) {
  if (!FingerprintScope::is_open()) return;
  product.fingerprint = operands[0];
  mix_fingerprint(product, operands[1]);
  mix_fingerprint(product, static_cast<std::uint64_t>(product.dtype));
  mix_fingerprint(product, std::as_bytes(form.axes));
  mix_fingerprint(product, std::as_bytes(form.slides));
}

}  // namespace

Ref contract(Ref a, Ref b, const ContractionForm& form, const Shape& shape) {
  const Lock lock(a);
  std::array operands{std::move(a), std::move(b)};
  const DType dtype = form.is_unrounded ? compute_type(operands[0]->dtype) : operands[0]->dtype;
  if (operands[0]->size == 0 || operands[1]->size == 0 || element_count(shape) == 0) {
    Ref zeros = constant(*operands[0]->graph, dtype, shape, 0);
    for (const Ref& operand : operands) inherit(*zeros, *operand);
    return zeros;
  }
  const std::optional<int> side = side_with_pairs(*operands[0], *operands[1], form);
  const bool is_lazy = !side && makes_pairs(*operands[0], *operands[1], form);
  const std::array fingerprints{operands[0]->fingerprint, operands[1]->fingerprint};
  if (!side && !is_lazy) {
    if (Ref result = try_small_product(*operands[0], *operands[1], form, shape);
        result.get() != nullptr) {
      set_fingerprint(*result, fingerprints, form);
      return result;
    }
  }
  planner::Contract product = call_for(form, operands[0]->dtype);
  for (Ref& operand : operands) {
    // The planner leaves out a sliding operand's copy if what it copies turns out to lie well.
    if (form.slides.empty() ? is_lazy && is_in_shared_memory(operand)
                            : operand->is_pending() || !planner::suits_sliding(operand->layout))
      operand = copy(std::move(operand));
  }
  if (side == 1) {
    std::swap(operands[0], operands[1]);
    std::swap(product.in_a, product.in_b);
  }
  Ref result =
      record_call(side ? planner::Call(planner::Attend{product, false, form.zero_wins}) : product,
                  dtype, shape, {operands[0].get(), operands[1].get()});
  set_fingerprint(*result, fingerprints, form);
  operands = {};
  if (is_lazy) {
    result->source = Source::pairs;
  } else {
    queue_call(*result, operations_of(*result, product));
  }
  return result;
}

bool has_pairs(const Ref& a, const Ref& b, const ContractionForm& form, const Shape& shape) {
  const Lock lock(a);
  return side_with_pairs(*a, *b, form) ||
         (element_count(shape) >= kLeastPairs && makes_pairs(*a, *b, form));
}

std::array<Ref, 2> attend(const Ref& scores, const Ref& factor, const Ref& values,
                          const ContractionForm& form, const Shape& shape, bool with_statistics) {
  const Lock lock(scores);
  const DType dtype = form.is_unrounded ? compute_type(values->dtype) : values->dtype;
  Ref result = record_call(planner::Attend{call_for(form, values->dtype), true, form.zero_wins},
                           dtype, shape, {scores.get(), values.get(), factor.get()});
  mix_fingerprint(*result, std::as_bytes(form.axes));
  mix_fingerprint(*result, form.zero_wins ? 1 : 0);
  if (!with_statistics) return {std::move(result), Ref()};
  Shape rows = scores->shape();
  rows.back() = 2;
  Ref statistics = record_result(*result, 1, compute_type(values->dtype), rows);
  return {std::move(result), std::move(statistics)};
}

void queue_attention(const Ref& result) {
  const Lock lock(result);
  // Another thread may have stored it.
  if (result->is_pending())
    queue_call(*result,
               2 * operations_of(*result, std::get<planner::Attend>(*result->call).product));
}

}  // namespace plait::graph

#include "backend/gpu/few_rows_schedule.h"

#include <algorithm>
#include <bit>

#include "backend/gpu/product_tensor.h"
#include "base/arithmetic.h"
#include "kernel/arranging.h"
#include "kernel/summary.h"

namespace plait::gpu {
namespace {

using kernel::Contraction;

constexpr std::int64_t kMaxRows = 16;

/// With a shorter sum, a warp would have too few loads in flight.
constexpr std::int64_t kLeastDepth = 256;

/// The packs of weights that a thread has in flight, and the warps that fill a processor.
constexpr int kLoadsInFlight = 4;
constexpr std::int64_t kBusyWarps = 32;
constexpr std::int64_t kMaxWarps = 16;

}  // namespace

int pack_of_weights(const Contraction& product, int weights) {
  const std::int64_t elements = kernel::kRoles[weights].size(product);
  const std::int64_t bytes = std::max<std::int64_t>(kernel::bytes_moved(product, weights), 1);
  const auto most =
      std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(22 * elements / bytes, 8, 32));
  return ProductTensor::widest_pack(product, weights, product.dtype, &Contraction::k,
                                    static_cast<int>(most));
}

std::optional<int> weights_for_few_rows(const Contraction& product, const Limits& limits) {
  const auto [rows, others] = std::minmax({product.m.size(), product.n.size()});
  const int weights = product.m.size() > product.n.size() ? 0 : 1;
  const bool suits = limits.units.shared_bytes > 0 && is_half(product.dtype) && rows <= kMaxRows &&
                     others > kMaxRows && product.k.size() >= kLeastDepth &&
                     product.fused[1].bounds.empty() && product.fused[0].bounds.empty() &&
                     kernel::kRoles[weights].fastest_group(product) == &Contraction::k;
  return suits ? std::optional(weights) : std::nullopt;
}

std::optional<ContractionSchedule> few_rows_schedule(const Contraction& product,
                                                     const Limits& limits) {
  const std::optional<int> weights = weights_for_few_rows(product, limits);
  const int pack = weights ? pack_of_weights(product, *weights) : 0;
  if (!weights || pack < 4) return std::nullopt;
  const auto [rows, others] = std::minmax({product.m.size(), product.n.size()});
  const int processors = limits.units.processors;
  // A wider tile reads the few rows less often.
  const int tile = rows > 8 && product.batch.size() * others >= 48L * processors ? 32 : 16;
  // Where the tiles are few, so are the threads, and each must have more in flight.
  const bool is_sparse = product.batch.size() * others < 24L * processors;
  const int turns = std::max(kLoadsInFlight * (is_sparse ? 2 : 1) / (tile / 8), 2);
  ContractionSchedule schedule{
      .weights_side = *weights, .depth = turns * 4 * pack, .unit = unit_for(product, limits)};
  schedule.sides[*weights] = {.tile = tile, .along_k = true, .pack = pack};
  schedule.sides[1 - *weights] = {.tile = rows > 8 ? 16 : 8, .along_k = true, .pack = pack};
  const std::int64_t steps = ceil_div(product.k.size(), schedule.depth);
  const std::int64_t wanted = std::min(
      std::max<std::int64_t>(kBusyWarps * processors / schedule.count_tiles(product), 2), steps);
  const auto warps = std::bit_floor<std::uint64_t>(std::min(wanted, kMaxWarps));
  schedule.threads = static_cast<int>(warps) * limits.warp;
  // A second launch is worth it only if most processors would idle.
  schedule.split(product, wanted / (4 * kMaxWarps));
  return schedule;
}

}  // namespace plait::gpu

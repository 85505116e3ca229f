#include "backend/gpu/gemv_schedule.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backend/gpu/few_rows_schedule.h"
#include "backend/gpu/scaled_bytes.h"

namespace plait::gpu {
namespace {

using kernel::Contraction;

/// With more, tiles do better.
constexpr std::int64_t kMaxGemvRows = 3;

/// The rows of weights that share a thread's loads, and the most threads that share them. Rounding
/// takes more rows to pay for it, and so more registers.
struct GemvShape {
  int rows;
  std::int64_t threads;
};
constexpr GemvShape kForFloats{4, 256};
constexpr GemvShape kForIntegers{8, 128};

/// With fewer rows of plain weights, a Program has more blocks to fill the device with.
constexpr std::int64_t kLeastPlainRows = 2048;

/// One block takes all of k, so a long sum with few results is better split, as a Program is. A
/// short one would leave threads idle.
constexpr std::int64_t kMaxTermsForEachResult = 16;
constexpr std::int64_t kMaxGemvTerms = 1 << 16;
constexpr std::int64_t kLeastGemvTerms = 256;

bool has_scaled_bytes(const Contraction& product) {
  const int pack =
      ProductTensor::widest_pack(product, 1, product.dtype, &Contraction::k, kRoundedBlock);
  return ScaledBytes::find({product, 1, product.dtype, &Contraction::k, pack}).has_value();
}

}  // namespace

std::optional<Contraction> arranged_for_gemv(const Contraction& product) {
  const auto [rows, columns] = std::minmax({product.m.size(), product.n.size()});
  const std::int64_t terms = product.k.size();
  const std::int64_t results = product.batch.size() * columns;
  const bool is_plain = !product.fused[product.m.size() == rows ? 1 : 0].has_formula();
  const bool is_large = terms >= kLeastGemvTerms && terms <= kMaxTermsForEachResult * results &&
                        (!is_plain || results >= kLeastPlainRows);
  if (compute_type(product.dtype) != float32 || rows > kMaxGemvRows ||
      columns < kForIntegers.rows || terms > kMaxGemvTerms || !(is_large || product.allows_int8) ||
      !product.fused[0].bounds.empty() || !product.fused[1].bounds.empty()) {
    return std::nullopt;
  }
  Contraction own = product.m.size() == rows ? product : kernel::transposed(product);
  own.k = own.k.sorted_by(&kernel::AxisGroup::b);
  own.allows_int8 = own.allows_int8 && has_scaled_bytes(own);
  const bool suits = own.allows_int8 || (is_large && pack_of_weights(own, 1) >= 4);
  return suits ? std::optional(std::move(own)) : std::nullopt;
}

ContractionSchedule gemv_schedule(const Contraction& product, const Limits& limits) {
  const bool rounds = product.allows_int8;
  const int pack = rounds ? kRoundedBlock : pack_of_weights(product, 1);
  const auto [tile, most_threads] = rounds ? kForIntegers : kForFloats;
  const auto packs = std::bit_ceil<std::uint64_t>(std::min(product.k.size() / pack, most_threads));
  ContractionSchedule schedule{
      .method = ContractionSchedule::Method::gemv,
      .rounds_rows = rounds,
      .threads =
          std::clamp(static_cast<int>(packs), std::max(limits.warp, tile), limits.max_threads)};
  schedule.sides = {{{.tile = static_cast<int>(product.m.size()), .pack = pack},
                     {.tile = tile, .pack = pack, .is_ragged = product.n.size() % tile != 0}}};
  for (ContractionSchedule::Side& side : schedule.sides) side.along_k = true;
  schedule.blocks = schedule.count_tiles(product);
  return schedule;
}

}  // namespace plait::gpu

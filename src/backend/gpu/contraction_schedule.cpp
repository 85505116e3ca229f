#include "backend/gpu/contraction_schedule.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;
using Side = ContractionSchedule::Side;

constexpr int kLeastTile = 16;

/// Resident threads for each block that it takes to keep a device busy. Tiles need many registers.
constexpr int kThreadsPerBusyBlock = 2048;

/// A stretch of k this long pays for writing a part of the sum and reading it back.
constexpr std::int64_t kLeastPartDepth = 256;
/// A longer sum is blocked, which takes twice the registers.
constexpr std::int64_t kMaxPlainDepth = 4096;
/// Bounds the time of one block, and its turns of a loop: lavapipe stops a loop after 65,535.
constexpr std::int64_t kMaxPartSteps = 2048;

bool is_faster(const Strides& these, const Strides& those) {
  return those.empty() || (!these.empty() && std::abs(these.back()) <= std::abs(those.back()));
}

/// `pack` if the operand lies along `fast` in aligned runs of so many elements, and otherwise one.
int pack_of(const Contraction& product, const kernel::Origin& origin, Strides AxisGroup::* strides,
            const AxisGroup& fast, int pack) {
  if (is_complex(product.dtype) || fast.rank() == 0 || (fast.*strides).back() != 1) return 1;
  const auto address =
      reinterpret_cast<std::intptr_t>(origin.memory) / itemsize(product.dtype_of(origin));
  std::int64_t bits = (address + origin.offset) | fast.extents.back();
  for (const AxisGroup* group : {&product.batch, &product.m, &product.n, &product.k}) {
    const int others = group->rank() - (group == &fast ? 1 : 0);
    for (int axis = 0; axis < others; ++axis) bits |= (group->*strides)[axis];
  }
  return bits % pack == 0 ? pack : 1;
}

int tile_for(std::int64_t size, int least, int most) {
  return static_cast<int>(
      std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(size, least, most)));
}

Side& larger(ContractionSchedule& schedule) {
  return schedule.sides[schedule.sides[1].tile > schedule.sides[0].tile ? 1 : 0];
}

std::int64_t count_tiles(const Contraction& product, const ContractionSchedule& schedule) {
  return product.batch.size() * ceil_div(product.m.size(), schedule.sides[0].tile) *
         ceil_div(product.n.size(), schedule.sides[1].tile);
}

std::int64_t busy_blocks(const Limits& limits) {
  return ceil_div(limits.resident_threads, kThreadsPerBusyBlock);
}

/// Each thread multiplies out 4 x 4 sums, or 8 x 8 if they are of one word and the tile is large.
void tile_for_threads(const Contraction& product, const Limits& limits,
                      ContractionSchedule& schedule) {
  auto& [a, b] = schedule.sides;
  const int sum_bytes = part_count(product.dtype) * itemsize(sum_type(product.dtype));
  const int most = sum_bytes == 4 ? 128 : 64;
  a.tile = tile_for(product.m.size(), kLeastTile, most);
  b.tile = tile_for(product.n.size(), kLeastTile, most);
  schedule.depth = tile_for(product.k.size(), 4, 16);
  const auto shared_bytes = [&] {
    return schedule.depth * (schedule.pitch(a) + schedule.pitch(b)) * sum_bytes;
  };
  while (true) {
    a.own = b.own = a.tile * b.tile >= 128 * 64 ? 8 : 4;
    schedule.threads = a.tile / a.own * (b.tile / b.own);
    const bool are_too_few =
        larger(schedule).tile > 64 && count_tiles(product, schedule) < busy_blocks(limits);
    if (schedule.threads <= limits.usual_threads() && !are_too_few) break;
    larger(schedule).tile /= 2;
  }
  while (shared_bytes() > limits.shared_bytes) schedule.depth /= 2;
  schedule.unrolled = limits.is_software ? 1 : schedule.depth;
  // A block is of whole warps, so a small tile grows.
  for (; schedule.threads < limits.warp; schedule.threads *= 2)
    (a.tile <= b.tile ? a : b).tile *= 2;
}

/// Four warps each multiply out 4 x 4 of the unit's products, or fewer. False if none fit.
bool tile_for_warps(const Contraction& product, const Limits& limits,
                    ContractionSchedule& schedule) {
  const MatrixShape unit = product.dtype == float16    ? limits.float16_unit
                           : product.dtype == bfloat16 ? limits.bfloat16_unit
                                                       : MatrixShape();
  if (unit.m == 0) return false;
  ContractionSchedule trial = schedule;
  auto& [a, b] = trial.sides;
  trial.unit = unit;
  trial.threads = 4 * limits.warp;
  trial.depth = tile_for(product.k.size(), unit.k, 4 * unit.k);
  a.tile = tile_for(product.m.size(), 2 * unit.m, 8 * unit.m);
  b.tile = tile_for(product.n.size(), 2 * unit.n, 8 * unit.n);
  const auto shared_bytes = [&] {
    const auto bytes = [&](const Side& side) {
      return (side.along_k ? side.tile : trial.depth) * trial.pitch(side) * itemsize(product.dtype);
    };
    return bytes(a) + bytes(b) + 4 * unit.m * unit.n * itemsize(float32);
  };
  while (larger(trial).tile > 4 * std::max(unit.m, unit.n) &&
         count_tiles(product, trial) < busy_blocks(limits)) {
    larger(trial).tile /= 2;
  }
  while (trial.depth > unit.k && shared_bytes() > limits.shared_bytes) trial.depth /= 2;
  a.own = a.tile / 2;
  b.own = b.tile / 2;
  if (trial.threads > limits.max_threads || shared_bytes() > limits.shared_bytes) return false;
  schedule = trial;
  return true;
}

}  // namespace

DType sum_type(DType dtype) {
  if (is_floating(dtype)) return compute_type(real_type(dtype));
  return itemsize(dtype) == 8 ? uint64 : uint32;
}

void ContractionSchedule::add_to(kernel::Key& key) const {
  for (const Side& side : sides) key.add(side.tile, side.own, side.along_k, side.pack);
  key.add(depth, result_pack, unit.m, blocked, parts > 1);
}

ContractionSchedule choose_schedule(const Contraction& product, const Limits& limits) {
  ContractionSchedule schedule;
  auto& [a, b] = schedule.sides;
  a.along_k = is_faster(product.k.a, product.m.a);
  b.along_k = is_faster(product.k.b, product.n.b);
  const bool has_unit = tile_for_warps(product, limits, schedule);
  if (!has_unit) tile_for_threads(product, limits, schedule);
  schedule.tiles = count_tiles(product, schedule);

  const std::int64_t depth = product.k.size();
  const std::int64_t wanted =
      std::max(std::min(2 * busy_blocks(limits) / schedule.tiles, depth / kLeastPartDepth),
               ceil_div(depth, kMaxPartSteps * schedule.depth));
  schedule.part_depth = round_up(ceil_div(depth, wanted), schedule.depth);
  schedule.parts = ceil_div(depth, schedule.part_depth);
  schedule.blocked =
      !has_unit && is_floating(product.dtype) && schedule.part_depth > kMaxPlainDepth;

  const int quad = std::min(4, 16 / itemsize(product.dtype));
  const int pack = has_unit ? 8 : quad;
  a.pack = pack_of(product, product.a, &AxisGroup::a, a.along_k ? product.k : product.m, pack);
  b.pack = pack_of(product, product.b, &AxisGroup::b, b.along_k ? product.k : product.n, pack);
  if (schedule.parts == 1) {
    schedule.result_pack = pack_of(product, product.c, &AxisGroup::c, product.n, quad);
  }
  return schedule;
}

}  // namespace plait::gpu

#include "backend/gpu/contraction_schedule.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <tuple>

#include "backend/gpu/few_rows_schedule.h"
#include "backend/gpu/product_tensor.h"
#include "backend/gpu/tensor_core_schedule.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::Contraction;
using Side = ContractionSchedule::Side;

constexpr int kLeastTile = 16;

/// With m or n below this, most of a tile's work would be on padding.
constexpr std::int64_t kLeastTiledSide = 4;

/// Resident threads for each block that it takes to keep a device busy. Tiles need many registers.
constexpr int kThreadsPerBusyBlock = 2048;

/// A stretch of k this long pays for writing a part of the sum and reading it back. A direct kernel
/// has smaller parts to write, and fewer threads without them.
constexpr std::int64_t kLeastPartDepth = 256;
constexpr std::int64_t kLeastDirectDepth = 64;
/// A longer sum is blocked, which takes twice the registers.
constexpr std::int64_t kMaxPlainDepth = 4096;
/// Bounds the time of one block, and its turns of a loop: lavapipe stops a loop after 65,535.
constexpr std::int64_t kMaxPartSteps = 2048;

/// The columns of a direct kernel's thread, which share its loads of `a`.
constexpr int kDirectColumns = 4;

/// The packs of `a` for so many taps wait in registers.
constexpr std::int64_t kMaxSharedTaps = 7;

/// The widest load that one thread can make, and the narrowest copy that passes its registers by.
constexpr int kPackBytes = 16;
constexpr int kLeastCopyBytes = 4;

bool is_faster(const Strides& these, const Strides& those) {
  return those.empty() || (!these.empty() && std::abs(these.back()) <= std::abs(those.back()));
}

int tile_for(std::int64_t size, int least, int most) {
  return static_cast<int>(
      std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(size, least, most)));
}

/// Half a tile is taken where that saves more on padding than it loses in reuse.
int snug_tile_for(std::int64_t size, int most) {
  int tile = tile_for(size, kLeastTile, most);
  while (tile > 2 * kLeastTile && 5 * round_up(size, tile / 2) <= 4 * round_up(size, tile))
    tile /= 2;
  return tile;
}

Side& larger(ContractionSchedule& schedule) {
  return schedule.sides[schedule.sides[1].tile > schedule.sides[0].tile ? 1 : 0];
}

std::int64_t busy_blocks(const Limits& limits) {
  return ceil_div(limits.resident_threads, kThreadsPerBusyBlock);
}

void split_to_fill(const Contraction& product, const Limits& limits,
                   ContractionSchedule& schedule) {
  schedule.split(product, std::min(2 * busy_blocks(limits) / schedule.count_tiles(product),
                                   product.k.size() / kLeastPartDepth));
}

void choose_packs(const Contraction& product, int most, ContractionSchedule& schedule) {
  for (int i = 0; i < 2; ++i) {
    Side& side = schedule.sides[i];
    const auto own = i == 0 ? &Contraction::m : &Contraction::n;
    side.along_k = is_faster(product.k.strides(i, 0), (product.*own).strides(i, 0));
    side.pack = ProductTensor::widest_pack(product, i, product.dtype,
                                           side.along_k ? &Contraction::k : own, most);
  }
}

/// Each thread multiplies out 4 x 4 sums, or 8 x 8 if they are of one word and the tile is large.
void tile_for_threads(const Contraction& product, const Limits& limits,
                      ContractionSchedule& schedule) {
  choose_packs(product, std::min(4, kPackBytes / itemsize(product.dtype)), schedule);
  auto& [a, b] = schedule.sides;
  const int sum_bytes = part_count(product.dtype) * itemsize(sum_type(product.dtype));
  const int most = sum_bytes == 4 ? 128 : 64;
  a.tile = snug_tile_for(product.m.size(), most);
  b.tile = snug_tile_for(product.n.size(), most);
  schedule.depth = tile_for(product.k.size(), 4, 16);
  const auto shared_bytes = [&] {
    return schedule.depth * (schedule.pitch(a) + schedule.pitch(b)) * sum_bytes;
  };
  while (true) {
    a.own = b.own = a.tile * b.tile >= 128 * 64 ? 8 : 4;
    if (sum_bytes == 4 && a.tile * b.tile == 64 * 64) larger(schedule).own = 8;
    schedule.threads = a.tile / a.own * (b.tile / b.own);
    const bool are_too_few =
        larger(schedule).tile > 64 && schedule.count_tiles(product) < busy_blocks(limits);
    if (schedule.threads <= limits.usual_threads() && !are_too_few) break;
    larger(schedule).tile /= 2;
  }
  while (shared_bytes() > limits.shared_bytes) schedule.depth /= 2;
  schedule.unrolled = limits.is_software ? 1 : schedule.depth;
  // A block is of whole warps, so a small tile grows.
  for (; schedule.threads < limits.warp; schedule.threads *= 2)
    (a.tile <= b.tile ? a : b).tile *= 2;
  split_to_fill(product, limits, schedule);
  schedule.blocked = is_floating(product.dtype) && schedule.part_depth > kMaxPlainDepth;
}

/// Four warps each multiply out 4 x 4 of the unit's products, or fewer. False if none fit.
bool tile_for_warps(const Contraction& product, const Limits& limits,
                    ContractionSchedule& schedule) {
  const MatrixShape unit = schedule.unit;
  auto& [a, b] = schedule.sides;
  schedule.threads = 4 * limits.warp;
  a.tile = tile_for(product.m.size(), unit.m, 8 * unit.m);
  b.tile = tile_for(product.n.size(), (a.tile == unit.m ? 4 : 2) * unit.n, 8 * unit.n);
  const auto shared_bytes = [&] {
    return schedule.stages * itemsize(product.dtype) *
               (schedule.lines(a) * schedule.pitch(a) + schedule.lines(b) * schedule.pitch(b)) +
           schedule.threads / limits.warp * unit.m * unit.n * itemsize(float32);
  };
  while (larger(schedule).tile > 4 * std::max(unit.m, unit.n) &&
         (schedule.count_tiles(product) < busy_blocks(limits) || a.pack * b.pack < 8)) {
    larger(schedule).tile /= 2;
  }
  a.own = std::max(a.tile / 2, unit.m);
  b.own = b.tile * (a.tile / a.own) / 4;
  schedule.depth = tile_for(product.k.size(), unit.k, (a.pack * b.pack < 8 ? 2 : 8) * unit.k);
  while (schedule.depth > unit.k && shared_bytes() > limits.shared_bytes) schedule.depth /= 2;
  split_to_fill(product, limits, schedule);
  return schedule.threads <= limits.max_threads && shared_bytes() <= limits.shared_bytes;
}

/// Lets a thread load each element once for all the windows of its columns.
void share_taps(const Contraction& product, ContractionSchedule& schedule) {
  const auto& [n, k] = std::tie(product.n, product.k);
  if (product.batch.rank() == 0 || n.rank() == 0 || k.rank() == 0 || k.b.back() == 0 ||
      n.extents.back() % schedule.sides[1].own != 0 || k.extents.back() > kMaxSharedTaps ||
      product.fused[1].has_formula()) {
    return;
  }
  const std::int64_t step = n.b.back() / k.b.back();
  for (int array = 0; array <= std::ssize(product.fused[1].bounds); ++array) {
    if (n.strides(1, array).back() != step * k.strides(1, array).back()) return;
  }
  if (step == 0 || std::abs(step) >= k.extents.back()) return;
  schedule.taps = static_cast<int>(k.extents.back());
  schedule.column_step = static_cast<int>(std::abs(step));
  schedule.taps_run_backwards = step < 0;
}

}  // namespace

DType sum_type(DType dtype) {
  if (is_floating(dtype)) return compute_type(real_type(dtype));
  return itemsize(dtype) == 8 ? uint64 : uint32;
}

bool is_matrix_times_vector(const Contraction& product) {
  const std::int64_t m = product.m.size();
  const std::int64_t n = product.n.size();
  return !is_complex(product.dtype) && (std::min(m, n) < kLeastTiledSide || m * n < 64);
}

MatrixShape unit_for(const Contraction& product, const Limits& limits) {
  if (product.allows_tf32) return limits.units.tf32;
  return product.dtype == float16    ? limits.units.float16
         : product.dtype == bfloat16 ? limits.units.bfloat16
                                     : MatrixShape();
}

std::int64_t ContractionSchedule::count_tiles(const Contraction& product) const {
  return product.batch.size() * ceil_div(product.m.size(), sides[0].tile) *
         ceil_div(product.n.size(), sides[1].tile);
}

void ContractionSchedule::split(const Contraction& product, std::int64_t wanted_parts) {
  const std::int64_t length = product.k.size();
  wanted_parts = std::max(wanted_parts, ceil_div(length, kMaxPartSteps * depth));
  part_depth = round_up(ceil_div(length, wanted_parts), depth);
  parts = ceil_div(length, part_depth);
  blocks = count_tiles(product) * parts;
  has_whole_steps = length % depth == 0;
  sides[0].is_ragged = product.m.size() % sides[0].tile != 0;
  sides[1].is_ragged = product.n.size() % sides[1].tile != 0;
}

void ContractionSchedule::add_to(kernel::Key& key) const {
  for (const Side& side : sides)
    key.add(side.tile, side.own, side.along_k, side.pack, side.is_copied, side.is_bulk,
            side.is_ragged);
  key.add(method, rounds_rows, taps, column_step, taps_run_backwards, weights_side, is_specialised,
          depth, stages, lag, resident, result_pack, unit.m, blocked, has_whole_steps, parts > 1);
}

ContractionSchedule tiled_schedule(const Contraction& product, const Limits& limits) {
  if (const auto few_rows = few_rows_schedule(product, limits)) return *few_rows;
  if (const MatrixShape unit = unit_for(product, limits); unit.m > 0) {
    ContractionSchedule schedule{.unit = unit};
    choose_packs(product, kPackBytes / itemsize(product.dtype), schedule);
    if (limits.units.shared_bytes > 0) {
      for (int i = 0; i < 2; ++i) {
        Side& side = schedule.sides[i];
        const auto run = side.along_k ? &Contraction::k
                         : i == 0     ? &Contraction::m
                                      : &Contraction::n;
        side.is_copied = side.pack * itemsize(product.dtype) >= kLeastCopyBytes &&
                         ProductTensor(product, i, product.dtype, run, side.pack).is_one_access();
      }
      tile_for_tensor_cores(product, limits, schedule);
      return schedule;
    }
    if (tile_for_warps(product, limits, schedule)) return schedule;
  }
  ContractionSchedule schedule;
  tile_for_threads(product, limits, schedule);
  return schedule;
}

ContractionSchedule direct_schedule(const Contraction& product, const Limits& limits) {
  ContractionSchedule schedule{
      .method = ContractionSchedule::Method::direct, .depth = 1, .threads = limits.usual_threads()};
  const int pack = ProductTensor::widest_pack(product, 1, product.dtype, &Contraction::batch,
                                              std::min(8, kPackBytes / itemsize(product.dtype)));
  // An epilogue needs some of their registers.
  const int most = kDirectColumns / (pack == 8 && product.fused[2].has_formula() ? 2 : 1);
  auto columns = static_cast<int>(ceil_div(product.n.size(), ceil_div(product.n.size(), most)));
  while (product.batch.rank() > 0 && columns > 2 && product.n.extents.back() % columns != 0)
    --columns;
  schedule.sides = {
      {{.tile = 1, .own = 1, .pack = pack}, {.tile = columns, .own = columns, .pack = pack}}};
  schedule.result_pack = pack;
  const std::int64_t threads = schedule.count_tiles(product) / pack;
  schedule.split(product, std::min(limits.resident_threads / 2 / threads,
                                   product.k.size() / kLeastDirectDepth));
  schedule.blocks = ceil_div(threads * schedule.parts, schedule.threads);
  if (schedule.parts == 1) share_taps(product, schedule);
  return schedule;
}

}  // namespace plait::gpu

// Times are in a processor's cycles, and the rates are an H100's.
#include "backend/gpu/tensor_core_schedule.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

#include "backend/gpu/bulk_copies.h"
#include "backend/gpu/product_tensor.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "kernel/summary.h"

namespace plait::gpu {
namespace {

using kernel::Contraction;

enum class Unit : std::uint8_t { warp, warpgroup, specialised };

struct Candidate {
  Unit unit;
  std::array<int, 2> tile;
  std::array<int, 2> own;
  int depth_bytes;
  int stages;
  int lag;
  int resident;
};

constexpr auto kCandidates = std::to_array<Candidate>({
    {Unit::specialised, {128, 256}, {128, 128}, 128, 3, 0, 1},
    {Unit::specialised, {256, 128}, {128, 128}, 128, 3, 0, 1},
    {Unit::specialised, {256, 64}, {128, 64}, 128, 4, 0, 1},
    {Unit::warpgroup, {128, 256}, {64, 256}, 128, 4, 1, 1},
    {Unit::warpgroup, {128, 128}, {64, 128}, 128, 3, 0, 2},
    {Unit::warpgroup, {128, 64}, {64, 64}, 128, 3, 0, 3},
    {Unit::warpgroup, {128, 32}, {64, 32}, 128, 3, 0, 3},
    {Unit::warpgroup, {64, 128}, {64, 128}, 128, 3, 0, 3},
    {Unit::warpgroup, {64, 64}, {64, 64}, 128, 3, 0, 4},
    {Unit::warpgroup, {64, 64}, {64, 64}, 64, 3, 0, 8},
    {Unit::warp, {128, 128}, {64, 64}, 128, 3, 0, 2},
    {Unit::warp, {128, 64}, {32, 32}, 128, 3, 0, 2},
    {Unit::warp, {64, 64}, {32, 32}, 128, 3, 0, 4},
    {Unit::warp, {64, 64}, {32, 32}, 64, 2, 0, 3},
    {Unit::warp, {32, 64}, {32, 16}, 128, 4, 0, 4},
    {Unit::warp, {64, 16}, {16, 16}, 128, 3, 0, 4},
    {Unit::warp, {16, 64}, {16, 16}, 256, 3, 0, 4},
});

/// Multiplications a cycle, of 16-bit floats.
constexpr double kWarpgroupRate = 1900;
constexpr double kWarpRate = 950;

/// Bytes a cycle from the L2 cache.
constexpr double kLoadRate = 42;

/// Operations a cycle.
constexpr double kScalarRate = 80;

/// Operations for each element that is stored, and for each access that no neighbour shares.
constexpr int kStoringCost = 6;
constexpr int kScatteredCost = 30;

/// From a block's start until its first tiles have come, and again for its results to leave.
constexpr double kLatency = 1500;

/// Of one load, and what each step costs whatever its size.
constexpr double kLoadLatency = 1200;
constexpr double kStepCycles = 40;

/// For the launch that adds up the parts of a split sum, and a cycle's share of its bytes.
constexpr double kLaunchCycles = 5000;
constexpr double kMemoryRate = 1700;

/// A stretch of k this long pays for writing a part of the sum and reading it back.
constexpr std::int64_t kLeastPartDepth = 256;

/// Packs that wait in a thread's registers. With more, those spill.
constexpr int kMaxWaitingPacks = 32;

double cycles_of(const Contraction& product, const ContractionSchedule& schedule, int processors,
                 int epilogue_cost) {
  const auto& [a, b] = schedule.sides;
  const double size = itemsize(product.dtype);
  const double area = a.tile * b.tile;
  const double steps = static_cast<double>(schedule.part_depth) / schedule.depth;
  double bytes = 0;
  double unpacking = 0;
  for (int i = 0; i < 2; ++i) {
    const ContractionSchedule::Side& side = schedule.sides[i];
    const auto elements = static_cast<double>(
        std::min<std::int64_t>(side.tile, (i == 0 ? product.m : product.n).size()) *
        schedule.depth);
    bytes += elements * size;
    if (!side.is_copied)
      unpacking += side.tile * schedule.depth *
                   (kernel::cost_of(product.fused[i].formula) + 3 + 12.0 / side.pack);
  }
  const double rate = schedule.unit.m == kWarpgroupRows ? kWarpgroupRate : kWarpRate;
  const double step = kStepCycles + std::max({area * schedule.depth * size / 2 / rate,
                                              bytes / kLoadRate, unpacking / kScalarRate});
  const double epilogue = area * epilogue_cost / kScalarRate;
  const auto blocks = static_cast<double>(ceil_div(schedule.blocks, processors));
  if (schedule.is_specialised) {
    // A lone warpgroup cannot hide its own latencies.
    const double storing = epilogue * (schedule.storing_threads > kWarpgroupThreads ? 1.2 : 2.2);
    return 2 * kLatency + blocks * std::max(steps * step, storing) +
           std::min(steps * step, storing);
  }
  // Blocks that share a processor hide one another's waits.
  const double waits =
      2 * kLatency + steps * std::max(kLoadLatency / (schedule.stages - 1 - schedule.lag) -
                                          (unpacking > 0 ? 0 : step),
                                      0.0);
  const double own =
      blocks * (steps * step + epilogue) +
      std::ceil(blocks / schedule.resident) * waits / std::min<double>(schedule.resident, blocks);
  if (schedule.parts == 1) return own;
  return own + kLaunchCycles + static_cast<double>(schedule.blocks) * area * 8 / kMemoryRate;
}

std::optional<ContractionSchedule> fitted(const Contraction& product, const Limits& limits,
                                          ContractionSchedule schedule,
                                          const Candidate& candidate) {
  const int size = itemsize(product.dtype);
  const bool is_warpgroup = candidate.unit != Unit::warp;
  schedule.is_specialised = candidate.unit == Unit::specialised;
  if (is_warpgroup && (!limits.units.has_warpgroups || size != 2)) return std::nullopt;
  schedule.depth =
      std::max<int>(schedule.unit.k, std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(
                                         candidate.depth_bytes / size, product.k.size())));
  schedule.threads = is_warpgroup ? kWarpgroupThreads : limits.warp;
  for (int i = 0; i < 2; ++i) {
    schedule.sides[i].tile = candidate.tile[i];
    schedule.sides[i].own = candidate.own[i];
    schedule.threads *= candidate.tile[i] / candidate.own[i];
  }
  const auto& [a, b] = schedule.sides;
  if (is_warpgroup) {
    if (!b.along_k && b.own * size < kPanelBytes) return std::nullopt;
    schedule.unit = {kWarpgroupRows, b.own, schedule.unit.k};
  }
  int waiting = 0;
  for (const auto& side : schedule.sides)
    waiting += side.is_copied ? 0 : side.tile * schedule.depth / side.pack / schedule.threads;
  if (waiting * std::max(candidate.resident * schedule.threads / 384, 1) > kMaxWaitingPacks)
    return std::nullopt;

  if (schedule.is_specialised) {
    if (!a.is_copied || !b.is_copied || a.pack + b.pack < 16 || schedule.depth != kBulkSide)
      return std::nullopt;
    for (int i = 0; i < 2; ++i)
      schedule.sides[i].is_bulk = limits.units.make_map != nullptr &&
                                  as_bulk_matrices(product, i, schedule.sides[i].along_k);
    // Threads that work out no addresses leave their registers to more that store.
    const bool is_all_bulk = a.is_bulk && b.is_bulk;
    schedule.storing_threads = (is_all_bulk ? 2 : 1) * kWarpgroupThreads;
    schedule.threads += kWarpgroupThreads + schedule.storing_threads;
  }

  const int each = stage_bytes(schedule, product.dtype);
  schedule.lag = candidate.lag;
  // Only copies run more than a step ahead.
  const int least_stages = 2 + schedule.lag;
  schedule.stages = waiting > 0 ? least_stages : candidate.stages;
  while (schedule.stages > least_stages && schedule.stages * each > limits.units.shared_bytes)
    --schedule.stages;
  const auto used = static_cast<int>(
      std::min<std::int64_t>(schedule.stages, ceil_div(product.k.size(), schedule.depth)));
  schedule.resident = std::min(candidate.resident, limits.units.shared_bytes / (used * each));
  if (schedule.resident == 0) return std::nullopt;
  return schedule;
}

/// The finished tile takes the stages' place, unless the block is specialised.
bool try_sharing(const Contraction& product, const Limits& limits, ContractionSchedule& schedule) {
  const int each = stage_bytes(schedule, product.dtype);
  const auto used = static_cast<int>(
      std::min<std::int64_t>(schedule.stages, schedule.part_depth / schedule.depth));
  const int result =
      schedule.sides[0].tile *
      result_pitch_bytes(schedule, schedule.parts > 1 ? float32 : product.result_dtype());
  schedule.dynamic_bytes = schedule.is_specialised ? schedule.stages * each + result + kSignalBytes
                                                   : std::max(used * each, result);
  return schedule.dynamic_bytes <= limits.units.shared_bytes &&
         (!schedule.is_specialised || schedule.parts == 1);
}

}  // namespace

int tile_bytes(const ContractionSchedule& schedule, const ContractionSchedule::Side& side,
               DType dtype) {
  return schedule.lines(side) *
         static_cast<int>(
             round_up(std::int64_t{schedule.run(side)} * itemsize(dtype), kPanelBytes));
}

int stage_bytes(const ContractionSchedule& schedule, DType dtype) {
  return tile_bytes(schedule, schedule.sides[0], dtype) +
         tile_bytes(schedule, schedule.sides[1], dtype);
}

/// The padding puts a warp's rows in different banks.
int result_pitch_bytes(const ContractionSchedule& schedule, DType stored) {
  return (schedule.sides[1].tile + 8) * itemsize(stored);
}

void tile_for_tensor_cores(const Contraction& product, const Limits& limits,
                           ContractionSchedule& schedule) {
  const ContractionSchedule given = schedule;
  const int processors = limits.units.processors;
  const int pack =
      ProductTensor::widest_pack(product, 2, product.result_dtype(), &Contraction::n, 4);
  const int epilogue_cost =
      kStoringCost + kernel::cost_of(product.fused[2].formula) +
      kScatteredCost * ProductTensor(product, 2, product.result_dtype(), &Contraction::n, pack)
                           .scattered_arrays();
  double least = std::numeric_limits<double>::infinity();
  for (const Candidate& candidate : kCandidates) {
    std::optional<ContractionSchedule> trial = fitted(product, limits, given, candidate);
    if (!trial) continue;
    const std::int64_t to_fill =
        std::int64_t{processors} * trial->resident / trial->count_tiles(product);
    for (const std::int64_t parts :
         {std::int64_t{1}, std::min(to_fill, product.k.size() / kLeastPartDepth)}) {
      trial->split(product, parts);
      // Loads by threads take the shared memory's time from the unit.
      const double cycles = (trial->sides[0].is_bulk && trial->sides[1].is_bulk ? 0.86 : 1) *
                            cycles_of(product, *trial, processors, epilogue_cost);
      if (cycles >= least || !try_sharing(product, limits, *trial)) continue;
      least = cycles;
      schedule = *trial;
    }
  }
  if (schedule.is_specialised)
    schedule.blocks = std::min<std::int64_t>(schedule.blocks, processors);
}

}  // namespace plait::gpu

#include "backend/gpu/attention_schedule.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::Attention;

/// Up to this width, staging the values would cost more than multiplying by them.
constexpr std::int64_t kNarrowWidth = 4;

/// Resident threads for each block that it takes to keep a device busy.
constexpr int kThreadsPerBusyBlock = 1024;

/// A matrix unit's tile has 64 queries or more. With fewer than this, most of it would be padding.
constexpr std::int64_t kLeastQueriesForUnits = 12;

/// With more keys than this for each query of the whole batch, splitting them fills the device
/// better than the units can.
constexpr std::int64_t kMaxKeysForEachQuery = 16;

/// Of one block. They bound its time and its sums' error. lavapipe ends all loops after 65,535
/// turns.
constexpr std::int64_t kMaxSteps = 4096;
constexpr std::int64_t kMaxSoftwareSteps = 128;

}  // namespace

std::int64_t AttentionSchedule::query_tiles(const Attention& attention) const {
  return ceil_div(attention.queries(), queries);
}

std::int64_t AttentionSchedule::key_tiles(const Attention& attention) const {
  return ceil_div(attention.keys(), keys);
}

std::int64_t AttentionSchedule::width_tiles(const Attention& attention) const {
  return ceil_div(attention.width, width);
}

std::int64_t AttentionSchedule::tiles(const Attention& attention) const {
  return attention.batch() * query_tiles(attention) * width_tiles(attention);
}

void AttentionSchedule::add_to(kernel::Key& key) const {
  key.add(queries, keys, width, depth, staged_keys, team_queries, stages, resident, overlaps,
          parts > 1);
}

AttentionSchedule schedule_for_threads(const Attention& attention, const Limits& limits,
                                       bool may_split) {
  AttentionSchedule schedule{.keys = 4 * kKeyLanes, .threads = limits.usual_threads()};
  const int lanes = schedule.threads / kKeyLanes;
  const std::int64_t busy = ceil_div(limits.resident_threads, kThreadsPerBusyBlock);
  const bool is_narrow = attention.width <= kNarrowWidth;
  schedule.width = is_narrow                          ? static_cast<int>(attention.width)
                   : attention.width <= schedule.keys ? 4 * kKeyLanes
                                                      : 8 * kKeyLanes;
  schedule.queries = 4 * lanes;
  if (attention.queries() <= schedule.queries / 2 || 2 * schedule.tiles(attention) < busy ||
      limits.is_software)
    schedule.queries = lanes;

  // A short kernel waits for its loads, so it makes more of them at once.
  schedule.depth = schedule.queries == lanes && !limits.is_software ? 64 : 32;
  schedule.staged_keys = is_narrow ? 0 : std::min(schedule.depth * 64 / schedule.width, 64);
  const auto shared_bytes = [&] {
    const int staged = std::max((schedule.queries + schedule.keys) * (schedule.depth + 4),
                                schedule.staged_keys * schedule.width);
    return (staged + schedule.queries * (schedule.keys + 4 + kKeyLanes) + 4) *
           itemsize(attention.widest_float());
  };
  while (shared_bytes() > limits.shared_bytes) {
    if (schedule.depth > 16 || schedule.queries == lanes) {
      schedule.depth /= 2;
      schedule.staged_keys /= 2;
    } else {
      schedule.queries /= 2;
    }
  }
  const std::int64_t steps =
      attention.formula.row_length() / attention.keys() * schedule.key_tiles(attention);
  const std::int64_t most = limits.is_software ? kMaxSoftwareSteps : kMaxSteps;
  const std::int64_t wanted = std::max(busy / schedule.tiles(attention), ceil_div(steps, most));
  if (may_split) schedule.parts = ceil_div(steps, ceil_div(steps, wanted));
  return schedule;
}

std::optional<AttentionSchedule> schedule_for_units(const Attention& attention,
                                                    const Limits& limits) {
  const kernel::Program& formula = attention.formula;
  const auto suits = [&](const Attention::Dot& dot) {
    const kernel::Operand& query = attention.operand(dot.query);
    const Strides along_keys = sub_shape(query.strides, formula.outer_rank, formula.rank());
    return is_half(query.dtype) && along_keys == Strides::filled(along_keys.size(), 0);
  };
  if (limits.units.schedule_attention == nullptr || !is_half(attention.dtype()) ||
      attention.width <= kNarrowWidth || attention.queries() < kLeastQueriesForUnits ||
      attention.keys() < kLeastQueriesForUnits ||
      (limits.is_software && formula.row_length() > kMaxSoftwareSteps * 4 * kKeyLanes) ||
      formula.row_length() > kMaxKeysForEachQuery * formula.rows() ||
      !std::ranges::all_of(attention.dots, suits) || attention.widest_float() == float64) {
    return std::nullopt;
  }
  return limits.units.schedule_attention(attention, limits);
}

bool are_aligned(const Attention& attention, const Attention::Vectors& vectors, int elements) {
  const kernel::Operand& operand = attention.operand(vectors);
  std::int64_t starts =
      reinterpret_cast<std::intptr_t>(operand.memory) / itemsize(operand.dtype) + operand.offset;
  for (const std::int64_t stride : operand.strides) starts |= stride;
  return vectors.step == 1 && starts % elements == 0;
}

}  // namespace plait::gpu

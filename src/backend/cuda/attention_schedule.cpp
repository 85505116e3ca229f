#include "backend/cuda/attention_schedule.h"

#include <algorithm>
#include <array>

#include "backend/gpu/tensor_core_schedule.h"
#include "base/arithmetic.h"

namespace plait::cuda {
namespace {

using gpu::kWarpgroupRows;
using gpu::kWarpgroupThreads;
using kernel::Attention;

struct Candidate {
  int groups;  // Of four warps that multiply.
  int keys;
  int stages;
  int resident;
  bool overlaps;
};

/// The fastest first.
constexpr auto kCandidates = std::to_array<Candidate>({
    {2, 64, 3, 2, false},
    {2, 128, 3, 1, true},
    {2, 128, 2, 1, false},
    {2, 64, 3, 1, true},
    {2, 64, 2, 1, false},
    {1, 64, 2, 1, false},
    {1, 32, 2, 1, false},
});

/// What a thread needs for addresses, a softmax's state and the formula.
constexpr int kOtherRegisters = 40;

constexpr int kMaxWidth = 256;

int tile_bytes(int lines, std::int64_t length) {
  return lines * static_cast<int>(round_up(2 * length, gpu::kPanelBytes));
}

}  // namespace

AttentionMemory::AttentionMemory(const Attention& attention,
                                 const gpu::AttentionSchedule& schedule) {
  for (const Attention::Dot& dot : attention.dots) {
    queries.push_back(first_stage);
    first_stage += tile_bytes(schedule.queries, dot.depth);
    keys.push_back(stage_bytes);
    stage_bytes += tile_bytes(schedule.keys, dot.depth);
  }
  for (const Attention::Sum& sum : attention.sums()) {
    const std::optional<int> twin = attention.dot_with(sum.values);
    const bool is_shared = twin && schedule.width >= attention.width;
    values.push_back(is_shared ? keys[*twin] : stage_bytes);
    if (!is_shared) stage_bytes += tile_bytes(schedule.keys, schedule.width);
  }

  const kernel::Program& formula = attention.formula;
  for (kernel::Value value = 0; value < formula.end(); ++value) {
    const kernel::Instruction& each = formula.code[value];
    if (each.op != kernel::Op::load || itemsize(each.dtype) != 4) continue;
    const Strides& strides = formula.operands[each.slot()].strides;
    if (strides.back() != 0 && strides[attention.query_axis()] == 0) staged_loads.push_back(value);
  }
  first_load = first_stage + schedule.stages * stage_bytes;
  loads_bytes = static_cast<int>(staged_loads.size()) * schedule.keys * 4;
  signals = first_load + schedule.stages * loads_bytes;
  bytes = signals + gpu::kSignalBytes;
}

std::optional<gpu::AttentionSchedule> schedule_attention(const Attention& attention,
                                                         const gpu::Limits& limits) {
  const bool has_warpgroups = limits.units.has_warpgroups;
  const int sums = attention.second ? 2 : 1;
  for (const std::int64_t parts : {1, 2, 4}) {
    // Two sums in parts would compute the dots more often than they do apart.
    if (sums > 1 && parts > 1) break;
    const std::int64_t width =
        round_up(ceil_div(attention.width, parts * ceil_div(attention.width, kMaxWidth)), 16);
    for (const Candidate& candidate : kCandidates) {
      gpu::AttentionSchedule schedule{.queries = candidate.groups * kWarpgroupRows,
                                      .keys = candidate.keys,
                                      .width = static_cast<int>(width),
                                      .threads = (candidate.groups + 1) * kWarpgroupThreads,
                                      .team_queries = has_warpgroups ? kWarpgroupRows : 16,
                                      .stages = candidate.stages,
                                      .resident = candidate.resident,
                                      .overlaps = candidate.overlaps && has_warpgroups};
      const AttentionMemory memory(attention, schedule);
      schedule.dynamic_bytes = memory.bytes;
      const int arrays =
          std::max(static_cast<int>(attention.dots.size()), sums) + (attention.factor ? 1 : 0);
      const int registers =
          sums * (schedule.width / 2 + (schedule.overlaps ? schedule.keys / 4 : 0)) +
          schedule.keys / 2 * arrays + kOtherRegisters;
      const bool is_mostly_padding =
          (candidate.groups > 1 && attention.queries() <= schedule.queries - kWarpgroupRows) ||
          (schedule.keys > 64 && attention.keys() <= 64);
      if (memory.bytes <= limits.units.shared_bytes / candidate.resident &&
          registers <= registers_to_multiply(schedule) && !is_mostly_padding)
        return schedule;
    }
  }
  return std::nullopt;
}

int registers_to_multiply(const gpu::AttentionSchedule& schedule) {
  constexpr int kInProcessor = 65536 / kWarpgroupThreads;
  const int groups = schedule.queries / kWarpgroupRows;
  const int each = std::min(kInProcessor / schedule.resident / (groups + 1) / 8 * 8, 248);
  if (schedule.team_queries != kWarpgroupRows) return each;
  return std::min((each * (groups + 1) - kRegistersToLoad) / groups / 8 * 8, 248);
}

}  // namespace plait::cuda

// Tiles for an Attention on the tensor cores, and where they lie in shared memory.
#pragma once

#include <optional>
#include <vector>

#include "backend/gpu/attention_schedule.h"

namespace plait::cuda {

/// Nothing if no tiles fit.
std::optional<gpu::AttentionSchedule> schedule_attention(const kernel::Attention& attention,
                                                         const gpu::Limits& limits);

/// On Hopper the warpgroup that loads keeps so many registers, and the others share the rest.
inline constexpr int kRegistersToLoad = 32;
int registers_to_multiply(const gpu::AttentionSchedule& schedule);

/// In bytes. The queries' tiles come first, then the stages, and then their signals.
struct AttentionMemory {
  AttentionMemory(const kernel::Attention& attention, const gpu::AttentionSchedule& schedule);

  std::vector<int> queries;  // For each dot.
  int first_stage = 0;
  int stage_bytes = 0;

  // Within a stage.
  std::vector<int> keys;    // For each dot.
  std::vector<int> values;  // For each sum. They are those of a dot, if they are its keys.

  /// The formula's loads that have a word for each key come in with the keys.
  std::vector<kernel::Value> staged_loads;
  int first_load = 0;
  int loads_bytes = 0;  // For each stage.

  int signals = 0;
  int bytes = 0;
};

}  // namespace plait::cuda

// Tiles for a matrix unit that is fed through a ring of asynchronous copies, as NVIDIA's are.
#pragma once

#include "backend/gpu/contraction_schedule.h"

namespace plait::gpu {

/// A tile's lines are cut into panels of this many bytes, within which they are swizzled.
inline constexpr int kPanelBytes = 128;

/// The rows of one product of a warpgroup's unit, and its threads.
inline constexpr int kWarpgroupRows = 64;
inline constexpr int kWarpgroupThreads = 128;

/// What a specialised block keeps at the end of its shared memory.
inline constexpr int kSignalBytes = 128;

int tile_bytes(const ContractionSchedule& schedule, const ContractionSchedule::Side& side,
               DType dtype);

int stage_bytes(const ContractionSchedule& schedule, DType dtype);

/// From one row of the finished tile, in shared memory, to the next.
int result_pitch_bytes(const ContractionSchedule& schedule, DType stored);

/// `schedule` has its packs and its warp's unit already.
void tile_for_tensor_cores(const kernel::Contraction& product, const Limits& limits,
                           ContractionSchedule& schedule);

}  // namespace plait::gpu

// What schedules need to know of a device.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "plait/dtype.h"

namespace plait::kernel {
struct Attention;
}  // namespace plait::kernel

namespace plait::gpu {

/// The product that a warp's matrix unit does in one step, summing in float32.
struct MatrixShape {
  int m = 0;  // Zero if there is no such unit.
  int n = 0;
  int k = 0;
};

class Source;
class TileWriter;
struct AttentionJob;
struct AttentionSchedule;
struct Fragments;
struct Limits;

struct BulkMatrices {
  std::uintptr_t address;
  std::array<std::int64_t, 3> extents;  // Of a line, a matrix and the batch.
  std::array<std::int64_t, 2> strides;  // In bytes, of the last two.
};

/// What a copy engine takes in their place.
struct TensorMap {
  std::array<std::byte, 128> bytes;
};

struct MatrixUnits {
  MatrixShape float16;
  MatrixShape bfloat16;
  MatrixShape tf32;
  void (*write_product)(TileWriter&) = nullptr;
  std::optional<AttentionSchedule> (*schedule_attention)(const kernel::Attention&,
                                                         const Limits&) = nullptr;
  void (*write_attention)(Source&, const AttentionJob&) = nullptr;
  /// For a language that does not say how a warp holds a matrix of this dtype. Null if in no
  /// regular way.
  std::function<const Fragments*(DType)> find_fragments;

  /// If not zero, a launch may ask for this much shared memory, and copies fill it asynchronously.
  int shared_bytes = 0;
  int processors = 0;
  bool has_warpgroups = false;  // Whether four warps together have a faster unit.
  TensorMap (*make_map)(const BulkMatrices&) = nullptr;  // Null if there is no copy engine.
};

/// Counts of threads are powers of two.
struct Limits {
  int warp = 32;
  int max_threads = 1024;    // In a block.
  int shared_bytes = 0;      // For a block.
  int resident_threads = 0;  // That the whole device runs at once.
  bool has_shuffles = true;
  DType index_dtype = int64;    // That of index tensors.
  bool is_always_wide = false;  // Gives small tensors the 64-bit positions of huge ones, for tests.
  bool is_software = false;     // If so, long code costs more to compile than it saves.
  MatrixUnits units;
  bool has_ballots = false;  // If so it has shuffles too, and a warp has at most 32 threads.

  /// Of a block that has no reason to be larger or smaller.
  int usual_threads() const { return std::min(max_threads, 256); }
};

}  // namespace plait::gpu

// What all threads share while they run one Program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backend/cpu/loop_fusion.h"
#include "backend/cpu/tile_code.h"
#include "backend/cpu/tiling.h"
#include "base/interrupt.h"

namespace plait::cpu {

/// How the tiles of one operand lie in memory.
struct Access {
  /// The last two are for a store of complex numbers that are contiguous.
  enum class Pattern : std::uint8_t { splat, contiguous, strided, real_parts, imaginary_parts };

  std::byte* origin = nullptr;
  const std::byte* readable_end = nullptr;  // Up to here a load may read on past its tile.
  Pattern pattern = Pattern::strided;
  bool by_element = false;   // Whether it varies along a row.
  bool overwritten = false;  // Whether the kernel stores to the memory that this loads from.
  bool streams = false;      // Whether stores go past the cache.
  bool direct = false;       // Whether a result may be computed straight into it.
  bool prefetched = false;
  std::int64_t run_stride = 0;  // In bytes, if loops reach it directly.
  Map interleave = nullptr;     // For imaginary parts.
  Unzip unzip = nullptr;        // For a load of real parts, if the numbers are contiguous.
  // If it is prefetched and strided: the runs of a whole tile, in bytes from its first element.
  std::vector<std::int64_t> run_starts;
  std::int64_t run_bytes = 0;
};

struct Launch {
  const kernel::Program* program = nullptr;
  const TileCode* code = nullptr;
  Tiling tiling;
  Shape row_axes;      // The axes that a tile of row values spans, outermost first,
  Shape element_axes;  // and those of a tile of element values.
  std::vector<Access> accesses;
  Interrupt interrupt;
  bool streams = false;
  bool joins_pieces = false;        // Whether one call of a loop takes several of a long row.
  std::int64_t steps_per_tile = 1;  // That compute, from one load of an operand to the next.

  Addressing addressing;  // For machine code.

  /// Reuses this object's memory. The next two follow if machine code may run, and `use` comes
  /// last.
  void prepare(const kernel::Program& to_run, Tiling chosen);
  void find_addressing();
  /// Where the code needs no small tiles, larger ones spread the cost of each call.
  void grow_tiles(const TileCode& assembled, std::int64_t least_tiles);
  void use(const TileCode& compiled);
};

}  // namespace plait::cpu

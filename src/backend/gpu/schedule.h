// How a Program's loop is dealt out to a GPU's threads.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/gpu/limits.h"
#include "kernel/kernel_cache.h"
#include "kernel/program.h"

namespace plait::gpu {

struct Schedule {
  enum class Kind : std::uint8_t {
    flat,        // Neighbouring threads take neighbouring elements.
    transposed,  // A block takes a square tile, and turns some operands round in shared memory.
    rows,        // Neighbouring threads share a row.
    columns,     // Neighbouring threads take neighbouring rows.
  };

  /// How a thread gets at an operand.
  enum class Access : std::uint8_t {
    strided,
    unit,    // Its stride along the pack's axis is one.
    packed,  // It is also aligned, so that a pack is one instruction.
    staged,  // Through shared memory.
    // Two operands that interleave, as a complex number's parts do, and are packed together.
    first_of_pair,
    second_of_pair,
  };

  // What the source depends on.
  Kind kind = Kind::flat;
  bool wide = false;  // Whether positions need 64 bits.
  int items = 1;      // The elements that a thread has in hand at once,
  int pack = 1;       // and how many of them in a run are neighbours along `pack_axis`.
  int pack_axis = 0;
  int threads = 0;
  int side = 0;  // That of a tile.
  /// The axes that each of its sides runs through, the fastest last: those of the staged operands,
  /// and those of the rest.
  Shape across;
  Shape along;
  bool mirrored = false;  // Whether tiles (i, j) and (j, i) run side by side, to meet in the cache.
  bool resident = false;  // Whether a row's threads hold all of it at once.
  bool split = false;     // Whether blocks share rows, so that each pass is a launch.
  // If not zero, rows are short: so many threads take as many rows in turn, and each stores one.
  int turns = 0;
  bool has_fixed_lanes = false;  // Whether the source depends on `lanes` too.
  std::vector<Access> accesses;

  // What only the launch depends on.
  int lanes = 1;            // The threads of a block that share a row.
  std::int64_t parts = 1;   // The blocks that share a row.
  std::int64_t blocks = 0;  // For one part.
  int passes = 0;
  /// Whether a launch adds up the parts after each pass, so that later blocks need not each do so.
  bool gathers_parts = false;

  bool reduces() const { return kind == Kind::rows || kind == Kind::columns; }
  /// A pack of a reduction is of so many rows, or else of so many points of one.
  int pack_rows() const { return kind == Kind::columns ? pack : 1; }
  int pack_points() const { return pack / pack_rows(); }
  void add_to(kernel::Key& key, const kernel::Program& program) const;
};

Schedule choose_schedule(const kernel::Program& program, const Limits& limits);

}  // namespace plait::gpu

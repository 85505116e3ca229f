#include "backend/cpu/tiling.h"

#include <algorithm>

#include "backend/cpu/simd/simd.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "kernel/stages.h"

namespace plait::cpu {
namespace {

/// Bytes of one value in a tile. Larger ones spread the cost of each step; smaller ones keep a
/// program's live values in L1.
constexpr std::int64_t kElementwiseBytes = 4 * kKiB;
constexpr std::int64_t kReductionBytes = 4 * kKiB;

/// A program of so few values has room in L1 for tiles that are this many times as large.
constexpr std::size_t kFewValues = 3;
constexpr std::int64_t kFewValuesScale = 4;

/// A transposing tile is larger, so that both of its sides span several cache lines.
constexpr std::int64_t kTransposeBytes = 64 * kKiB;
constexpr std::int64_t kTransposedRunBytes = 512;

/// A program of several passes keeps rows up to this size in L2 rather than compute them again.
constexpr std::int64_t kResidentBytes = 64 * kKiB;

/// Rows that lie side by side are kept a few blocks at a time, and get more room for that.
constexpr std::int64_t kResidentAcrossScale = 4;

/// Longer ones take at least so many terms in a tile, to spread the cost of each pass's totals.
constexpr std::int64_t kLeastTermsAcross = 4;

/// Where nothing is kept in tiles, they only spread the cost of a call, and share out the work.
constexpr std::int64_t kGrownElements = 32 * kKiB;

/// Rows that wait in a tile between passes overlap each other's latency, and still fit in L1.
constexpr std::int64_t kGrownKeptElements = 4 * kKiB;

/// A reduction over all pairs takes so many terms at once, for a block of rows.
constexpr std::int64_t kTermsOfPairs = 64;

/// Rows up to this length are cheaper to transpose than to reduce one by one.
constexpr std::int64_t kShortRow = 32;

/// Gives axes `first` to `last` a tile of at most `budget` elements that is one run in row-major
/// order, and returns its size.
std::int64_t fill(const Shape& extents, int first, int last, std::int64_t budget, Shape& tile) {
  std::int64_t size = 1;
  for (int axis = last - 1; axis >= first; --axis) {
    const std::int64_t room = std::max<std::int64_t>(budget / size, 1);
    if (extents[axis] > room) {
      tile[axis] = room > kBlock ? room / kBlock * kBlock : room;
      return size * tile[axis];
    }
    tile[axis] = extents[axis];
    size *= extents[axis];
  }
  return size;
}

/// Grows a tile until about `goal` of an operand's elements lie in one run, and returns how many
/// do.
std::int64_t grow_run(const kernel::Program& program, const kernel::Operand& operand, Shape& tile,
                      std::int64_t goal) {
  const int fastest = kernel::fastest_axis(operand);
  if (fastest < 0) return 1;
  std::int64_t run = 1;
  for (int axis = fastest; axis < program.rank();) {
    const std::int64_t extent = program.extents[axis];
    const std::int64_t room = std::max<std::int64_t>(goal / run, 1);
    // In even parts, which are whole cache lines if they are long enough.
    const std::int64_t part =
        ceil_div(extent, std::max<std::int64_t>((extent + room / 2) / room, 1));
    tile[axis] = std::max(tile[axis], std::min(extent, part < 16 ? part : round_up(part, 16)));
    run *= tile[axis];
    if (tile[axis] < extent || extent == 1) break;
    const std::int64_t next = run * operand.strides[fastest];
    axis = static_cast<int>(std::ranges::find(operand.strides, next) - operand.strides.begin());
  }
  return run;
}

/// A larger tile would make a sum less accurate, and a result that streams wait longer for memory.
std::int64_t scale_for(const kernel::Program& program, int width) {
  constexpr std::int64_t kCachedBytes = 4 * kMiB;
  const bool is_plain = std::ranges::none_of(program.code, [&](const kernel::Instruction& each) {
    return each.op == kernel::Op::sum ||
           (itemsize(compute_type(each.dtype)) > width && !finds_position(each.op));
  });
  return is_plain && program.code.size() <= kFewValues && program.rows() * width < kCachedBytes
             ? kFewValuesScale
             : 1;
}

/// A last tile that ends within a block is copied in and out. Where the tiles are few that counts,
/// so they are evened out to leave it little.
std::int64_t tile_of_vector(std::int64_t length, std::int64_t budget) {
  constexpr std::int64_t kFewTiles = 8;
  const std::int64_t tiles = ceil_div(length, budget);
  if (length % kBlock == 0 || length < budget / 2 || tiles > kFewTiles)
    return std::min(length, budget);
  return length / tiles / kBlock * kBlock;
}

/// Whether most operands are windows of wider arrays, with rows that are long enough to be tiles.
/// One such row is read where it lies, where several would be copied together.
bool has_long_apart_rows(const kernel::Program& program, std::int64_t budget) {
  const std::int64_t length = program.extents.back();
  const auto is_window = [&](const kernel::Operand& operand) {
    return operand.strides.back() == 1 && operand.strides[program.rank() - 2] > length;
  };
  return 4 * length >= budget && length < budget &&
         2 * std::ranges::count_if(program.operands, is_window) > std::ssize(program.operands);
}

/// A tile is one run of the result, unless another shape gives some operand much longer runs.
void tile_elementwise(const kernel::Program& program, int width, Tiling& tiling) {
  if (program.rank() == 1) {
    tiling.rows = tiling.tile[0] =
        tile_of_vector(program.rows(), kElementwiseBytes / width * scale_for(program, width));
    return;
  }
  const std::int64_t room = kElementwiseBytes / width;
  tiling.rows =
      fill(program.extents, 0, program.rank(),
           has_long_apart_rows(program, room) ? program.extents.back() : room, tiling.tile);
  if (program.rows() == tiling.rows) return;
  width = std::max(width, 4);
  const std::int64_t side = kTransposedRunBytes / width;
  const auto is_crossed = [&](const kernel::Operand& operand) {
    if (operand.memory == nullptr || operand.strides.back() == 0) return false;
    Shape tile = tiling.tile;
    const std::int64_t run = grow_run(program, operand, tile, 1);
    return run <= side && grow_run(program, operand, tile, 8 * side) >= 2 * run;
  };
  const auto crossed = std::ranges::find_if(program.operands, is_crossed);
  if (crossed == program.operands.end()) return;

  tiling.tile = Shape::filled(program.rank(), 1);
  tiling.rows = 1;
  // Where the two share their fastest axes, longer runs fit.
  const std::int64_t budget = kTransposeBytes / width;
  for (std::int64_t goal = side; 4 * tiling.rows <= budget && goal <= budget; goal *= 2) {
    grow_run(program, program.operands[program.stores[0].operand], tiling.tile, goal);
    grow_run(program, *crossed, tiling.tile, goal);
    tiling.rows = element_count(tiling.tile);
  }
}

/// Whether every row reads the same terms, so that rows side by side share each load.
bool reduces_pairs(const kernel::Program& program) {
  const int last = program.outer_rank - 1;
  const auto is_shared = [&](const kernel::Operand& operand) {
    return operand.strides[last] == 0 || level_of(program, operand) != kernel::Level::element;
  };
  return program.extents[last] >= kBlock && std::ranges::all_of(program.operands, is_shared) &&
         kernel::count_passes(program) == 1;
}

void tile_reduction(const kernel::Program& program, int width, Tiling& tiling) {
  const auto fill_rows = [&](std::int64_t budget) {
    tiling.rows = fill(program.extents, 0, program.outer_rank, budget, tiling.tile);
  };
  const auto fill_length = [&](std::int64_t budget) {
    tiling.length = fill(program.extents, program.outer_rank, program.rank(), budget, tiling.tile);
  };
  const std::int64_t length = program.row_length();
  const std::int64_t budget = kReductionBytes / width * scale_for(program, width);
  const std::int64_t resident = kernel::count_passes(program) > 1 ? kResidentBytes / width : 0;
  const bool along_rows = kernel::runs_along_rows(program);
  tiling.vertical = program.rows() > 1 && (!along_rows || length <= kShortRow);

  if (length > kShortRow && reduces_pairs(program)) {
    tiling.vertical = true;
    fill_length(kTermsOfPairs);
    fill_rows(kBlock);
  } else if (!tiling.vertical) {
    fill_length(length <= resident ? length : budget);
    fill_rows(tiling.length == length ? budget / length : 1);
  } else if (along_rows || length * 2 * kBlock <= resident * kResidentAcrossScale) {
    fill_length(length);
    fill_rows(std::max<std::int64_t>(budget / length, std::int64_t{2} * kBlock));
  } else {
    // Rows from two slabs would have to be copied together.
    const std::int64_t slab = program.extents[program.outer_rank - 1];
    fill_rows(slab >= budget / 8 ? std::min(slab, budget) : budget);
    fill_length(std::max(budget / tiling.rows, resident > 0 ? kLeastTermsAcross : 1));
  }
}

void count_tiles(const kernel::Program& program, Tiling& tiling) {
  for (int axis = 0; axis < program.rank(); ++axis) {
    tiling.counts.push_back(ceil_div(program.extents[axis], tiling.tile[axis]));
    (axis < program.outer_rank ? tiling.row_tiles : tiling.pieces) *= tiling.counts[axis];
  }
}

}  // namespace

bool repeats_in_short_runs(const kernel::Program& program) {
  constexpr std::int64_t kShortRun = 4;
  const int last = program.rank() - 1;
  if (program.outer_rank <= last || last == 0 || program.extents[last] > kShortRun ||
      program.extents[last - 1] < kShortRow) {
    return false;
  }
  int votes = 0;
  for (const kernel::Operand& operand : program.operands) {
    if (operand.strides[last] == 0 && operand.strides[last - 1] != 0) ++votes;
    if (operand.strides[last] != 0) votes += operand.strides[last - 1] == 0 ? 1 : -1;
  }
  return votes > 0;
}

bool gathers_runs(const kernel::Program& program) {
  if (program.outer_rank < program.rank() || program.rank() < 2 ||
      program.extents.back() <= kShortRow) {
    return false;
  }
  thread_local std::vector<bool> varies;
  varies.clear();
  for (const kernel::Instruction& instruction : program.code) {
    const bool inputs_vary = std::ranges::any_of(instruction.inputs(),
                                                 [](kernel::Value input) { return varies[input]; });
    const std::int64_t stride =
        has_operand(instruction.op) ? program.operands[instruction.slot()].strides.back() : 0;
    if (instruction.op == kernel::Op::gather && stride == 1 && !inputs_vary) return true;
    varies.push_back(inputs_vary || stride != 0);
  }
  return false;
}

Tiling choose_tiling(const kernel::Program& program) {
  // A wide value among narrow operands is brief, and no reason for a tile of under 1,024.
  int width = 1;
  for (const kernel::Instruction& instruction : program.code)
    if (!finds_position(instruction.op))
      width = std::max(width, std::min(itemsize(compute_type(instruction.dtype)), 4));
  for (const kernel::Operand& operand : program.operands) {
    // A reduction's results are few.
    const bool is_few =
        program.outer_rank < program.rank() && level_of(program, operand) != kernel::Level::element;
    // The parts of complex numbers bring each other into the cache.
    const int parts = operand.strides.back() == 2 ? 2 : 1;
    if (!is_few) width = std::max(width, parts * itemsize(operand.dtype));
  }

  Tiling tiling{.tile = Shape::filled(program.rank(), 1)};
  if (program.outer_rank == program.rank()) {
    tile_elementwise(program, width, tiling);
  } else {
    tile_reduction(program, width, tiling);
  }
  count_tiles(program, tiling);
  return tiling;
}

bool try_to_grow(Tiling& tiling, const kernel::Program& program, bool keeps_tiles,
                 std::int64_t least_tiles) {
  const std::int64_t elements = keeps_tiles ? kGrownKeptElements : kGrownElements;
  const std::int64_t most_rows = std::min(elements / tiling.length, program.rows() / least_tiles);
  if (most_rows < 2 * tiling.rows || tiling.vertical || !tiling.is_resident()) return false;
  const int last = program.outer_rank;
  Shape tile = Shape::filled(program.rank(), 1);
  std::copy(tiling.tile.begin() + last, tiling.tile.end(), tile.begin() + last);
  // The runs of a loop step along one axis.
  const int first = std::max(last - (last == program.rank() ? 2 : 1), 0);
  const std::int64_t rows = fill(program.extents, first, last, most_rows, tile);
  if (rows <= tiling.rows) return false;
  tiling = {.tile = std::move(tile), .rows = rows, .length = tiling.length};
  count_tiles(program, tiling);
  return true;
}

}  // namespace plait::cpu

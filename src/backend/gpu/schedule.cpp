#include "backend/gpu/schedule.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>

#include "backend/gpu/arguments.h"
#include "backend/gpu/spelling.h"
#include "base/arithmetic.h"
#include "kernel/stages.h"
#include "kernel/summary.h"

namespace plait::gpu {
namespace {

using kernel::Operand;
using kernel::Program;
using Kind = Schedule::Kind;

/// The side of a transposing tile, where shared memory allows and little of it is padding.
constexpr int kTileSide = 64;

/// With fewer threads to such a tile, each has more code, which takes longer to compile.
constexpr int kTileThreads = 512;

/// The widest load that one thread can make.
constexpr int kPackBytes = 16;
constexpr int kMostPack = 8;

/// Each of a pack of rows has its own sums and row values, in registers.
constexpr int kMostPackRows = 4;

/// A block that would read this many partial results of a pass waits for a launch to add them up.
constexpr std::int64_t kManyPartials = 4096;

/// More items keep more loads in flight, and cost registers and compile time.
constexpr int kFlatItems = 4;
constexpr int kRowItems = 8;

/// A long row gets fewer if an item costs this much, counting an operand as four additions.
constexpr int kHeavyItemCost = 64;
constexpr int kHeavyRowItems = 2;

/// Code of this cost, in additions, is not waiting for memory. It gets one item, to compile sooner.
constexpr int kHeavyCost = 200;

/// Work for only this share of a device's threads waits for its instructions to be fetched, and
/// each item has its own.
constexpr int kSmallShare = 8;
constexpr int kHeavyCostIfSmall = 4;

/// With fewer threads to a row, a warp's loads touch a different cache line in every thread.
constexpr int kLeastLanes = 4;

/// Below this on either side, most of a tile's threads would idle.
constexpr std::int64_t kLeastTileSide = 8;

/// A thread adds up at most this many handfuls of items in a row, which bounds the rounding error.
constexpr std::int64_t kMaxSteps = 256;

/// A part of a row is worth its share of a second launch if it gives each thread this many
/// handfuls.
constexpr std::int64_t kLeastSteps = 4;

/// Work of so many elements gets a kernel that is fitted to the length of its rows. Less shares one
/// with other lengths, and so compiles less often.
constexpr std::int64_t kLeastFittedSize = 1 << 22;

/// There, a row of so many threads has a block to itself, and waits for no other at its barriers.
constexpr int kLeastLanesAlone = 64;

int power_of_two_from(std::int64_t wanted, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::min<std::int64_t>(wanted, most))));
}

bool is_aligned(const Operand& operand, int pack, int along) {
  std::int64_t starts =
      reinterpret_cast<std::intptr_t>(operand.memory) / itemsize(operand.dtype) + operand.offset;
  for (int axis = 0; axis < operand.strides.size(); ++axis)
    starts |= axis == along ? 0 : operand.strides[axis];
  return starts % pack == 0;
}

/// Takes neighbours along an axis in packs of up to `most`, if that makes most accesses single
/// instructions.
void choose_packing(const Program& program, int axis, int most, Schedule& schedule) {
  const auto parts_of = [&](std::size_t i) { return kernel::begins_pair(program, i) ? 2 : 1; };
  int widest = kPackBytes / most;
  for (std::size_t i = 0; i < program.operands.size(); i += parts_of(i)) {
    const Operand& operand = program.operands[i];
    if (operand.memory != nullptr && operand.strides[axis] == parts_of(i)) {
      widest = std::max(widest, parts_of(i) * itemsize(operand.dtype));
    }
  }
  const int pack = kPackBytes / widest;
  schedule.items = std::max(schedule.items, pack);
  int votes = 0;
  for (std::size_t i = 0; i < program.operands.size(); i += parts_of(i)) {
    const Operand& operand = program.operands[i];
    if (operand.memory == nullptr || operand.strides[axis] == 0) continue;
    votes += operand.strides[axis] == parts_of(i) && is_aligned(operand, parts_of(i) * pack, axis)
                 ? 1
                 : -1;
  }
  if (votes <= 0 || program.extents[axis] % pack != 0) return;
  schedule.pack = pack;
  schedule.pack_axis = axis;
  for (std::size_t i = 0; i < program.operands.size(); ++i) {
    const Operand& operand = program.operands[i];
    const bool is_unit = operand.strides[axis] == 1;
    schedule.accesses[i] = is_unit ? Schedule::Access::unit : Schedule::Access::strided;
    if (operand.memory != nullptr && is_unit && is_aligned(operand, pack, axis))
      schedule.accesses[i] = Schedule::Access::packed;
  }
}

void choose_pairs(const Program& program, Schedule& schedule) {
  for (std::size_t i = 0; i < program.operands.size(); ++i) {
    const Operand& first = program.operands[i];
    if (first.strides.back() != 2 || !kernel::begins_pair(program, i) ||
        !is_aligned(first, 2 * schedule.pack, schedule.pack_axis)) {
      continue;
    }
    schedule.accesses[i] = Schedule::Access::first_of_pair;
    schedule.accesses[++i] = Schedule::Access::second_of_pair;
  }
}

std::int64_t size_of(const Program& program, const Shape& axes) {
  std::int64_t size = 1;
  for (const std::int64_t axis : axes) size *= program.extents[axis];
  return size;
}

/// While much of a tile's side would be padding, gives it the operand's next closest axis. With
/// `in_one_run`, only one whose elements follow on.
void lengthen(const Program& program, const Operand& operand, bool in_one_run, Shape& axes,
              const Shape& others) {
  for (std::int64_t size = size_of(program, axes); 7 * round_up(size, kTileSide / 2) > 8 * size;
       size = size_of(program, axes)) {
    std::optional<int> next;
    const auto step = [&](std::int64_t axis) { return std::abs(operand.strides[axis]); };
    for (int axis = 0; axis < program.rank(); ++axis) {
      if (std::ranges::count(joined(axes, others), axis) == 0 &&
          (!next || step(axis) < step(*next)))
        next = axis;
    }
    if (!next || (in_one_run && step(*next) != size * step(axes.back()))) return;
    axes.insert(0, *next);
  }
}

bool choose_tiles(const Program& program, const Limits& limits, Schedule& schedule) {
  const int across = kernel::transposed_axis(program);
  if (across < 0) return false;
  const auto turned = std::ranges::find_if(program.operands, [&](const Operand& operand) {
    return kernel::fastest_axis(operand) == across && operand.strides.back() != 0;
  });
  std::array<Shape, 2> sides{Shape{across}, Shape{program.rank() - 1}};
  for (const bool in_one_run : {true, false}) {
    lengthen(program, program.operands[program.stores[0].operand], in_one_run, sides[1], sides[0]);
    lengthen(program, *turned, in_one_run, sides[0], sides[1]);
    if (std::min(size_of(program, sides[0]), size_of(program, sides[1])) < kLeastTileSide)
      return false;
  }
  const std::int64_t height = size_of(program, sides[0]);
  const std::int64_t width = size_of(program, sides[1]);
  const auto bytes_of = [](int side, DType dtype) {
    return side * (side + 1) * register_bytes(dtype);
  };
  const auto covered = [&](int side) { return round_up(height, side) * round_up(width, side); };
  const bool is_large = bytes_of(kTileSide, float64) <= limits.shared_bytes &&
                        2 * covered(kTileSide) <= 3 * covered(kTileSide / 2);
  const int side = is_large ? kTileSide : kTileSide / 2;
  int room = limits.shared_bytes;
  for (const kernel::Instruction& instruction : program.code) {
    if (instruction.op != kernel::Op::load) continue;
    const Operand& operand = program.operands[instruction.slot()];
    const int bytes = bytes_of(side, operand.dtype);
    if (kernel::fastest_axis(operand) != across || operand.strides.back() == 0 || bytes > room)
      continue;
    room -= bytes;
    schedule.accesses[instruction.slot()] = Schedule::Access::staged;
    const auto is_mirror = [&](const Operand& other) {
      return other.memory == operand.memory && other.strides.back() == operand.strides[across] &&
             other.strides[across] == operand.strides.back();
    };
    schedule.mirrored |= std::ranges::any_of(program.operands, is_mirror);
  }
  if (room == limits.shared_bytes) return false;

  const std::int64_t down = ceil_div(height, side);
  const std::int64_t along = ceil_div(width, side);
  schedule.side = side;
  schedule.kind = Kind::transposed;
  schedule.across = sides[0];
  schedule.along = sides[1];
  schedule.mirrored &= down == along;
  if (is_large) schedule.threads = std::min(limits.max_threads, kTileThreads);
  schedule.items = side * side / schedule.threads;
  schedule.blocks = program.rows() / height / width * down * along;
  return true;
}

/// A thread with one short row spends most of its life waiting for one load. It can have those of
/// several rows in flight only if no store comes between them.
bool may_take_turns(const Program& program, const Limits& limits) {
  const auto is_by_element = [&](kernel::Store store) {
    return level_of(program, program.operands[store.operand]) == kernel::Level::element;
  };
  return limits.has_shuffles && program.rows() >= limits.resident_threads &&
         cost_of(program) * kLeastLanes < kHeavyCost &&
         std::ranges::none_of(program.stores, is_by_element);
}

/// Whether neighbouring rows read the same element of each operand, or neighbouring ones, as those
/// of a product of row-major matrices do.
bool suits_columns(const Program& program, const Limits& limits) {
  const int last = program.outer_rank - 1;
  bool has_neighbours = false;
  for (const Operand& operand : program.operands) {
    if (operand.memory == nullptr || level_of(program, operand) != kernel::Level::element) continue;
    if (std::abs(operand.strides[last]) > 1) return false;
    has_neighbours |= kernel::fastest_axis(operand) == last;
  }
  return has_neighbours && 2 * program.extents[last] >= limits.warp;
}

/// For large work whose rows stay in registers. Positions become constants, and no item is idle.
void fit_to_rows(const Program& program, Schedule& schedule) {
  if (schedule.pack == 1) choose_packing(program, program.rank() - 1, 2, schedule);
  schedule.has_fixed_lanes = true;
  schedule.items =
      static_cast<int>(round_up(ceil_div(program.row_length(), schedule.lanes), schedule.pack));
  if (schedule.lanes >= kLeastLanesAlone) schedule.threads = schedule.lanes;
}

void choose_reduction(const Program& program, const Limits& limits, Schedule& schedule) {
  const std::int64_t rows = program.rows();
  schedule.passes = kernel::count_passes(program);
  const bool is_long = program.row_length() >
                       std::int64_t{schedule.passes == 1 ? 1 : kRowItems} * limits.max_threads;
  const bool is_heavy = cost_of(program) + 4 * std::ssize(program.operands) >= kHeavyItemCost;
  schedule.items = is_long && is_heavy ? kHeavyRowItems : kRowItems;
  std::int64_t handfuls = ceil_div(program.row_length(), schedule.items);
  const int usual = limits.usual_threads();
  // Without shuffles, each thread takes room in shared memory.
  const int most = limits.has_shuffles ? limits.max_threads : usual;
  if (rows == 1 || (kernel::runs_along_rows(program) && !suits_columns(program, limits))) {
    schedule.kind = Kind::rows;
    choose_packing(program, program.rank() - 1, kMostPack, schedule);
    const bool may_reside = schedule.passes > 1 && handfuls <= most;
    // With rows to spare, fewer threads a row spend less of their time combining results.
    const bool is_crowded = rows * handfuls >= kLeastSteps * limits.resident_threads;
    schedule.lanes =
        may_reside ? power_of_two_from(handfuls, most)
                   : power_of_two_from(ceil_div(handfuls, is_crowded ? kLeastSteps : 1), usual);
    schedule.lanes = std::max(schedule.lanes, power_of_two_from(handfuls, kLeastLanes));
  } else {
    schedule.kind = Kind::columns;
    if (is_long &&
        rows * program.row_length() >= std::int64_t{kRowItems} * limits.resident_threads &&
        std::ranges::count(program.code, kernel::Op::complex_prod, &kernel::Instruction::op) == 0) {
      choose_packing(program, program.outer_rank - 1, kMostPackRows, schedule);
      schedule.items = schedule.pack > 1 ? schedule.pack * (is_heavy ? 2 : 4) : schedule.items;
      handfuls = ceil_div(program.row_length(), schedule.items / schedule.pack);
    }
    const int neighbours = power_of_two_from(rows / schedule.pack, limits.warp);
    schedule.lanes = power_of_two_from(handfuls, usual / neighbours);
  }
  schedule.threads = std::max(schedule.lanes, usual);
  schedule.resident = schedule.passes > 1 && handfuls <= schedule.lanes;
  if (schedule.kind == Kind::rows && schedule.resident &&
      element_count(program.extents) >= kLeastFittedSize) {
    fit_to_rows(program, schedule);
  }
  const int block_rows = schedule.threads / schedule.lanes * schedule.pack_rows();
  schedule.blocks = ceil_div(rows, block_rows);
  if (schedule.kind == Kind::rows && handfuls <= kLeastLanes && may_take_turns(program, limits)) {
    schedule.turns = schedule.lanes;
    schedule.resident = true;
    schedule.blocks = ceil_div(rows, schedule.threads);
  }

  const std::int64_t steps = ceil_div(handfuls, schedule.lanes);
  // Threads with packs of rows have more loads in flight, and more results to add up.
  const std::int64_t to_fill =
      2L * limits.resident_threads / (schedule.blocks * schedule.threads * schedule.pack_rows());
  std::int64_t parts = std::min(to_fill, steps / kLeastSteps);
  // Once there is a second launch, a quarter of the filling is worth having however short its
  // parts.
  if (parts > 1) parts = std::max(parts, std::min(steps, to_fill / 4));
  schedule.parts = std::max(parts, ceil_div(steps, kMaxSteps));
  schedule.split = schedule.parts > 1;
  schedule.gathers_parts = schedule.parts * block_rows >= kManyPartials;
  schedule.wide |= rows * (schedule.parts + 1) >= kNarrowIndexLimit;
}

}  // namespace

void Schedule::add_to(kernel::Key& key, const Program& program) const {
  key.add(along.size());
  for (const std::int64_t axis : joined(across, along)) key.add(axis);
  key.add(kind, items, pack, pack_axis, side, across.size(), mirrored, resident, split, turns,
          has_fixed_lanes ? lanes : 0, program.rank(), program.outer_rank);
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    std::uint64_t varying = 0;
    for (const std::int64_t stride : program.operands[i].strides) {
      varying = varying << 1U | (stride != 0 ? 1U : 0U);
    }
    key.add(accesses[i], varying);
  }
}

Schedule choose_schedule(const Program& program, const Limits& limits) {
  Schedule schedule{.pack_axis = program.rank() - 1, .threads = limits.usual_threads()};
  schedule.accesses.reserve(program.operands.size());
  for (const Operand& operand : program.operands) {
    Layout reach = program.layout_of(operand);
    reach.append(operand.gather_extent, operand.gather_stride);
    const Span span = span_of(reach);
    schedule.wide |= span.high - span.low >= kNarrowIndexLimit;
    schedule.accesses.push_back(operand.strides.back() == 1 ? Schedule::Access::unit
                                                            : Schedule::Access::strided);
  }
  schedule.wide |= std::max(program.rows(), program.row_length()) >= kNarrowIndexLimit;

  if (program.outer_rank < program.rank()) {
    choose_reduction(program, limits, schedule);
  } else if (!choose_tiles(program, limits, schedule)) {
    const bool is_small =
        !limits.is_software && program.rows() <= limits.resident_threads / kSmallShare;
    if (cost_of(program) < (is_small ? kHeavyCostIfSmall : kHeavyCost)) {
      schedule.items = kFlatItems;
      choose_packing(program, program.rank() - 1, kMostPack, schedule);
    }
    schedule.blocks = ceil_div(program.rows(), std::int64_t{schedule.threads} * schedule.items);
  }
  if (schedule.kind == Kind::flat || schedule.kind == Kind::rows) choose_pairs(program, schedule);
  return schedule;
}

}  // namespace plait::gpu

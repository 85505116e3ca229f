#include "backend/cpu/launch.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "backend/cpu/stream_writer.h"
#include "base/arithmetic.h"
#include "kernel/stages.h"

namespace plait::cpu {
namespace {

/// A result this large would be out of the cache before it is next read.
constexpr std::int64_t kStreamingBytes = 16 * kMiB;

/// In shorter runs, too many of the lines are shared with other tiles.
constexpr std::int64_t kLeastStreamedRun = 4 * kLine;

/// Machine code stores the ends of a run through the cache, unless they are whole lines. Below this
/// many bytes, mixing the two ways costs more than streaming the rest gains.
constexpr std::int64_t kLeastRaggedRun = 1 * kKiB;

/// An input this large is unlikely to be in L2 already.
constexpr std::int64_t kPrefetchBytes = 1 * kMiB;

/// With fewer steps to spread them over, prefetches come in bursts, which only stall.
constexpr std::int64_t kLeastPrefetchSteps = 4;

/// The distance from each of a tile's elements along `axes` to the next, if that is always the
/// same.
std::optional<std::int64_t> stride_over(const Tiling& tiling, const Strides& strides,
                                        std::span<const std::int64_t> axes) {
  if (axes.empty()) return 0;
  const std::int64_t stride = strides[static_cast<int>(axes.back())];
  std::int64_t run = stride;
  for (std::size_t i = axes.size(); i-- > 0;) {
    const int axis = static_cast<int>(axes[i]);
    if (strides[axis] != run || (i > 0 && stride != 0 && tiling.counts[axis] > 1))
      return std::nullopt;
    run *= tiling.tile[axis];
  }
  return stride;
}

Access::Pattern pattern_of(const Launch& launch, const Strides& strides, const Shape& axes) {
  const std::optional<std::int64_t> stride = stride_over(launch.tiling, strides, axes);
  if (stride == 0) return Access::Pattern::splat;
  return stride == 1 ? Access::Pattern::contiguous : Access::Pattern::strided;
}

/// The elements at the end of a tile's order that are neighbours in memory.
std::int64_t run_length(const Launch& launch, const Strides& strides, const Shape& axes) {
  std::int64_t run = 1;
  for (int i = axes.size() - 1; i >= 0 && strides[static_cast<int>(axes[i])] == run; --i) {
    run *= launch.tiling.tile[static_cast<int>(axes[i])];
  }
  return run;
}

/// In the order of memory. There are none if they would be shorter than half a line.
void list_runs(const Tiling& tiling, const kernel::Operand& operand, Access& access) {
  Shape order;
  for (int axis = 0; axis < tiling.tile.size(); ++axis) {
    if (tiling.tile[axis] > 1 && operand.strides[axis] != 0) order.push_back(axis);
  }
  std::ranges::sort(order, std::greater(),
                    [&](int axis) { return std::abs(operand.strides[axis]); });
  Layout runs = collapsed(permuted({tiling.tile, operand.strides}, order));
  const int size = itemsize(operand.dtype);
  if (runs.rank() == 0 || runs.strides.back() != 1 || 2 * runs.shape.back() * size < kLine) return;
  access.run_bytes = runs.shape.back() * size;
  runs.erase(runs.rank() - 1);
  for (std::int64_t i = 0; i < element_count(runs.shape); ++i)
    access.run_starts.push_back(position_of(runs, i) * size);
}

/// Whether an operand and the next are the parts of complex numbers that are contiguous in a tile.
bool begins_contiguous_pair(const Launch& launch, std::size_t i) {
  const Access& access = launch.accesses[i];
  if (access.pattern != Access::Pattern::strided || !begins_pair(*launch.program, i)) return false;
  Strides halved = launch.program->operands[i].strides;
  for (std::int64_t& stride : halved) stride /= 2;
  return pattern_of(launch, halved, access.by_element ? launch.element_axes : launch.row_axes) ==
         Access::Pattern::contiguous;
}

/// Two loads, or two stores, of every other element become one.
void join_pair(Launch& launch, std::size_t first) {
  const kernel::Program& program = *launch.program;
  const kernel::Operand& real = program.operands[first];
  if (std::ranges::count(program.stores, first, &kernel::Store::operand) == 0) {
    launch.accesses[first].unzip = find_unzipping(itemsize(real.dtype));
    return;
  }
  // A load that stays in place might be of the very memory that the pair overwrites.
  const auto is_in_place = [](const Access& each) {
    return each.overwritten && each.pattern == Access::Pattern::contiguous;
  };
  if (std::ranges::any_of(launch.accesses, is_in_place)) return;
  Access& access = launch.accesses[first + 1];
  launch.accesses[first].pattern = Access::Pattern::real_parts;
  access.pattern = Access::Pattern::imaginary_parts;
  access.interleave = find_interleaving(itemsize(real.dtype));
  access.streams =
      std::ranges::count(program.operands, real.memory, &kernel::Operand::memory) == 2 &&
      2 * distinct_bytes(program, real) >= kStreamingBytes;
  launch.streams = launch.streams || access.streams;
}

bool is_worth_prefetching(const kernel::Program& program, const kernel::Operand& operand) {
  // Of shifted views of one tensor, the foremost brings in what the others need.
  const auto leads = [&](const kernel::Operand& other) {
    return other.memory == operand.memory && other.offset > operand.offset &&
           (other.offset - operand.offset) * itemsize(operand.dtype) < kPrefetchBytes;
  };
  return distinct_bytes(program, operand) >= kPrefetchBytes &&
         std::ranges::none_of(program.operands, leads);
}

/// A loop aligns its stores once for all that stream.
bool is_aligned_like_first_stream(const Launch& launch, std::size_t i) {
  const auto& reaches = launch.addressing.operands;
  const std::size_t first =
      std::min<std::size_t>(std::ranges::find_if(reaches, &Reach::streams) - reaches.begin(), i);
  const kernel::Operand& own = launch.program->operands[i];
  const kernel::Operand& other = launch.program->operands[first];
  const auto address = reinterpret_cast<std::intptr_t>(launch.accesses[i].origin);
  return address % itemsize(own.dtype) == 0 && itemsize(own.dtype) == itemsize(other.dtype) &&
         own.strides == other.strides &&
         (launch.accesses[i].origin - launch.accesses[first].origin) % kLine == 0;
}

void find_reach(Launch& launch, std::size_t i) {
  const kernel::Program& program = *launch.program;
  const Tiling& tiling = launch.tiling;
  const Strides& strides = program.operands[i].strides;
  Access& access = launch.accesses[i];
  Reach& reach = launch.addressing.operands[i];
  const bool is_stored = std::ranges::count(program.stores, i, &kernel::Store::operand) > 0;
  const bool reduces = program.outer_rank < program.rank();
  if (reduces && !access.by_element) {
    // What holds for one row must hold if the tile grows.
    const auto stride = tiling.rows == 1 ? strides[program.outer_rank - 1]
                                         : stride_over(tiling, strides, launch.row_axes);
    if (!is_stored && (stride == 0 || stride == 1)) reach = {.direct = true, .along = stride == 1};
    return;
  }

  const auto is_along_runs = [&](std::int64_t axis) {
    if (launch.addressing.is_flat) return true;
    return reduces ? (axis < program.outer_rank) == tiling.vertical : axis == program.rank() - 1;
  };
  const std::span<const std::int64_t> axes = launch.element_axes;
  const std::size_t inner = std::ranges::count_if(axes, is_along_runs);
  const auto along = stride_over(tiling, strides, axes.last(inner));
  const auto across = stride_over(tiling, strides, axes.first(axes.size() - inner));
  if (!across || (along != 1 && (is_stored || along != 0))) return;
  access.run_stride = *across * itemsize(program.operands[i].dtype);
  reach = {.direct = true, .along = along == 1};
  for (int axis = 0; axis < program.rank(); ++axis)
    reach.across |= !is_along_runs(axis) && strides[axis] != 0;
  std::int64_t run_bytes = itemsize(program.operands[i].dtype);
  for (const std::int64_t axis : axes.last(inner)) run_bytes *= tiling.tile[static_cast<int>(axis)];
  const bool has_whole_lines = (run_bytes | access.run_stride) % kLine == 0;
  reach.streams = access.streams && (has_whole_lines || run_bytes >= kLeastRaggedRun) &&
                  is_aligned_like_first_stream(launch, i);
  reach.prefetched =
      !is_stored && reach.along && is_worth_prefetching(program, program.operands[i]);
}

void plan_prefetching(Launch& launch) {
  const auto& operands = launch.program->operands;
  const auto computing_steps = [](const Section& section) -> std::int64_t {
    return std::ranges::count_if(section.steps, [](const Step& step) {
      return step.kind == Step::Kind::map || step.kind == Step::Kind::reduce ||
             step.kind == Step::Kind::loop;
    });
  };
  std::int64_t steps =
      launch.code->passes.empty() ? computing_steps(launch.code->row_sections[0]) : 0;
  for (const Section& pass : launch.code->passes) {
    const std::int64_t own = computing_steps(pass);
    steps = launch.tiling.is_resident() ? steps + own : std::max(steps, own);
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!launch.accesses[i].streams) continue;
    const std::int64_t count =
        launch.tiling.rows * (launch.accesses[i].by_element ? launch.tiling.length : 1);
    steps += count * itemsize(operands[i].dtype) / StreamWriter::kChunk;
  }
  launch.steps_per_tile = std::max<std::int64_t>(steps, 1);
  if (steps < kLeastPrefetchSteps) return;

  for (std::size_t i = 0; i < operands.size(); ++i) {
    const kernel::Operand& operand = operands[i];
    Access& access = launch.accesses[i];
    access.prefetched = is_worth_prefetching(*launch.program, operand);
    if (access.prefetched && access.pattern == Access::Pattern::strided &&
        launch.code->passes.empty()) {
      list_runs(launch.tiling, operand, access);
    }
  }
}

}  // namespace

void Launch::prepare(const kernel::Program& to_run, Tiling chosen) {
  program = &to_run;
  tiling = std::move(chosen);

  Shape reduced_axes;
  row_axes = {};
  for (int axis = 0; axis < to_run.rank(); ++axis) {
    if (tiling.tile[axis] > 1) (axis < to_run.outer_rank ? row_axes : reduced_axes).push_back(axis);
  }
  element_axes = tiling.vertical ? joined(reduced_axes, row_axes) : joined(row_axes, reduced_axes);

  accesses.clear();
  for (const kernel::Operand& operand : to_run.operands) {
    Access& access = accesses.emplace_back();
    if (operand.memory == nullptr) continue;
    auto* memory = static_cast<std::byte*>(operand.memory);
    const int size = itemsize(operand.dtype);
    access.origin = memory + operand.offset * size;
    access.readable_end = memory + (span_of(to_run.layout_of(operand)).high + 1) * size;
    access.by_element = level_of(to_run, operand) == kernel::Level::element;
    access.pattern =
        pattern_of(*this, operand.strides, access.by_element ? element_axes : row_axes);
  }

  streams = false;
  for (const kernel::Store& store : to_run.stores) {
    const kernel::Operand& stored = to_run.operands[store.operand];
    bool shared = false;  // With a load.
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < accesses.size(); ++i) {
      if (to_run.operands[i].memory != stored.memory) continue;
      if (std::ranges::count(to_run.stores, i, &kernel::Store::operand) > 0) {
        bytes += distinct_bytes(to_run, to_run.operands[i]);
        continue;
      }
      shared = true;
      accesses[i].overwritten = true;
      // What lies past a tile may be what another thread is writing.
      accesses[i].readable_end = nullptr;
    }
    Access& access = accesses[store.operand];
    const bool contiguous = access.pattern == Access::Pattern::contiguous;
    const std::int64_t run =
        run_length(*this, stored.strides, access.by_element ? element_axes : row_axes);
    const bool has_runs = contiguous || run * itemsize(stored.dtype) >= kLeastStreamedRun;
    access.streams = has_runs && !shared && bytes >= kStreamingBytes;
    access.direct = contiguous && !shared && !access.streams;
    streams = streams || access.streams;
  }
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    if (begins_contiguous_pair(*this, i)) join_pair(*this, i++);
  }
}

void Launch::find_addressing() {
  const int rank = program->rank();
  addressing.is_flat = program->outer_rank < rank ? tiling.is_narrow()
                                                  : rank > 1 && tiling.tile.back() < kLeastLoopRun;
  addressing.is_in_place = std::ranges::any_of(accesses, &Access::overwritten);
  addressing.operands.assign(accesses.size(), {});
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    if (program->operands[i].memory != nullptr) find_reach(*this, i);
  }
}

void Launch::grow_tiles(const TileCode& assembled, std::int64_t least_tiles) {
  const auto is_whole_loop = [](const Section& pass) {
    return pass.steps.size() == 1 && pass.steps[0].kind == Step::Kind::loop;
  };
  const bool has_passes =
      assembled.passes.size() > 1 && std::ranges::all_of(assembled.passes, is_whole_loop);
  if (tiling.row_tiles == 1 || addressing.is_flat || (assembled.holds_tiles && !has_passes)) return;
  if (!try_to_grow(tiling, *program, has_passes, least_tiles)) return;
  prepare(*program, std::move(tiling));
  find_addressing();
}

void Launch::use(const TileCode& compiled) {
  code = &compiled;
  joins_pieces = !compiled.holds_tiles && !tiling.vertical && !compiled.passes.empty() &&
                 tiling.counts.back() > 1;
  plan_prefetching(*this);
}

}  // namespace plait::cpu

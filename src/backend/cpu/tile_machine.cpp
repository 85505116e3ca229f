#include "backend/cpu/tile_machine.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/arithmetic.h"

namespace plait::cpu {
namespace {

using Kind = Step::Kind;
using Pattern = Access::Pattern;

/// Bytes ahead of a loop: enough to cover the latency of memory, and few enough to stay in L1.
constexpr std::int64_t kPrefetchDistance = 2 * kKiB;

/// Calls `f.operator()<T>()` with the unsigned integer of `size` bytes.
template <class F>
void with_word(int size, const F& f) {
  switch (size) {
    case 1: f.template operator()<std::uint8_t>(); break;
    case 2: f.template operator()<std::uint16_t>(); break;
    case 4: f.template operator()<std::uint32_t>(); break;
    default: f.template operator()<std::uint64_t>();
  }
}

/// Calls `each(start, length)` for the runs of a box that are neighbours on both sides.
template <class Each>
void for_runs(std::span<const CopyAxis> axes, const Each& each, Move start = {}) {
  std::int64_t length = 1;
  std::size_t outer = axes.size();
  for (; outer > 0 && (axes[outer - 1].extent == 1 || axes[outer - 1].to == axes[outer - 1].from);
       --outer) {
    if (axes[outer - 1].extent > 1 && axes[outer - 1].to != length) break;
    length *= axes[outer - 1].extent;
  }
  if (outer == 0) {
    each(start, length);
    return;
  }
  for (std::int64_t i = 0; i < axes[0].extent;
       ++i, start = {start.to + axes[0].to, start.from + axes[0].from}) {
    if (outer == 1) {
      each(start, length);
    } else {
      for_runs(axes.subspan(1), each, start);
    }
  }
}

template <class T>
void pick(T* to, const T* from, const std::int64_t* starts, const std::int64_t* indices,
          std::int64_t stride, std::int64_t count) {
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i)
    to[i] = from[(starts == nullptr ? 0 : starts[i]) + indices[i] * stride];
}

/// Keeps registers out of each other's cache sets.
std::int64_t pitch_for(std::int64_t elements, int size) {
  return round_up((round_up(elements, kBlock) + kBlock) * size, 2 * kLine) + kLine;
}

}  // namespace

void TileMachine::reserve(const Launch& launch) {
  launch_ = &launch;
  const TileCode& code = *launch.code;
  const std::int64_t rows = code.holds_tiles || !code.passes.empty() ? launch.tiling.rows : 1;
  const std::int64_t elements = code.holds_tiles ? rows * launch.tiling.length : rows;
  const std::int64_t pitch = pitch_for(elements, code.widest);
  const std::int64_t spare_pitch = pitch_for(elements, sizeof(std::int64_t));
  const std::int64_t row_pitch = pitch_for(rows, code.widest);
  const std::int64_t accumulator_bytes = row_pitch * 2 * Accumulator::kLevels;
  std::byte* memory = scratch_.reserve(code.registers * pitch + 4 * spare_pitch +
                                       std::ssize(code.reductions) * accumulator_bytes);
  const auto take = [&](std::int64_t bytes) { return std::exchange(memory, memory + bytes); };

  registers_.resize(code.registers);
  for (Register& reg : registers_) reg = {.home = take(pitch)};
  spare_ = {take(spare_pitch), take(spare_pitch)};
  pairs_ = take(2 * spare_pitch);
  if (launch.streams) writers_.assign(launch.accesses.size(), {});
  for (const FusedLoop& loop : code.loops)
    cursors_.resize(std::max(cursors_.size(), loop.bindings.size() + kLine / sizeof(jit::Cursor)));
  accumulators_.clear();
  for (const Reduction& reduction : code.reductions) {
    accumulators_.emplace_back(reduction.reducer, take(accumulator_bytes), row_pitch);
  }
}

void TileMachine::begin() {
  joined_ = 1;
  prefetcher_.reset(launch_->steps_per_tile);
  position_ = Shape::filled(launch_->program->rank(), 0);
  extents_ = Shape::filled(launch_->program->rank(), 1);
  count_tile();
  run(launch_->code->uniform, false);
}

void TileMachine::publish() {
  if (!launch_->streams) return;
  for (StreamWriter& writer : writers_) writer.flush();
  end_streaming();
}

void TileMachine::run_row_tiles(std::int64_t first, std::int64_t last) {
  const std::size_t passes = launch_->code->passes.size();
  seek_row_tile(first);
  for (std::int64_t tile = first; tile < last; ++tile) {
    for (std::size_t stage = 0; stage < passes; ++stage) {
      run_row_section(stage);
      run_pass(stage, 0, launch_->tiling.pieces);
    }
    run_row_section(passes);
    advance(0, launch_->program->outer_rank);
  }
}

void TileMachine::seek_row_tile(std::int64_t tile) { seek(0, launch_->program->outer_rank, tile); }

void TileMachine::run_row_section(std::size_t stage) {
  run(launch_->code->row_sections[stage], false);
}

void TileMachine::run_pass(std::size_t stage, std::int64_t first_piece, std::int64_t last_piece) {
  const kernel::Program& program = *launch_->program;
  const Section& pass = launch_->code->passes[stage];
  seek(program.outer_rank, program.rank(), first_piece);
  for (std::int64_t piece = first_piece; piece < last_piece; piece += joined_) {
    if (piece > first_piece) advance(program.outer_rank, program.rank());
    if (launch_->joins_pieces) join_pieces(pass, last_piece - piece);
    run(pass, true);
  }
  for (const int slot : pass.reductions) {
    const Reduction& reduction = launch_->code->reductions[slot];
    const Partial result = accumulators_[slot].finish(rows_);
    registers_[reduction.out].value = {reduction.gives_second ? result.second : result.first,
                                       kBlock};
  }
}

/// Lengthens the tile along the last axis, by as many pieces as its folds have room for.
void TileMachine::join_pieces(const Section& pass, std::int64_t most) {
  const std::int64_t piece = launch_->tiling.length;
  const std::int64_t left = launch_->program->extents.back() - position_.back();
  const std::int64_t room =
      pass.reductions.empty() ? Accumulator::kFanIn : accumulators_[pass.reductions[0]].room();
  joined_ = std::min({most, room, ceil_div(left, piece)});
  length_ = extents_.back() = std::min(joined_ * piece, left);
}

void TileMachine::combine(std::span<TileMachine> machines, std::size_t stage) {
  const TileMachine& first = machines.front();
  for (const int slot : first.launch_->code->passes[stage].reductions) {
    const auto merge = first.accumulators_[slot].reducer().merge;
    const Partial total = first.accumulators_[slot].result();
    for (const TileMachine& other : machines.subspan(1)) {
      merge(total, other.accumulators_[slot].result(), first.rows_, false);
    }
    for (const TileMachine& other : machines.subspan(1)) {
      merge(other.accumulators_[slot].result(), total, first.rows_, true);
    }
  }
}

void TileMachine::seek(int first_axis, int last_axis, std::int64_t tile) {
  const Tiling& tiling = launch_->tiling;
  for (int axis = last_axis - 1; axis >= first_axis; --axis) {
    move_to(axis, tile == 0 ? 0 : tile % tiling.counts[axis] * tiling.tile[axis]);
    if (tile != 0) tile /= tiling.counts[axis];
  }
}

void TileMachine::advance(int first_axis, int last_axis) {
  for (int axis = last_axis - 1; axis >= first_axis; --axis) {
    const std::int64_t next = position_[axis] + extents_[axis];
    const bool wraps = next == launch_->program->extents[axis];
    move_to(axis, wraps ? 0 : next);
    if (!wraps) return;
  }
}

void TileMachine::move_to(int axis, std::int64_t position) {
  position_[axis] = position;
  const std::int64_t extent =
      std::min(launch_->tiling.tile[axis], launch_->program->extents[axis] - position);
  if (std::exchange(extents_[axis], extent) != extent) count_tile();
}

void TileMachine::count_tile() {
  ++shape_stamp_;
  rows_ = length_ = 1;
  for (int axis = 0; axis < extents_.size(); ++axis) {
    (axis < launch_->program->outer_rank ? rows_ : length_) *= extents_[axis];
  }
}

void TileMachine::run(const Section& section, bool by_element) {
  launch_->interrupt.check();
  const std::int64_t count = by_element ? rows_ * length_ : rows_;
  for (const Step& step : section.steps) {
    if (step.kind == Kind::map || step.kind == Kind::reduce || step.kind == Kind::loop)
      prefetcher_.step();
    switch (step.kind) {
      case Kind::scalar: set_splat(step, &launch_->program->scalars[step.slot]); break;
      case Kind::index: {
        Register& out = registers_[step.out];
        auto* values = reinterpret_cast<std::int64_t*>(out.home);
        index(step, by_element, count, values);
        out.value = {out.home, kBlock};
        if (&section == &launch_->code->uniform) set_splat(step, values);
        break;
      }
      case Kind::load: load(step, by_element, count); break;
      case Kind::gather: gather(step, by_element, count); break;
      case Kind::gather_rows: gather_rows(step); break;
      case Kind::map: map(step, count); break;
      case Kind::expand: expand(step); break;
      case Kind::reduce: reduce(step, count); break;
      case Kind::second:
        registers_[step.out].value = {accumulators_[step.slot].result().second, kBlock};
        break;
      case Kind::store: store(step, by_element, count); break;
      case Kind::loop: loop(launch_->code->loops[step.slot], by_element, count); break;
    }
  }
}

std::int64_t TileMachine::offset_of(int operand) const {
  const std::int64_t* strides = launch_->program->operands[operand].strides.begin();
  std::int64_t offset = 0;
  for (const std::int64_t position : position_) offset += position * *strides++;
  return offset;
}

/// The axes of a copy between the current tile of an operand and a register.
std::span<const CopyAxis> TileMachine::box(int operand, bool by_element, bool to_memory) {
  const Strides& strides = launch_->program->operands[operand].strides;
  const Shape& axes = by_element ? launch_->element_axes : launch_->row_axes;
  std::int64_t run = 1;
  for (int i = axes.size() - 1; i >= 0; --i) {
    const int axis = static_cast<int>(axes[i]);
    box_[i] = {extents_[axis], run, strides[axis]};
    if (to_memory) std::swap(box_[i].to, box_[i].from);
    run *= extents_[axis];
  }
  return std::span(box_).first(axes.size());
}

/// An argument with each of its `count` elements present, even if it is a splat.
const std::byte* TileMachine::whole_tile(const Step& step, int argument, std::int64_t count) {
  const Source& source = registers_[step.in[argument]].value;
  if (!source.is_splat()) return source.data;
  step.copy(spare_[argument], source.data, std::array{CopyAxis{count, 1, 0}});
  return spare_[argument];
}

void TileMachine::set_splat(const Step& step, const void* value) {
  Register& out = registers_[step.out];
  with_word(step.itemsize, [&]<class T>() {
    T word;
    std::memcpy(&word, value, sizeof word);
    std::fill_n(reinterpret_cast<T*>(out.home), kBlock, word);
  });
  out.value = {out.home, 0};
}

void TileMachine::index(const Step& step, bool by_element, std::int64_t count, std::int64_t* out) {
  out[0] = launch_->program->operands[step.slot].offset + offset_of(step.slot);
  if (count == 1) return;
  // From the last axis outward, repeat what is there at each step of the next.
  const std::span<const CopyAxis> axes = box(step.slot, by_element, false);
  for (const auto [extent, run, stride] : axes | std::views::reverse) {
    const std::int64_t first = out[0];
    if (run == 1) {
      for (std::int64_t i = 1; i < extent; ++i) out[i] = first + i * stride;
      continue;
    }
    for (std::int64_t i = 1; i < extent; ++i) {
      for (std::int64_t j = 0; j < run; ++j) out[i * run + j] = out[j] + i * stride;
    }
  }
}

/// In elements, from the current tile of an operand to the next.
std::int64_t TileMachine::distance_to_next_tile(int operand) const {
  const kernel::Program& program = *launch_->program;
  const Strides& strides = program.operands[operand].strides;
  std::int64_t distance = 0;
  for (int axis = program.rank() - 1; axis >= 0; --axis) {
    const bool wraps = position_[axis] + extents_[axis] == program.extents[axis];
    distance += (wraps ? -position_[axis] : extents_[axis]) * strides[axis];
    if (!wraps) break;
  }
  return distance;
}

/// In bytes. A loop that keeps nothing in tiles has large ones, and looks less far.
std::int64_t TileMachine::distance_ahead(int operand, int size) const {
  const bool is_one_sweep = launch_->code->passes.size() <= 1 || launch_->joins_pieces;
  return is_one_sweep && !launch_->code->holds_tiles && !launch_->tiling.vertical
             ? kPrefetchDistance
             : distance_to_next_tile(operand) * size;
}

void TileMachine::expect_next_tile(const Step& step, const std::byte* current) {
  const std::int64_t distance = distance_to_next_tile(step.slot);
  const Access& access = launch_->accesses[step.slot];
  for (const std::int64_t start : access.run_starts) {
    prefetcher_.expect(current + distance * step.itemsize + start, access.run_bytes);
  }
}

void TileMachine::load(const Step& step, bool by_element, std::int64_t count) {
  const Access& access = launch_->accesses[step.slot];
  const std::byte* from = access.origin + offset_of(step.slot) * step.itemsize;
  if (access.pattern == Pattern::splat) {
    set_splat(step, from);
    return;
  }
  Register& out = registers_[step.out];
  const bool moved = std::exchange(out.copied_from, from) != from;
  // Left in place, a value that waits to be stored could be overwritten by the store before it.
  if (access.pattern == Pattern::contiguous && !(access.overwritten && step.is_stored)) {
    const std::int64_t bytes = count * step.itemsize;
    if (access.prefetched && moved) prefetcher_.expect(from + bytes, bytes);
    // Maps read to the end of a block. Vertical folds read a block from the start of any row.
    const bool ragged = count % kBlock != 0 || (launch_->tiling.vertical && rows_ % kBlock != 0) ||
                        (by_element && !launch_->tiling.vertical && length_ % kBlock != 0);
    if (!ragged || from + bytes + std::int64_t{kBlock} * step.itemsize <= access.readable_end) {
      out.value = {from, kBlock};
      out.copied_shape = 0;
      return;
    }
  }
  if (std::exchange(out.copied_shape, shape_stamp_) != shape_stamp_ || moved) {
    if (access.unzip != nullptr && step.partner != Step::kNone) {
      load_pairs(step, from, count);
    } else {
      step.copy(out.home, from, box(step.slot, by_element, false));
      if (access.run_bytes > 0) expect_next_tile(step, from);
    }
  }
  out.value = {out.home, kBlock};
}

/// The partner's load then finds that it has been done.
void TileMachine::load_pairs(const Step& step, const std::byte* from, std::int64_t count) {
  Register& partner = registers_[step.partner];
  launch_->accesses[step.slot].unzip(registers_[step.out].home, partner.home, from, count);
  partner.copied_from = from + step.itemsize;
  partner.copied_shape = shape_stamp_;
  const std::int64_t bytes = 2 * count * step.itemsize;
  if (launch_->accesses[step.slot + 1].prefetched) prefetcher_.expect(from + bytes, bytes);
}

/// Where a step's result goes: straight into the operand that it is stored to, or else home.
std::byte* TileMachine::place_of(const Step& step) const {
  if (step.stored_to == Step::kNone || !launch_->code->reductions.empty() ||
      !launch_->accesses[step.stored_to].direct) {
    return registers_[step.out].home;
  }
  return launch_->accesses[step.stored_to].origin + offset_of(step.stored_to) * step.itemsize;
}

void TileMachine::gather(const Step& step, bool by_element, std::int64_t count) {
  const kernel::Operand& operand = launch_->program->operands[step.slot];
  const Source picks = registers_[step.in[0]].value;
  const auto* indices = reinterpret_cast<const std::int64_t*>(picks.data);
  const auto* memory = static_cast<const std::byte*>(operand.memory);
  const std::int64_t stride = operand.gather_stride;
  const std::int64_t first = operand.offset + offset_of(step.slot);
  const bool fixed = count == 1 || std::ranges::all_of(box(step.slot, by_element, false),
                                                       [](CopyAxis a) { return a.from == 0; });
  std::byte* to = place_of(step);
  registers_[step.out].value = {to, kBlock};
  if (picks.is_splat()) {
    const std::byte* from = memory + (first + indices[0] * stride) * step.itemsize;
    if (fixed) {
      set_splat(step, from);
    } else {
      step.copy(to, from, box(step.slot, by_element, false));
    }
    return;
  }
  auto* positions = reinterpret_cast<std::int64_t*>(spare_[0]);
  if (!fixed) index(step, by_element, count, positions);
  with_word(step.itemsize, [&]<class T>() {
    pick(reinterpret_cast<T*>(to), reinterpret_cast<const T*>(memory) + (fixed ? first : 0),
         fixed ? nullptr : positions, indices, stride, count);
  });
}

void TileMachine::gather_rows(const Step& step) {
  constexpr std::int64_t kRowsAhead = 2;
  const kernel::Operand& operand = launch_->program->operands[step.slot];
  const auto* picks = reinterpret_cast<const std::int64_t*>(registers_[step.in[0]].value.data);
  const bool is_one_pick = registers_[step.in[0]].value.is_splat();
  auto* starts = reinterpret_cast<std::int64_t*>(spare_[0]);
  index(step, false, rows_, starts);
  const auto row_at = [&](std::int64_t row) {
    return static_cast<const std::byte*>(operand.memory) +
           (starts[row] + picks[is_one_pick ? 0 : row] * operand.gather_stride) * step.itemsize;
  };
  const auto along = box(step.slot, true, false).subspan(launch_->row_axes.size());
  const bool is_one_run = along.size() == 1 && along[0].from == 1;
  const std::int64_t bytes = length_ * step.itemsize;
  std::byte* to = place_of(step);
  for (std::int64_t row = 0; row < rows_; ++row) {
    if (row + kRowsAhead < rows_) __builtin_prefetch(row_at(row + kRowsAhead));
    if (is_one_run) {
      std::memcpy(to + row * bytes, row_at(row), bytes);
    } else {
      step.copy(to + row * bytes, row_at(row), along);
    }
  }
  registers_[step.out].value = {to, kBlock};
}

void TileMachine::map(const Step& step, std::int64_t count) {
  run_map(step, registers_.data(), count,
          [&] { return count % kBlock == 0 ? place_of(step) : nullptr; });
}

void TileMachine::expand(const Step& step) {
  const Source& rows = registers_[step.in[0]].value;
  const std::int64_t length = launch_->tiling.length;
  Register& out = registers_[step.out];
  if (rows.is_splat() || rows_ == 1) {
    set_splat(step, rows.data);
  } else {
    step.copy(out.home, rows.data,
              launch_->tiling.vertical
                  ? std::array{CopyAxis{length, rows_, 0}, CopyAxis{rows_, 1, 1}}
                  : std::array{CopyAxis{rows_, length, 1}, CopyAxis{length, 1, 0}});
    out.value = {out.home, kBlock};
  }
}

void TileMachine::reduce(const Step& step, std::int64_t count) {
  const kernel::Program& program = *launch_->program;
  std::int64_t start = 0;
  for (int axis = program.outer_rank; axis < program.rank(); ++axis) {
    start = start * program.extents[axis] + position_[axis];
  }
  const std::byte* first = whole_tile(step, 0, count);
  const std::byte* second = step.arity > 1 ? whole_tile(step, 1, count) : nullptr;
  accumulators_[step.slot].add({first, second, rows_, length_, start, launch_->tiling.vertical,
                                launch_->tiling.is_narrow()});
}

void TileMachine::loop(const FusedLoop& loop, bool by_element, std::int64_t count) {
  std::int64_t length = count;
  if (!launch_->addressing.is_flat && (by_element || launch_->code->passes.empty()))
    length = !by_element ? extents_.back() : launch_->tiling.vertical ? rows_ : length_;
  jit::Cursor* cursor = cursors_.data();
  bool fresh = false;
  for (const auto& [kind, index, size] : loop.bindings) {
    if (kind == Binding::Kind::operand || kind == Binding::Kind::ahead) {
      const Access& access = launch_->accesses[index];
      const std::int64_t skipped = kind == Binding::Kind::ahead ? distance_ahead(index, size) : 0;
      *cursor++ = {access.origin + offset_of(index) * size + skipped, access.run_stride};
    } else if (kind == Binding::Kind::partial) {
      fresh = accumulators_[index].is_fresh();
      *cursor++ = {accumulators_[index].open().first, size};
    } else {
      *cursor++ = bind_register(registers_[index], {kind, index, size}, length,
                                kind == Binding::Kind::row_values ? rows_ : count);
    }
  }
  loop.function(cursors_.data(), length == count ? 1 : count / length, length, fresh,
                launch_->tiling.length);
  for (const Binding& binding : loop.bindings) {
    if (binding.kind == Binding::Kind::partial)
      accumulators_[binding.index].count_pieces(joined_, rows_);
  }
}

/// The two stores of a complex value are one after the other.
void TileMachine::store_pairs(const Step& step, std::int64_t count) {
  const Access& access = launch_->accesses[step.slot];
  const Source& parts = registers_[step.in[0]].value;
  if (access.pattern == Pattern::real_parts) {
    real_parts_ = parts;
    return;
  }
  std::byte* to = access.origin + (offset_of(step.slot) - 1) * step.itemsize;
  const bool is_direct = !access.streams && count % kBlock == 0;
  access.interleave(is_direct ? to : pairs_, real_parts_, parts, parts, ceil_div(count, kBlock));
  if (access.streams) {
    writers_[step.slot].write(to, pairs_, 2 * count * step.itemsize, prefetcher_);
  } else if (!is_direct) {
    std::memcpy(to, pairs_, 2 * count * step.itemsize);
  }
}

void TileMachine::store(const Step& step, bool by_element, std::int64_t count) {
  const Access& access = launch_->accesses[step.slot];
  if (access.pattern >= Pattern::real_parts) {
    store_pairs(step, count);
    return;
  }
  std::byte* to = access.origin + offset_of(step.slot) * step.itemsize;
  const std::byte* from = whole_tile(step, 0, count);
  if (from == to) return;
  if (access.streams && access.pattern != Pattern::contiguous) {
    for_runs(box(step.slot, by_element, true), [&](Move start, std::int64_t length) {
      writers_[step.slot].write(to + start.to * step.itemsize, from + start.from * step.itemsize,
                                length * step.itemsize, prefetcher_);
    });
  } else if (access.streams) {
    writers_[step.slot].write(to, from, count * step.itemsize, prefetcher_);
  } else if (access.pattern == Pattern::contiguous) {
    std::memcpy(to, from, count * step.itemsize);
    // A reduction stores too seldom for the processor to see a stream, and would wait for each
    // line.
    if (!by_element && !launch_->code->passes.empty())
      prefetch_for_writing(to + count * step.itemsize, count * step.itemsize);
  } else {
    step.copy(to, from, box(step.slot, by_element, true));
  }
}

}  // namespace plait::cpu

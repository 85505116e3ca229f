#include "backend/cpu/products/formula.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "backend/cpu/offsets.h"
#include "backend/cpu/scratch.h"

namespace plait::cpu {
namespace {

using Kind = Step::Kind;

/// Elements of a tile. More spread the cost of each step; fewer keep the values in L1.
constexpr std::int64_t kTile = 1024;

/// A row this long is a tile by itself, and so is read and written where it lies.
constexpr std::int64_t kLongRow = 384;

/// A tile that will be transposed has rows enough for whole vectors.
constexpr std::int64_t kTransposedRows = 16;

/// It keeps registers out of each other's cache sets.
constexpr std::int64_t kRegisterPadding = 3 * kLine;

}  // namespace

/// The registers of one call.
class Formula::Machine {
 public:
  Machine(const Formula& formula, const TileCode& code, Dense own)
      : formula_(formula), code_(code), own_(own) {
    const std::int64_t pitch = kTile * code.widest + kRegisterPadding;
    const std::int64_t header = round_up(code.registers * sizeof(Register), kLine);
    thread_local Scratch scratch;
    std::byte* memory = scratch.reserve(header + code.registers * pitch);
    registers_ = reinterpret_cast<Register*>(memory);
    for (int i = 0; i < code.registers; ++i) registers_[i] = {.home = memory + header + i * pitch};
  }

  /// `own` is where the tile begins in the dense block.
  void run(const Section& section, const Block& tile, std::int64_t own) {
    tile_ = tile;
    count_ = tile.rows.count * tile.columns.count;
    own_offset_ = own;
    for (const Step& step : section.steps) {
      switch (step.kind) {
        case Kind::scalar: set_splat(step, &formula_.scalars_[step.slot]); break;
        case Kind::index: index(step); break;
        case Kind::load: load(step); break;
        case Kind::map: map(step); break;
        case Kind::loop: loop(code_.loops[step.slot]); break;
        default: store(step);
      }
    }
  }

 private:
  struct Register {
    Source value;
    std::byte* home = nullptr;
    Block held;  // What a load has copied to `home`.
  };

  /// Where an operand's tile lies, if maps can work on it there.
  std::byte* in_place(int operand, int size) const {
    if (count_ % kBlock != 0) return nullptr;
    if (operand > 0) {
      const Matrices& matrices = formula_.operands_[operand];
      return matrices.is_contiguous(tile_) ? matrices.address(tile_) : nullptr;
    }
    const bool is_contiguous =
        own_.column_step == 1 && (tile_.rows.count == 1 || own_.row_step == tile_.columns.count);
    return is_contiguous ? own_.data + own_offset_ * size : nullptr;
  }

  void set_splat(const Step& step, const void* value) {
    Register& out = registers_[step.out];
    find_copy_box(step.itemsize)(out.home, static_cast<const std::byte*>(value),
                                 std::array{CopyAxis{kBlock, 1, 0}});
    out.value = {out.home, 0};
    out.held = {};
  }

  /// Whether the register has this tile of an operand that is the same in every row.
  bool holds(Register& out, const Matrices& operand) const {
    const Strides& down = operand.positions().rows.strides;
    if (down.size() > 1 || (down.size() == 1 && down[0] != 0) || operand.has_bounds()) return false;
    const Block held = std::exchange(out.held, tile_);
    return held.columns == tile_.columns && held.rows.count >= tile_.rows.count;
  }

  void index(const Step& step) {
    const Matrices& operand = formula_.operands_[step.slot];
    const Positions& positions = operand.positions();
    if (operand.is_uniform(tile_)) {
      const std::int64_t value = positions.at(tile_);
      set_splat(step, &value);
      return;
    }
    Register& out = registers_[step.out];
    out.value = {out.home, kBlock};
    if (holds(out, operand)) return;
    const std::span first(reinterpret_cast<std::int64_t*>(out.home), tile_.columns.count);
    fill_offsets(first, positions.columns, tile_.columns.first);
    const std::int64_t entry = position_of(positions.stack, tile_.entry);
    for (std::int64_t row = tile_.rows.count - 1; row >= 0; --row) {
      const std::int64_t start = entry + position_of(positions.rows, tile_.rows.first + row);
      std::ranges::transform(first, first.data() + row * first.size(),
                             [&](std::int64_t position) { return start + position; });
    }
  }

  void load(const Step& step) {
    Register& out = registers_[step.out];
    const Matrices& operand = formula_.operands_[step.slot];
    if (const std::byte* place = in_place(step.slot, step.itemsize)) {
      out.value = {place, kBlock};
      return;
    }
    out.value = {out.home, kBlock};
    if (step.slot == 0) {
      step.copy(out.home, own_.data + own_offset_ * step.itemsize,
                std::array{CopyAxis{tile_.rows.count, tile_.columns.count, own_.row_step},
                           CopyAxis{tile_.columns.count, 1, own_.column_step}});
    } else if (operand.is_uniform(tile_)) {
      set_splat(step, operand.address(tile_));
    } else if (!holds(out, operand)) {
      operand.read(tile_, {out.home, tile_.columns.count});
    }
  }

  void map(const Step& step) {
    run_map(step, registers_, count_, [&] { return in_place(step.stored_to, step.itemsize); });
  }

  void loop(const FusedLoop& loop) {
    thread_local std::vector<jit::Cursor> cursors;
    cursors.clear();
    for (const Binding& binding : loop.bindings) {
      const auto& [kind, index, size] = binding;
      if (kind != Binding::Kind::operand) {
        cursors.push_back(bind_register(registers_[index], binding, tile_.columns.count, count_));
      } else if (index == 0) {
        cursors.push_back({own_.data + own_offset_ * size, own_.row_step * size});
      } else {
        const Dense place = formula_.operands_[index].in_place(tile_);
        cursors.push_back({place.data, place.row_step * size});
      }
    }
    loop.function(cursors.data(), tile_.rows.count, tile_.columns.count, false, 0);
  }

  void store(const Step& step) {
    const Source& source = registers_[step.in[0]].value;
    if (source.data == in_place(step.slot, step.itemsize)) return;
    const std::int64_t unit = source.is_splat() ? 0 : 1;
    const Dense from{const_cast<std::byte*>(source.data), unit * tile_.columns.count, unit};
    if (step.slot > 0) {
      formula_.operands_[step.slot].write(tile_, from);
      return;
    }
    step.copy(own_.data + own_offset_ * step.itemsize, from.data,
              std::array{CopyAxis{tile_.rows.count, own_.row_step, from.row_step},
                         CopyAxis{tile_.columns.count, own_.column_step, unit}});
  }

  const Formula& formula_;
  const TileCode& code_;
  Dense own_;
  Register* registers_;
  Block tile_;
  std::int64_t count_ = 0;
  std::int64_t own_offset_ = 0;
};

Formula::Formula(kernel::Program program, std::vector<Matrices> operands, std::int64_t elements,
                 CodeCache& cache)
    : operands_(std::move(operands)) {
  // To the compiler it is a loop along which every operand varies.
  program.extents = {kTile};
  program.outer_rank = 1;
  for (kernel::Operand& operand : program.operands) operand.strides = {1};
  CodeCache::Entry& entry = cache.find(program, true, false);
  interpreted_ = entry.interpreted();
  if (entry.is_warm()) {
    Addressing ways = addressing(program);
    assembled_[0] = cache.assembled(entry, program, ways);
    ways.operands[0] = {};
    assembled_[1] = cache.assembled(entry, program, ways);
  }
  if (!assembled_[0] || !assembled_[1]) entry.add_work(static_cast<double>(elements) * cost());
  scalars_ = std::move(program.scalars);
}

Addressing Formula::addressing(const kernel::Program& program) const {
  // An epilogue's results may take the place of its other operands.
  Addressing ways{.operands = {{.direct = true, .along = true, .across = true}},
                  .is_in_place = true};
  for (std::size_t i = 1; i < operands_.size(); ++i) {
    Reach& reach = ways.operands.emplace_back();
    if (program.operands[i].memory == nullptr || !operands_[i].is_strided()) continue;
    const Dense place = operands_[i].in_place({});
    const bool is_stored = std::ranges::count(program.stores, i, &kernel::Store::operand) > 0;
    if (place.column_step == 1 || (place.column_step == 0 && !is_stored))
      reach = {.direct = true, .along = place.column_step == 1, .across = place.row_step != 0};
  }
  return ways;
}

const TileCode& Formula::code_for(const Block& block, Dense own) const {
  const CodeCache::Code& assembled = assembled_[own.column_step == 1 ? 0 : 1];
  return assembled && block.columns.count >= kLeastLoopRun ? *assembled : *interpreted_;
}

void Formula::run(const Block& block, Dense own) const {
  const TileCode& code = code_for(block, own);
  Machine machine(*this, code, own);
  machine.run(code.uniform, {}, 0);
  if (!code.holds_tiles && block.rows.count > 0) {
    machine.run(code.row_sections[0], block, 0);
    return;
  }

  const std::int64_t widest = own.column_step == 1 ? kTile : kTile / kTransposedRows;
  const std::int64_t columns = block.columns.count;
  const std::int64_t width =
      std::min(columns, round_up(ceil_div(columns, ceil_div(columns, widest)), kBlock));
  std::int64_t height = width >= kLongRow ? 1 : kTile / width;
  // Tiles of whole blocks need no copy.
  if (const std::int64_t unit = kBlock / std::gcd(width, kBlock); height > unit)
    height -= height % unit;

  for (std::int64_t column = 0; column < columns; column += width) {
    for (std::int64_t row = 0; row < block.rows.count; row += height) {
      machine.run(code.row_sections[0],
                  {block.entry, block.rows.part(row, height), block.columns.part(column, width)},
                  row * own.row_step + column * own.column_step);
    }
  }
}

void Formula::list_lines(const Block& block, Lines& lines) const {
  for (const Matrices& operand : operands_) operand.list_lines(block, lines);
}

}  // namespace plait::cpu

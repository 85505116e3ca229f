#include "backend/cpu/permutation.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "backend/cpu/offsets.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/permuting.h"
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/thread_pool.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

/// A tile and the next stay in L2. Its rows and columns are long enough for bursts of memory.
constexpr std::int64_t kTileBytes = 64 * kKiB;
constexpr std::int64_t kRowBytes = 512;
constexpr std::int64_t kRowBytesOfRuns = 2 * kKiB;

/// Axes join the rows and the columns until they are this long. Each row ends in lines that are
/// not whole, which must be read first.
constexpr std::int64_t kLongRow = 4 * kKiB;
constexpr std::int64_t kLongColumn = 4 * kKiB;

/// A row grows first until it is this many times as long as a column: short writes cost more than
/// short reads.
constexpr std::int64_t kRowPreference = 4;

/// More shares than threads even out the threads' speeds; fewer lose less at the start of each.
constexpr std::int64_t kSharesPerThread = 16;

/// A stack of matrices of cells, with strides in bytes. Moving down a column is contiguous in the
/// source, and along a row in the destination.
struct Matrices {
  std::int64_t cell = 0;
  Layout rows;     // In the destination.
  Layout columns;  // In the source.
  Layout stack_to;
  Layout stack_from;
};

Matrices as_matrices(const Shape& extents, const Strides& to, const Strides& from, int size) {
  Shape left;
  for (int axis = 0; axis < extents.size(); ++axis) left.push_back(axis);
  const auto find = [&](const Strides& strides, std::int64_t bytes) {
    const auto* found =
        std::ranges::find(left, bytes, [&](auto axis) { return strides[axis] * size; });
    return found == left.end() ? -1 : static_cast<int>(found - left.begin());
  };
  Matrices result{.cell = size};
  if (const int shared = find(to, size); shared >= 0 && shared == find(from, size)) {
    result.cell *= extents[left[shared]];
    left.erase(shared);
  }
  std::int64_t row = result.cell;
  std::int64_t column = result.cell;
  const auto grow = [&](std::int64_t& bytes, int index, Layout& layout, const Strides& strides) {
    const auto axis = static_cast<int>(left[index]);
    layout.shape.insert(0, extents[axis]);
    layout.strides.insert(0, strides[axis] * size);
    bytes *= extents[axis];
    left.erase(index);
  };
  while (true) {
    const int along = row < kLongRow || result.columns.rank() == 0 ? find(to, row) : -1;
    const int down = column < kLongColumn ? find(from, column) : -1;
    if (along >= 0 && (down < 0 || row <= kRowPreference * column) &&
        (along != down || column >= kLine)) {
      grow(row, along, result.columns, from);
    } else if (down >= 0) {
      grow(column, down, result.rows, to);
    } else {
      break;
    }
  }
  std::ranges::sort(left, std::greater(), [&](auto axis) { return std::abs(from[axis]); });
  for (const int axis : left) {
    result.stack_to.append(extents[axis], to[axis] * size);
    result.stack_from.append(extents[axis], from[axis] * size);
  }
  return result;
}

class Permutation {
 public:
  Permutation(std::byte* to, const std::byte* from, Matrices matrices, Permute permute)
      : to_(to),
        from_(from),
        matrices_(std::move(matrices)),
        permute_(permute),
        rows_(element_count(matrices_.rows.shape)),
        columns_(element_count(matrices_.columns.shape)) {
    const std::int64_t cell = matrices_.cell;
    const std::int64_t in_line = ceil_div(kLine, cell);
    const auto even_part = [&](std::int64_t total, std::int64_t wanted) {
      const std::int64_t parts = std::max<std::int64_t>(total / std::max(wanted, in_line), 1);
      return std::min(total, round_up(ceil_div(total, parts), in_line));
    };
    width_ = even_part(columns_, std::max((cell >= kLine ? kRowBytesOfRuns : kRowBytes) / cell,
                                          kTileBytes / (rows_ * cell)));
    height_ = even_part(rows_, kTileBytes / (width_ * cell));
    const auto is_in_lines = [](std::int64_t bytes) { return bytes % kLine == 0; };
    const bool is_aligned = is_in_lines(reinterpret_cast<std::intptr_t>(to)) &&
                            is_in_lines(width_ * cell) &&
                            std::ranges::all_of(matrices_.rows.strides, is_in_lines) &&
                            std::ranges::all_of(matrices_.stack_to.strides, is_in_lines);
    overlap_ = is_aligned ? 0 : in_line;
  }

  void run(Interrupt interrupt) const {
    const std::int64_t tiles = element_count(matrices_.stack_to.shape) * ceil_div(rows_, height_) *
                               ceil_div(columns_, width_);
    const std::int64_t threads = std::min<std::int64_t>(thread_count(), tiles);
    const std::int64_t share = ceil_div(tiles, threads * kSharesPerThread);
    // Nothing is stored before every thread has its memory.
    const std::int64_t table = round_up(height_ + width_ + overlap_, kLine);
    const std::int64_t buffer =
        matrices_.cell < kLine ? (width_ + overlap_ + kLine) * kLine : 2 * kLine;
    const std::int64_t room = 2 * table * sizeof(std::int64_t) + buffer;
    thread_local Scratch scratch;
    std::byte* const memory = scratch.reserve(threads * room);
    std::atomic<std::int64_t> next = 0;
    parallel_for(threads, [&](std::int64_t thread) {
      std::byte* const own = memory + thread * room;
      auto* const tables = reinterpret_cast<std::int64_t*>(own + buffer);
      for (std::int64_t first = 0; (first = next.fetch_add(share)) < tiles; end_streaming()) {
        interrupt.check();
        const std::int64_t last = std::min(first + share, tiles);
        PermutedTile tile = tile_at(first, tables + first % 2 * table);
        for (std::int64_t i = first + 1; i <= last; ++i) {
          const PermutedTile later = i < last ? tile_at(i, tables + i % 2 * table) : PermutedTile{};
          permute_(std::exchange(tile, later), later, own);
        }
      }
    });
  }

 private:
  /// Tiles follow one another down the columns, which is the order of the source.
  PermutedTile tile_at(std::int64_t index, std::int64_t* table) const {
    const std::int64_t down = ceil_div(rows_, height_);
    const std::int64_t across = ceil_div(columns_, width_);
    const std::int64_t row = index % down * height_;
    const std::int64_t column = index / down % across * width_;
    const std::int64_t entry = index / down / across;
    const std::span rows(table, std::min(height_, rows_ - row));
    const std::span columns(table + height_, std::min(width_ + overlap_, columns_ - column));
    return {to_ + position_of(matrices_.stack_to, entry) + column * matrices_.cell,
            from_ + position_of(matrices_.stack_from, entry) + row * matrices_.cell,
            fill_offsets(rows, matrices_.rows, row),
            fill_offsets(columns, matrices_.columns, column),
            matrices_.cell,
            std::min(width_, columns_ - column),
            column == 0};
  }

  std::byte* to_;
  const std::byte* from_;
  Matrices matrices_;
  Permute permute_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t height_;
  std::int64_t width_;
  std::int64_t overlap_;
};

}  // namespace

bool try_permutation(const kernel::Program& program, std::int64_t least_bytes) {
  if (program.code.size() != 1 || program.code[0].op != kernel::Op::load ||
      program.stores.size() != 1 || program.rank() < 2) {
    return false;
  }
  const kernel::Operand& from = program.operands[program.code[0].slot()];
  const kernel::Operand& to = program.operands[program.stores[0].operand];
  const int size = itemsize(to.dtype);
  if (from.memory == to.memory || from.dtype != to.dtype ||
      distinct_bytes(program, from) < least_bytes) {
    return false;
  }
  Matrices matrices = as_matrices(program.extents, to.strides, from.strides, size);
  const Permute permute = find_permute(matrices.cell);
  const auto bytes = [&](const Layout& side) { return element_count(side.shape) * matrices.cell; };
  if (permute == nullptr || matrices.cell > kTileBytes || bytes(matrices.rows) < kLine / 2 ||
      bytes(matrices.columns) < kLine)
    return false;
  Permutation(static_cast<std::byte*>(to.memory) + to.offset * size,
              static_cast<const std::byte*>(from.memory) + from.offset * size, std::move(matrices),
              permute)
      .run(program.may_abandon ? Interrupt::current() : Interrupt());
  return true;
}

}  // namespace plait::cpu

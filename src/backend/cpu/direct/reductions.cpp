#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "backend/cpu/direct/loops.h"
#include "backend/cpu/direct/strides.h"

namespace plait::cpu {
namespace {

using kernel::Direct;
using kernel::HostArray;
using kernel::Op;

/// Rows up to this length are cheaper to transpose than to reduce one by one.
constexpr std::int64_t kShortRow = 16;

/// What is reduced: `rows.extent` rows of `length.extent` elements.
struct Terms {
  const std::byte* first;
  Nest<1>::Axis rows;
  Nest<1>::Axis length;
};

/// They are copied to `stage` unless two strides describe them.
Terms terms_of(const HostArray& input, AxisSet axes, std::byte* stage) {
  const Layout& layout = *input.layout;
  std::array<Nest<1>, 2> nests;  // The axes that are kept, and those that are reduced.
  for (int axis = 0; axis < layout.rank(); ++axis)
    nests[axes.contains(axis) ? 1 : 0].add({layout.shape[axis], {layout.strides[axis]}});
  const auto& [kept, reduced] = nests;
  if (kept.rank <= 1 && reduced.rank == 1)
    return {input.first(), kept.rank == 0 ? Nest<1>::Axis{1, {0}} : kept.axes[0], reduced.axes[0]};

  std::array<CopyAxis, Direct::kMaxRank + 1> box;
  int rank = 0;
  std::int64_t run = kept.size * reduced.size;
  for (const Nest<1>& nest : nests) {
    for (const auto& [extent, strides] : std::span(nest.axes).first(nest.rank))
      box[rank++] = {extent, run /= extent, strides[0]};
  }
  copy_box(input.dtype, stage, input.first(), box, rank);
  return {stage, {kept.size, {reduced.size}}, {reduced.size, {1}}};
}

}  // namespace

void DirectLoops::reduce(Op op, std::byte* out, const HostArray& input, AxisSet axes) {
  const auto [first, rows, length] = terms_of(input, axes, stage(0));
  const std::int64_t size = itemsize(input.dtype);
  const std::int64_t row_stride = rows.strides[0];
  const std::int64_t step = length.strides[0];
  const bool is_vertical =
      rows.extent > 1 && (std::abs(row_stride) < std::abs(step) || length.extent <= kShortRow);
  const auto [outer, inner] = is_vertical ? std::pair(length, rows) : std::pair(rows, length);
  const std::int64_t tile = kTileBytes / size;
  const std::int64_t across = std::min(inner.extent, tile);
  const std::int64_t down = outer.extent == 1 ? 1 : tile / across;
  const auto [most_rows, most_length] =
      is_vertical ? std::pair(across, down) : std::pair(down, across);
  const bool is_contiguous =
      inner.strides[0] == 1 && (outer.extent == 1 || outer.strides[0] == inner.extent);

  const Reducer reducer = find_reducer(op, input.dtype);
  const Partial partial{stage(2), stage(3)};
  const std::int64_t out_size = finds_position(op) ? sizeof(std::int64_t) : size;
  for (std::int64_t top = 0; top < rows.extent; top += most_rows) {
    Piece piece{.rows = std::min(most_rows, rows.extent - top), .vertical = is_vertical};
    for (; piece.start < length.extent; piece.start += most_length) {
      piece.length = std::min(most_length, length.extent - piece.start);
      const std::int64_t offset = top * row_stride + piece.start * step;
      const std::int64_t count = piece.rows * piece.length;
      piece.first = first + offset * size;
      // A reducer may read a block past the end of its piece.
      if (!is_contiguous || offset + count + kBlock > rows.extent * length.extent) {
        const std::array box{CopyAxis{piece.rows, is_vertical ? 1 : piece.length, row_stride},
                             CopyAxis{piece.length, is_vertical ? piece.rows : 1, step}};
        if (is_contiguous) {
          std::memcpy(stage(1), piece.first, count * size);
        } else {
          find_copy_box(static_cast<int>(size))(stage(1), piece.first, box);
        }
        piece.first = stage(1);
      }
      reducer.fold(partial, piece, piece.start == 0);
    }
    std::memcpy(out + top * out_size, finds_position(op) ? partial.second : partial.first,
                piece.rows * out_size);
  }
}

}  // namespace plait::cpu

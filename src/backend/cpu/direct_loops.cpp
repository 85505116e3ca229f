#include "backend/cpu/direct_loops.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "backend/cpu/simd/small_products.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::cpu {
namespace {

using kernel::Direct;
using kernel::HostArray;
using kernel::HostRows;
using kernel::Op;

/// Bytes of one array in a tile. Larger ones spread the cost of each step; smaller ones stay in L1,
/// and make sums more accurate.
constexpr std::int64_t kTileBytes = 4 * kKiB;
constexpr std::int64_t kTile = kTileBytes / sizeof(double);

/// From this length on a row is a tile of its own, and is read where it lies.
constexpr std::int64_t kLongRow = 96;

/// Rows up to this length are cheaper to transpose than to reduce one by one.
constexpr std::int64_t kShortRow = 16;

/// The axes of a loop over `N` arrays, as few as can be.
template <std::size_t N>
struct Nest {
  struct Axis {
    std::int64_t extent;
    std::array<std::int64_t, N> strides;
  };

  /// Adds an inner axis.
  void add(const Axis& axis) {
    if (axis.extent == 1) return;
    bool continues = rank > 0;
    for (std::size_t i = 0; continues && i < N; ++i)
      continues = axes[rank - 1].strides[i] == axis.strides[i] * axis.extent;
    if (continues) {
      axes[rank - 1] = {axes[rank - 1].extent * axis.extent, axis.strides};
    } else {
      axes[rank++] = axis;
    }
    size *= axis.extent;
  }

  std::array<Axis, Direct::kMaxRank> axes;
  int rank = 0;
  std::int64_t size = 1;
};

/// Repeats an element of `size` bytes to fill a word, and the word to fill a block.
Source splat(std::byte* stage, const std::byte* element, int size) {
  const auto word_of = [&]<class T>(T bits) {
    std::memcpy(&bits, element, sizeof bits);
    return ~std::uint64_t{0} / static_cast<T>(~T{0}) * bits;
  };
  const std::uint64_t word = size == 8   ? word_of(std::uint64_t{})
                             : size == 4 ? word_of(std::uint32_t{})
                             : size == 2 ? word_of(std::uint16_t{})
                                         : word_of(std::uint8_t{});
  std::fill_n(reinterpret_cast<std::uint64_t*>(stage), kBlock, word);
  return {stage, 0};
}

/// The bytes of an element of the result, and then of each input.
using Sizes = std::array<int, 4>;

/// For `count` elements, or for a whole block if they are fewer. The last block overlaps the one
/// before it, so that nothing past the end is touched.
template <std::size_t arity>
void map_run(Map map, std::byte* out, std::array<Source, 3>& sources, const Sizes& sizes,
             std::int64_t count) {
  map(out, sources[0], sources[1], sources[2], std::max<std::int64_t>(count / kBlock, 1));
  if (count < kBlock || count % kBlock == 0) return;
  const std::int64_t last = count - kBlock;
  for (std::size_t i = 0; i < arity; ++i)
    sources[i].data += sources[i].is_splat() ? 0 : last * sizes[i + 1];
  map(out + last * sizes[0], sources[0], sources[1], sources[2], 1);
}

/// An array's part in the tiles of a map, which are slabs along the loop's first axis.
class Stream {
 public:
  template <std::size_t N>
  void open(const HostArray& array, const Nest<N>& nest, std::size_t index, bool is_one_row,
            std::byte* stage) {
    first_ = array.first();
    stage_ = stage;
    size_ = itemsize(array.dtype);
    rank_ = nest.rank;
    is_splat_ = is_contiguous_ = true;
    std::int64_t run = 1;
    for (int axis = rank_ - 1; axis >= 0; --axis) {
      const std::int64_t stride = nest.axes[axis].strides[index];
      axes_[axis] = {nest.axes[axis].extent, run, stride};
      if (axis == 0 && is_one_row) break;
      is_splat_ = is_splat_ && stride == 0;
      is_contiguous_ = is_contiguous_ && stride == run;
      run *= nest.axes[axis].extent;
    }
  }

  bool needs_stage() const { return !is_splat_ && !is_contiguous_; }

  /// Of `rows` from `top` on, which have `count` elements.
  Source load(std::int64_t top, std::int64_t rows, std::int64_t count) {
    const std::byte* from = start(top);
    if (is_contiguous_ && count >= kBlock) return {from, kBlock};
    const bool is_staged = top > 0 && axes_[0].from == 0;
    if (is_staged) return {stage_, is_splat_ ? 0 : kBlock};
    if (is_splat_) {
      return splat(stage_, from, size_);
    }
    if (is_contiguous_) {
      std::memcpy(stage_, from, count * size_);
    } else {
      axes_[0].extent = rows;
      find_copy_box(size_)(stage_, from, std::span(axes_).first(rank_));
    }
    return {stage_, kBlock};
  }

  /// Where a tile's results go first.
  std::byte* place(std::int64_t top, std::int64_t count, bool is_read) const {
    return is_contiguous_ && count >= kBlock && !is_read ? start(top) : stage_;
  }

  void store(const std::byte* results, std::int64_t top, std::int64_t rows, std::int64_t count) {
    if (results != stage_) return;
    if (is_contiguous_) {
      std::memcpy(start(top), stage_, count * size_);
      return;
    }
    std::array<CopyAxis, Direct::kMaxRank> back;
    for (int axis = 0; axis < rank_; ++axis)
      back[axis] = {axis == 0 ? rows : axes_[axis].extent, axes_[axis].from, axes_[axis].to};
    find_copy_box(size_)(start(top), stage_, std::span(back).first(rank_));
  }

 private:
  std::byte* start(std::int64_t top) const { return first_ + top * axes_[0].from * size_; }

  std::byte* first_;
  std::byte* stage_;
  int size_;
  int rank_;
  bool is_splat_;
  bool is_contiguous_;
  std::array<CopyAxis, Direct::kMaxRank> axes_;  // From the array to its stage.
};

Map map_for(Op op, DType from, DType to) {
  if (op == Op::cast) return find_cast(from, to);
  const Map map = find_arithmetic(op, from);
  return map != nullptr ? map : find_maths(op, from);
}

/// `stages` has one for `out`, and then one for each input.
template <std::size_t arity>
void map_tiles(Map map, const HostArray& out, std::span<const HostArray> inputs, const Sizes& sizes,
               const std::array<std::byte*, 4>& stages) {
  const Shape& shape = out.layout->shape;
  Nest<arity + 1> nest;
  for (int axis = 0; axis < shape.size(); ++axis) {
    typename Nest<arity + 1>::Axis own{shape[axis], {out.layout->strides[axis]}};
    for (std::size_t i = 0; i < arity; ++i)
      own.strides[i + 1] = inputs[i].stride(axis, shape.size());
    nest.add(own);
  }
  if (nest.rank == 0) {
    nest.axes[nest.rank++].extent = 1;
    nest.axes[0].strides.fill(1);
  }
  const std::int64_t height = nest.axes[0].extent;
  const std::int64_t width = nest.rank == 1 ? 1 : nest.size / height;
  const bool is_one_row = width >= kLongRow;

  std::array<Stream, arity + 1> streams;
  streams[0].open(out, nest, 0, is_one_row, stages[0]);
  bool is_read = false;
  bool has_stages = streams[0].needs_stage();
  for (std::size_t i = 0; i < arity; ++i) {
    streams[i + 1].open(inputs[i], nest, i + 1, is_one_row, stages[i + 1]);
    is_read = is_read || inputs[i].first() == out.first();
    has_stages = has_stages || streams[i + 1].needs_stage();
  }
  const bool is_one_tile = nest.size <= kTile || !(is_read || has_stages);
  const std::int64_t step = is_one_row ? 1 : is_one_tile ? height : kTile / width;

  for (std::int64_t top = 0; top < height; top += step) {
    const std::int64_t rows = std::min(step, height - top);
    const std::int64_t count = rows * width;
    std::array<Source, 3> sources;
    for (std::size_t i = 0; i < arity; ++i) sources[i] = streams[i + 1].load(top, rows, count);
    std::byte* const results = streams[0].place(top, count, is_read);
    map_run<arity>(map, results, sources, sizes, count);
    streams[0].store(results, top, rows, count);
  }
}

/// How many elements it has if they follow one another in row-major order, and otherwise zero.
std::int64_t run_length(const Layout& layout) {
  const std::int64_t* extents = layout.shape.begin();
  const std::int64_t* strides = layout.strides.begin();
  std::int64_t run = 1;
  for (int axis = layout.rank() - 1; axis >= 0; run *= extents[axis--]) {
    if (strides[axis] != run && extents[axis] > 1) return 0;
  }
  return run;
}

/// Most maps are of whole arrays and numbers, and need no tiles.
template <std::size_t arity>
void map_arrays(Map map, const HostArray& out, std::span<const HostArray> inputs,
                const std::array<std::byte*, 4>& stages) {
  Sizes sizes{itemsize(out.dtype)};
  for (std::size_t i = 0; i < arity; ++i) sizes[i + 1] = itemsize(inputs[i].dtype);
  const std::int64_t count = run_length(*out.layout);
  std::byte* const first = out.first();
  bool is_staged = count < kBlock;
  std::array<Source, 3> sources;
  for (std::size_t i = 0; i < arity; ++i) {
    const std::int64_t own = run_length(*inputs[i].layout);
    const std::byte* const from = inputs[i].first();
    if (count == 0 || (own != count && own != 1) || (from == first && count > kTile))
      return map_tiles<arity>(map, out, inputs, sizes, stages);
    is_staged = is_staged || from == first;
    if (own == 1) {
      sources[i] = splat(stages[i + 1], from, sizes[i + 1]);
    } else {
      if (count < kBlock) std::memcpy(stages[i + 1], from, count * sizes[i + 1]);
      sources[i] = {count < kBlock ? stages[i + 1] : from, kBlock};
    }
  }
  map_run<arity>(map, is_staged ? stages[0] : first, sources, sizes, count);
  if (is_staged) std::memcpy(first, stages[0], count * sizes[0]);
}

/// Copies a box of elements of any dtype. `axes` has room for one more than `rank`.
void copy_box(DType dtype, std::byte* to, const std::byte* from, std::span<CopyAxis> axes,
              int rank) {
  if (is_complex(dtype)) {
    for (CopyAxis& axis : axes.first(rank)) axis = {axis.extent, 2 * axis.to, 2 * axis.from};
    axes[rank++] = {2, 1, 1};
  }
  find_copy_box(itemsize(real_type(dtype)))(to, from, axes.first(rank));
}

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

/// Calls `move.operator()<T>()` with a type of so many bytes, if there is one.
template <class Move>
bool with_word(std::int64_t bytes, const Move& move) {
  switch (bytes) {
    case 1: return move.template operator()<std::uint8_t>(), true;
    case 2: return move.template operator()<std::uint16_t>(), true;
    case 4: return move.template operator()<std::uint32_t>(), true;
    case 8: return move.template operator()<std::uint64_t>(), true;
    default: return false;
  }
}

template <bool picks_target>
void move_rows(HostRows to, HostRows from, Direct::Positions positions, std::int64_t bytes) {
  const std::int64_t count = std::ssize(positions);
  const auto move = [=](auto length) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) {
      std::memcpy(to.first + (picks_target ? positions[i] : i) * to.pitch,
                  from.first + (picks_target ? i : positions[i]) * from.pitch, length);
    }
  };
  if (!with_word(bytes, [&]<class T>() { move(std::integral_constant<std::size_t, sizeof(T)>()); }))
    move(bytes);
}

}  // namespace

void DirectLoops::map(Op op, const HostArray& out, std::span<const HostArray> inputs) {
  const Map loop = map_for(op, inputs.back().dtype, out.dtype);
  const std::array stages{stage(0), stage(1), stage(2), stage(3)};
  switch (inputs.size()) {
    case 1: map_arrays<1>(loop, out, inputs, stages); break;
    case 2: map_arrays<2>(loop, out, inputs, stages); break;
    default: map_arrays<3>(loop, out, inputs, stages);
  }
}

void DirectLoops::copy(const HostArray& out, const HostArray& input) {
  if (out.first() == input.first()) return;
  const Layout& layout = *out.layout;
  if (const std::int64_t count = run_length(layout);
      count > 0 && count == run_length(*input.layout)) {
    std::memcpy(out.first(), input.first(), count * itemsize(out.dtype));
    return;
  }
  std::array<CopyAxis, kMaxRank + 1> axes;
  for (int axis = 0; axis < layout.rank(); ++axis)
    axes[axis] = {layout.shape[axis], layout.strides[axis], input.stride(axis, layout.rank())};
  copy_box(out.dtype, out.first(), input.first(), axes, layout.rank());
}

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

void DirectLoops::multiply(const kernel::SmallProduct& product) {
  const bool reuses_b = product.m > 1 && product.n > 1;
  if (!reuses_b || product.b.column_stride == 1 || !is_real_floating(product.dtype)) {
    multiply_small(product);
    return;
  }
  std::array box{CopyAxis{product.k, product.n, product.b.row_stride},
                 CopyAxis{product.n, 1, product.b.column_stride}};
  copy_box(product.dtype, stage(0), product.b.first, box, 2);
  kernel::SmallProduct packed = product;
  packed.b = {stage(0), product.n, 1};
  multiply_small(packed);
}

auto DirectLoops::resolve(const HostArray& indices, std::int64_t extent)
    -> std::optional<Positions> {
  const Layout& layout = *indices.layout;
  const std::int64_t count = element_count(layout.shape);
  auto* const positions = reinterpret_cast<std::int64_t*>(stage(4));
  const bool is_mask = indices.dtype == bool_;
  const std::byte* given = indices.first();
  if (run_length(layout) == 0 || (!is_mask && indices.dtype != int64)) {
    const Layout in_order = row_major(layout.shape);
    const HostArray staged{is_mask ? stage(0) : stage(4), is_mask ? bool_ : int64, &in_order};
    staged.dtype == indices.dtype ? copy(staged, indices) : map(Op::cast, staged, {&indices, 1});
    given = staged.memory;
  }
  if (is_mask) {
    std::size_t found = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      positions[found] = i;
      found += std::to_integer<std::size_t>(given[i]);
    }
    return Positions(positions, found);
  }

  const Positions named(reinterpret_cast<const std::int64_t*>(given), count);
  // The top bit is set by an index below zero or past the end.
  std::uint64_t outside = 0;
  for (const std::uint64_t index : named) outside |= index | (extent - 1 - index);
  if (static_cast<std::int64_t>(outside) >= 0) return named;
  if (is_unsigned_integer(indices.dtype)) return std::nullopt;
  for (std::int64_t i = 0; i < count; ++i) {
    if (named[i] < -extent || named[i] >= extent) return std::nullopt;
    positions[i] = named[i] + (named[i] < 0 ? extent : 0);
  }
  return Positions(positions, count);
}

void DirectLoops::take(HostRows to, HostRows from, Positions positions, std::int64_t bytes) {
  move_rows<false>(to, from, positions, bytes);
}

void DirectLoops::put(HostRows to, HostRows from, Positions positions, std::int64_t bytes) {
  move_rows<true>(to, from, positions, bytes);
}

}  // namespace plait::cpu

// Elementwise operations and copies.
#include <algorithm>
#include <cstring>
#include <limits>

#include "backend/cpu/direct/loops.h"
#include "backend/cpu/direct/strides.h"
#include "backend/cpu/simd/complex_loops.h"
#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "base/words.h"

namespace plait::cpu {
namespace {

using kernel::Direct;
using kernel::HostArray;
using kernel::Op;

/// The elements of a tile, in any dtype.
constexpr std::int64_t kTile = kTileBytes / sizeof(double);

/// From this length on a row is a tile of its own, and is read where it lies.
constexpr std::int64_t kLongRow = 96;

/// The least of a result that is worth another thread's share.
constexpr std::int64_t kShareBytes = 64 * kKiB;

/// Repeats an element of `size` bytes to fill a word, and the word to fill a block.
Source splat(std::byte* stage, const std::byte* element, int size) {
  const std::uint64_t word = with_word(size, [&]<class T>() {
    return ~std::uint64_t{0} / std::numeric_limits<T>::max() * load_word(element, sizeof(T));
  });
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
    if (is_splat_) return splat(stage_, from, size_);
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
  if (is_half(from)) return find_sign_change(op);
  const Map map = find_arithmetic(op, from);
  return map != nullptr ? map : find_maths(op, from);
}

/// The axes of a map, with the strides of `out` and then of each input. There is at least one.
template <std::size_t arity>
Nest<arity + 1> nest_of(const HostArray& out, std::span<const HostArray> inputs) {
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
  return nest;
}

/// `stages` has one for `out`, and then one for each input.
template <std::size_t arity>
void map_tiles(Map map, const HostArray& out, std::span<const HostArray> inputs, const Sizes& sizes,
               const std::array<std::byte*, 4>& stages) {
  const Nest<arity + 1> nest = nest_of<arity>(out, inputs);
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

/// Most maps are of whole arrays and numbers, and need no tiles.
template <std::size_t arity>
void map_arrays(Map map, const HostArray& out, std::span<const HostArray> inputs,
                const std::array<std::byte*, 4>& stages, bool may_overwrite = false) {
  Sizes sizes{itemsize(out.dtype)};
  for (std::size_t i = 0; i < arity; ++i) sizes[i + 1] = itemsize(inputs[i].dtype);
  const std::int64_t count = run_length(*out.layout);
  std::byte* const first = out.first();
  bool is_staged = count < kBlock;
  std::array<Source, 3> sources;
  for (std::size_t i = 0; i < arity; ++i) {
    const std::int64_t own = run_length(*inputs[i].layout);
    const std::byte* const from = inputs[i].first();
    if (count == 0 || (own != count && own != 1) ||
        (from == first && count > kTile && !may_overwrite))
      return map_tiles<arity>(map, out, inputs, sizes, stages);
    is_staged = is_staged || from == first;
    if (own == 1) {
      sources[i] = splat(stages[i + 1], from, sizes[i + 1]);
    } else {
      if (count < kBlock) std::memcpy(stages[i + 1], from, count * sizes[i + 1]);
      sources[i] = {count < kBlock ? stages[i + 1] : from, kBlock};
    }
  }
  if (is_staged && may_overwrite && count >= kBlock) {
    // The last block overlaps the one before it, and so is read before that is written.
    const std::int64_t last = (count - kBlock) * sizes[0];
    const auto at_last = [&](const Source& x) {
      return Source{x.data + (x.is_splat() ? 0 : last), x.step};
    };
    map(stages[0], at_last(sources[0]), at_last(sources[1]), {}, 1);
    map(first, sources[0], sources[1], {}, count / kBlock);
    std::memcpy(first + last, stages[0], std::size_t{kBlock} * sizes[0]);
    return;
  }
  map_run<arity>(map, is_staged ? stages[0] : first, sources, sizes, count);
  if (is_staged) std::memcpy(first, stages[0], count * sizes[0]);
}

/// `row` has the first elements, and the rest is filled in from the last of the axes.
void map_complex_rows(ComplexLoop loop, std::span<const Nest<3>::Axis> axes, std::int64_t size,
                      ComplexRow row) {
  const auto& [extent, strides] = axes.front();
  if (axes.size() == 1) {
    loop({extent, row.out, row.a, row.b, strides[0], strides[1], strides[2]});
    return;
  }
  for (std::int64_t i = 0; i < extent; ++i) {
    map_complex_rows(loop, axes.subspan(1), size,
                     {.out = row.out + i * strides[0] * size,
                      .a = row.a + i * strides[1] * size,
                      .b = row.b + i * strides[2] * size});
  }
}

void map_complex(ComplexLoop loop, const HostArray& out, std::span<const HostArray> inputs) {
  const Nest<3> nest = nest_of<2>(out, inputs);
  const std::int64_t size = itemsize(out.dtype);
  const ComplexRow first{.out = out.first(), .a = inputs[0].first(), .b = inputs[1].first()};
  if (nest.rank > 1 || nest.size <= Direct::kMaxElements) {
    map_complex_rows(loop, std::span(nest.axes).first(nest.rank), size, first);
    return;
  }
  const std::int64_t shares =
      std::min<std::int64_t>(thread_count(), ceil_div(nest.size * size, kShareBytes));
  const std::array steps = nest.axes[0].strides;
  parallel_for(shares, [&](std::int64_t share) {
    const std::int64_t start = nest.size * share / shares;
    loop({nest.size * (share + 1) / shares - start, first.out + start * steps[0] * size,
          first.a + start * steps[1] * size, first.b + start * steps[2] * size, steps[0], steps[1],
          steps[2]});
  });
}

}  // namespace

void DirectLoops::map(Op op, const HostArray& out, std::span<const HostArray> inputs) {
  if (is_complex(out.dtype)) {
    map_complex(find_complex_loop(op, out.dtype), out, inputs);
    return;
  }
  const Map loop = map_for(op, inputs.back().dtype, out.dtype);
  const std::array stages{stage(0), stage(1), stage(2), stage(3)};
  switch (inputs.size()) {
    case 1: map_arrays<1>(loop, out, inputs, stages); break;
    case 2: map_arrays<2>(loop, out, inputs, stages, works_in_place(op, out.dtype)); break;
    default: map_arrays<3>(loop, out, inputs, stages);
  }
}

void DirectLoops::copy(const HostArray& out, const HostArray& input) {
  if (out.first() == input.first()) return;  // It is `out` itself.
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

}  // namespace plait::cpu

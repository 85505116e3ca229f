// The vector loops that the CPU's kernels are built from. Each is compiled for several instruction
// sets, and these functions give the best that the processor has.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "kernel/op.h"
#include "plait/dtype.h"

namespace plait::cpu {

/// Loops work on whole blocks of this many elements, whatever the dtype and the vector width.
inline constexpr int kBlock = 32;

/// The bytes of a cache line.
inline constexpr std::int64_t kLine = 64;

/// An array of whole blocks, or one block that stands for all of them.
struct Source {
  const std::byte* data = nullptr;
  std::int64_t step = 0;  // Elements from one block to the next: kBlock, or 0.

  bool is_splat() const { return step == 0; }
};

/// An elementwise operation. `out` overlaps no argument, and unused arguments are ignored.
using Map = void (*)(std::byte* out, const Source& a, const Source& b, const Source& c,
                     std::int64_t blocks);

/// Whether this op's Map may also be given one of its arguments as `out`.
constexpr bool works_in_place(kernel::Op op, DType dtype) {
  return (op == kernel::Op::add || op == kernel::Op::subtract || op == kernel::Op::multiply) &&
         (dtype == float32 || dtype == float64);
}

/// `dtype` is the compute type of the op's last argument. Null if the op does not take it.
Map find_arithmetic(kernel::Op op, DType dtype);
Map find_maths(kernel::Op op, DType dtype);

/// A cast from a compute type. A 16-bit float result is rounded, and held as float32.
Map find_cast(DType from, DType to);

/// Between a 16-bit float in memory and the float32 that holds it.
Map find_widening(DType half);
Map find_narrowing(DType half);

/// `abs` or `negative` of 16-bit floats as they are in memory. Null for any other op.
Map find_sign_change(kernel::Op op);

/// `outer(inner(a, b), c)`, or `outer(c, inner(a, b))` if `reversed`, in one loop and with both
/// roundings. Null unless both are add, subtract or multiply on floats.
Map find_pair(kernel::Op inner, kernel::Op outer, bool reversed, DType dtype);

/// `where(comparison(a, b), yes, no)` in one loop. All four have elements of one size.
using Choice = void (*)(std::byte* out, const Source& a, const Source& b, const Source& yes,
                        const Source& no, std::int64_t blocks);

/// Null unless `op` compares, and `dtype` is float32 or float64.
Choice find_choice(kernel::Op op, DType dtype);

/// Gives two elements for each: that of `a`, and then that of `b`. They have 4 or 8 bytes.
Map find_interleaving(int itemsize);

/// The reverse, for any number of pairs.
using Unzip = void (*)(std::byte* a, std::byte* b, const std::byte* pairs, std::int64_t count);
Unzip find_unzipping(int itemsize);

/// A reduction's running result for some rows. Only pairs use `second`.
struct Partial {
  std::byte* first = nullptr;
  std::byte* second = nullptr;
};

/// A fold along a row keeps this many running results, and term `i` goes to number `i` modulo that.
/// At the end they are merged in halves, and after each halving they take as many more terms, if so
/// many are left. The order is thus the same at every vector width, interpreted or assembled.
constexpr int lanes_of_fold(int itemsize) { return itemsize == 8 ? kBlock / 2 : kBlock; }

/// A piece of some rows. A block past its end may be read.
struct Piece {
  const std::byte* first;
  const std::byte* second;
  std::int64_t rows;
  std::int64_t length;
  std::int64_t start;  // The position of the piece in its rows.
  bool vertical;       // Whether element (row, i) is at `i * rows + row` or at `row * length + i`.
  bool is_narrow;      // If vertical: whether all pieces have too few rows to fill the vectors.
};

/// With `fresh`, what `into` held before is ignored.
struct Reducer {
  void (*fold)(Partial into, const Piece& piece, bool fresh) = nullptr;
  void (*merge)(Partial into, Partial later, std::int64_t rows, bool fresh) = nullptr;
};

/// `dtype` is that of the argument. The position of an argmin or argmax is the `second` of a pair.
Reducer find_reducer(kernel::Op op, DType dtype);

/// Sums the products of a piece's `first` and `second`, each rounded. For float32 and float64.
Reducer find_sum_of_products(DType dtype);

/// One axis of a copy, with its strides in elements.
struct CopyAxis {
  std::int64_t extent;
  std::int64_t to;
  std::int64_t from;
};

/// Copies a box of elements of 1, 2, 4 or 8 bytes, transposing in registers where it must.
using CopyBox = void (*)(std::byte* to, const std::byte* from, std::span<const CopyAxis> axes);
CopyBox find_copy_box(int itemsize);

/// Two positions, in elements.
struct Move {
  std::int64_t to;
  std::int64_t from;
};

/// Copies whole lines to an aligned address, past the cache. Other threads see them only after
/// `end_streaming`.
using StreamLines = void (*)(std::byte* to, const std::byte* from, std::int64_t lines);
StreamLines find_stream_lines();
void end_streaming();

std::string instruction_set();

}  // namespace plait::cpu

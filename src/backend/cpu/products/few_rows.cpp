#include "backend/cpu/products/few_rows.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "backend/cpu/products/blocking.h"
#include "backend/cpu/products/operands.h"
#include "backend/cpu/products/partial_sums.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/row_loops.h"
#include "base/arithmetic.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;

/// With more rows, packing the matrix for a GEMM pays for itself.
constexpr std::int64_t kMaxRows = 16;

/// Padded windows must be copied for these loops, and a GEMM reads them where they lie.
constexpr std::int64_t kMaxRowsByWindows = 4;

/// A shorter run of neighbours leaves the loops too little to do for each that they begin.
constexpr std::int64_t kLeastRun = 2 * kRowStep;

/// Adding up the lanes of each dot product must take little beside making it, which needs this many
/// terms for each row.
constexpr std::int64_t kLeastTermsPerRow = 24;

/// Each thread has a copy of x. With more of it, or with fewer columns, threads must share each
/// sum.
constexpr std::int64_t kMaxX = 1 << 20;
constexpr std::int64_t kLeastColumns = 4;

/// Of x, for one block of dot products. It stays in L1, with the sums.
constexpr std::int64_t kXBytes = 16 * kKiB;

/// Up to this many rows of x are read from L2 faster than the weights come from memory, so a block
/// may be this deep, and the streams stay long.
constexpr std::int64_t kMaxUnblockedRows = 2;
constexpr std::int64_t kUnblockedDepth = 8192;

/// Where one block is the whole of each dot product, up to this many rows of x take this many of
/// weights at once. Each stream then goes on from one row into the next.
constexpr std::int64_t kMaxStreamingRows = 4;
constexpr std::int64_t kStreamedRows = 96;

/// The rows of weights that share a block of x: a multiple of any count of streams.
constexpr std::int64_t kDottedRows = 12;

/// Of the rows of sums to which multiples of the weights are added, which stay in L1 or L2.
constexpr std::int64_t kSumBytes = 32 * kKiB;

/// The terms that one such sum takes in turn. With more it would be less accurate.
constexpr std::int64_t kMaxPartTerms = 2048;

/// Weights that must be computed first are so in blocks of this many, which stay in L1.
constexpr std::int64_t kComputedWeights = 4608;

/// Of weights, in one task. Fewer even out the threads' speeds; more keep their streams long.
constexpr std::int64_t kTaskBytes = 256 * kKiB;
constexpr std::int64_t kMaxTaskColumns = 384;

/// How far ahead of a stream its lines are asked for.
constexpr std::int64_t kAheadBytes = 1024;

/// Cycles for each weight: to read it, and for each row that it is multiplied by.
constexpr double kReadCycles = 0.25;
constexpr double kRowCycles = 0.05;

/// The rows of weights that are added to the sums at once. More spare loads and stores of the sums;
/// fewer are fewer streams, and do not overflow the cache set that rows whole pages apart share.
std::int64_t axpy_height(const GemmSizes& sizes) {
  constexpr std::int64_t kPageOfFloats = 1024;
  if (sizes.m <= 2) return 4;
  return sizes.m <= 4 || sizes.n % kPageOfFloats == 0 ? 8 : 16;
}

/// That in which the loops take the weights.
DType weights_type(const Contraction& product) {
  const DType sums = sum_type(product.dtype);
  const DType stored =
      product.dtype == uint8 ? int8 : narrow_source(product, 1).value_or(product.dtype);
  const bool is_stored = !product.fused[1].has_formula() || stored != product.dtype;
  return is_stored && find_row_loops(sums, stored).dots != nullptr ? stored : sums;
}

/// `a` is x, and `b` the weights.
class FewRows {
 public:
  FewRows(const Contraction& product, bool runs_along_k, CodeCache& cache)
      : sizes_{product.batch.size(), product.m.size(), product.n.size(), product.k.size()},
        dtype_(sum_type(product.dtype)),
        size_(itemsize(dtype_)),
        x_(product, 0, {product.batch, product.m, product.k}, dtype_, cache),
        loops_(find_row_loops(dtype_, weights_type(product))),
        weights_(product, 1,
                 runs_along_k ? Groups{product.batch, product.n, product.k}
                              : Groups{product.batch, product.k, product.n},
                 weights_type(product), cache),
        c_(product, {product.batch, product.m, product.n}, dtype_, cache),
        threads_(threads_for(static_cast<double>(sizes_.batch * sizes_.n * sizes_.k) *
                             (kReadCycles + kRowCycles * static_cast<double>(sizes_.m)))) {
    const Matrices* plain = weights_.plain();
    if (plain != nullptr && plain->is_strided() && plain->in_place({}).column_step == 1)
      in_place_ = plain;
  }

  void run_dots() const {
    const std::int64_t row_bytes =
        in_place_ == nullptr ? sizes_.k * size_ : sizes_.k * itemsize(in_place_->dtype());
    const std::int64_t widest = std::min({ceil_div(kTaskBytes, row_bytes), kMaxTaskColumns,
                                          ceil_div(sizes_.batch * sizes_.n, threads_)});
    const std::int64_t width = even_part(sizes_.n, round_up(widest, kDottedRows), kDottedRows);
    const std::int64_t across = ceil_div(sizes_.n, width);
    share_tasks(threads_, sizes_.batch * across, [&](std::int64_t task) {
      interrupt_.check();
      dot_columns(task / across, Interval{0, sizes_.n}.part(task % across * width, width));
    });
  }

  /// Threads take different rows of weights, so that each reads long runs, unless there are other
  /// tasks enough.
  void run_axpys() const {
    const std::int64_t width = even_part(sizes_.n, kSumBytes / (sizes_.m * size_), kLeastRun);
    const std::int64_t across = std::max<std::int64_t>((sizes_.n + width - kLeastRun) / width, 1);
    const std::int64_t strips = sizes_.batch * across;
    const std::int64_t wanted = strips >= 4L * threads_ ? 1 : threads_ / std::gcd(strips, threads_);
    const std::int64_t depth = even_part(
        sizes_.k, std::min(kMaxPartTerms, round_up(ceil_div(sizes_.k, wanted), kLeastRun)),
        kLeastRun);
    const std::int64_t parts = ceil_div(sizes_.k, depth);
    std::optional<PartialSums> partial;
    if (parts > 1)
      partial.emplace(dtype_, parts, sizes_.batch, sizes_.m,
                      round_up(sizes_.n, kLeastRun) + kRowStep);
    share_tasks(threads_, strips * parts, [&](std::int64_t task) {
      interrupt_.check();
      const std::int64_t strip = task % across;
      const std::int64_t part = task / across % parts;
      // The last takes any columns that are too few by themselves.
      const Block block{
          task / across / parts,
          {0, sizes_.m},
          Interval{0, sizes_.n}.part(strip * width, strip + 1 < across ? width : sizes_.n)};
      const std::int64_t pitch = round_up(block.columns.count, kLeastRun) + kRowStep;
      const Dense sums = partial ? partial->at(part, block)
                                 : Dense{room().sums.reserve(sizes_.m * pitch * size_), pitch};
      add_multiples(block, Interval{0, sizes_.k}.part(part * depth, depth), sums);
      if (!partial) c_.write(block, sums);
    });
    if (partial) partial->finish(c_, sizes_.m, sizes_.n);
  }

 private:
  struct Room {
    Scratch x;
    Scratch weights;
    Scratch vectors;
    Scratch sums;
    std::uint64_t product = 0;  // The one of which `x` holds a block.
    Block held;
  };

  static Room& room() {
    thread_local Room own;
    return own;
  }

  static std::uint64_t next_serial() {
    static std::atomic<std::uint64_t> count = 0;
    return ++count;
  }

  /// Row by row, or else in the steps that dot products take.
  Dense read_x(std::int64_t entry, Interval terms, bool in_steps) const {
    Room& own = room();
    const Block block{entry, {0, sizes_.m}, terms};
    // Rows fall in different cache sets.
    const std::int64_t pitch = round_up(terms.count, 2 * kLeastRun) + kRowStep;
    const std::int64_t bytes = sizes_.m * pitch * size_;
    const Dense rows{own.x.reserve(2 * bytes), pitch};
    const Dense steps{rows.data + bytes, sizes_.m * kRowStep};
    if (own.product != serial_ || own.held != block) {
      own.product = 0;
      in_steps ? copy_to_steps(x_.view(block, rows.data), steps) : x_.read(block, rows);
      own.product = serial_;
      own.held = block;
    }
    return in_steps ? steps : rows;
  }

  void copy_to_steps(Dense rows, Dense steps) const {
    const CopyBox copy = find_copy_box(size_);
    const CopyAxis down{sizes_.m, kRowStep, rows.row_step};
    const CopyAxis within{kRowStep, 1, 1};
    const std::int64_t whole = sizes_.k / kRowStep;
    copy(steps.data, rows.data,
         std::array{down, CopyAxis{whole, steps.row_step, kRowStep}, within});
    const std::int64_t rest = sizes_.k % kRowStep;
    if (rest == 0) return;
    std::byte* const last = steps.data + whole * steps.row_step * size_;
    std::memset(last, 0, steps.row_step * size_);
    copy(last + (kRowStep - rest) * size_, rows.data + whole * kRowStep * size_,
         std::array{down, CopyAxis{rest, 1, 1}});
  }

  /// With all but x and the sums filled in.
  RowProduct over_weights(const Block& block) const {
    const Dense weights =
        in_place_ != nullptr
            ? in_place_->in_place(block)
            : weights_.view(block,
                            room().weights.reserve(block.rows.count * block.columns.count * size_));
    return {.x_rows = sizes_.m,
            .weights = weights.data,
            .pitch = weights.row_step,
            .rows = block.rows.count,
            .length = block.columns.count};
  }

  void dot_columns(std::int64_t entry, Interval columns) const {
    const Dense x = read_x(entry, {0, sizes_.k}, true);
    const Interval all{0, sizes_.k};
    std::int64_t deepest = kXBytes / (sizes_.m * size_);
    if (sizes_.m <= kMaxUnblockedRows) deepest = kUnblockedDepth;
    if (in_place_ == nullptr) deepest = std::min(deepest, kComputedWeights / kDottedRows);
    const std::int64_t depth = even_part(all.count, deepest, kLeastRun);
    const bool is_one_block =
        in_place_ != nullptr && all.count <= depth && sizes_.m <= kMaxStreamingRows;
    const std::int64_t height = is_one_block ? std::min(columns.count, kStreamedRows) : kDottedRows;

    Room& own = room();
    const std::int64_t pitch = round_up(height, loops_.lanes);
    std::byte* const vectors = own.vectors.reserve(sizes_.m * pitch * loops_.lanes * size_);
    const std::int64_t sums_pitch = round_up(columns.count, loops_.lanes) + pitch;
    const Dense sums{own.sums.reserve(sizes_.m * sums_pitch * size_), sums_pitch};
    for (std::int64_t top = 0; top < columns.count; top += height) {
      const Interval rows = columns.part(top, height);
      for (std::int64_t first = 0; first < all.count;) {
        // The last takes any terms that are too few by themselves.
        const bool is_last = all.count - first < depth + kLeastRun;
        const Interval terms = all.part(first, is_last ? all.count : depth);
        RowProduct product = over_weights({entry, rows, terms});
        product.x = x.data + first * sizes_.m * size_;
        product.x_pitch = x.row_step;
        product.sums = vectors;
        product.sums_pitch = pitch;
        product.accumulate = first > 0;
        if (in_place_ != nullptr) {
          const std::int64_t next = is_last ? rows.count * product.pitch - first : depth;
          product.ahead = is_one_block ? kAheadBytes : next * itemsize(in_place_->dtype());
        }
        loops_.dots(product);
        first = terms.end();
      }
      for (std::int64_t row = 0; row < sizes_.m; ++row) {
        loops_.add_lanes(sums.data + (row * sums_pitch + top) * size_,
                         vectors + row * pitch * loops_.lanes * size_, rows.count);
      }
    }
    c_.write({entry, {0, sizes_.m}, columns}, sums);
  }

  void add_multiples(const Block& block, Interval terms, Dense sums) const {
    const Dense x = read_x(block.entry, terms, false);
    for (std::int64_t row = 0; row < sizes_.m; ++row)
      std::memset(sums.data + row * sums.row_step * size_, 0, block.columns.count * size_);
    const std::int64_t height = axpy_height(sizes_);
    for (std::int64_t top = 0; top < terms.count; top += height) {
      RowProduct product = over_weights({block.entry, terms.part(top, height), block.columns});
      product.x = x.data + top * size_;
      product.x_pitch = x.row_step;
      product.sums = sums.data;
      product.sums_pitch = sums.row_step;
      if (in_place_ != nullptr)
        product.ahead = height * product.pitch * itemsize(in_place_->dtype());
      loops_.axpys(product);
    }
  }

  GemmSizes sizes_;
  DType dtype_;
  int size_;
  Reader x_;
  RowLoops loops_;
  Reader weights_;  // Its rows are the runs.
  const Matrices* in_place_ = nullptr;
  Writer c_;
  int threads_;
  std::uint64_t serial_ = next_serial();
  Interrupt interrupt_ = Interrupt::for_work(sizes_.terms());
};

}  // namespace

bool try_few_rows(const Contraction& given, CodeCache& cache) {
  const std::int64_t m = std::min(given.m.size(), given.n.size());
  const std::int64_t n = std::max(given.m.size(), given.n.size());
  const std::int64_t k = given.k.size();
  const DType sums = sum_type(given.dtype);
  if (m > kMaxRows || n < kLeastColumns || k == 1 || is_complex(given.dtype) ||
      find_row_loops(sums, sums).dots == nullptr) {
    return false;
  }
  Contraction product = given.m.size() == m ? given : kernel::transposed(given);
  if (m > kMaxRowsByWindows && !product.fused[1].bounds.empty()) return false;
  const bool runs_along_k = least_step(product.k, 1) < least_step(product.n, 1);
  const bool can_dot =
      k >= std::max(kLeastRun, m * kLeastTermsPerRow) && m * k <= kMaxX && n >= m * 2;
  if (runs_along_k ? !can_dot : n < kLeastRun) return false;
  if (least_step(product.batch, 1) < least_step(runs_along_k ? product.k : product.n, 1))
    return false;

  product.k = product.k.sorted_by(&AxisGroup::b);
  product.n = product.n.sorted_by(&AxisGroup::b);
  if (runs_along_k) order_for_blocks(product, 1);
  const FewRows multiplication(product, runs_along_k, cache);
  runs_along_k ? multiplication.run_dots() : multiplication.run_axpys();
  return true;
}

}  // namespace plait::cpu

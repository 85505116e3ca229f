#include "backend/cpu/products/depthwise.h"

#include <algorithm>
#include <optional>

#include "backend/cpu/products/addresses.h"
#include "backend/cpu/products/blocking.h"
#include "backend/cpu/products/partial_sums.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/channel_loops.h"
#include "base/arithmetic.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;

/// Each column is a pass of its own. With more, it pays to copy the operands for a GEMM.
constexpr std::int64_t kMaxColumns = 8;

/// Of one task. With more, the elements that neighbouring rows share would leave the cache.
constexpr std::int64_t kMaxChannels = 512;

/// The sums and the addresses of one task, which stay in L1.
constexpr std::int64_t kTaskSums = 4096;
constexpr std::int64_t kMaxDepth = 64;
constexpr std::int64_t kMaxRows = 64;

/// The terms that one sum takes in turn, in blocks. With more it would be less accurate.
constexpr std::int64_t kMaxPartTerms = 256 * kMaxDepth;

/// For each multiplication.
constexpr double kCycles = 0.15;

class Depthwise {
 public:
  /// `entries` has the rest of the batch, and n.
  Depthwise(const Contraction& product, const AxisGroup& entries, const AxisGroup& channels,
            CodeCache& cache)
      : sizes_{entries.size(), product.m.size(), channels.size(), product.k.size()},
        dtype_(sum_type(product.dtype)),
        loop_(find_channel_loop(product.dtype)),
        a_(product, 0, {entries, product.m, product.k}, kMaxChannels),
        b_(product, 1, {entries, {}, product.k}, kMaxChannels),
        c_(product, {entries, product.m, channels}, dtype_, cache) {}

  void run() const {
    const auto [entries, rows, channels, terms] = sizes_;
    const std::int64_t width = even_part(channels, kMaxChannels, kBlock);
    const std::int64_t across = ceil_div(channels, width);
    const std::int64_t height =
        even_part(rows, std::min(kTaskSums / std::min(width, channels), kMaxRows), 4);
    const std::int64_t down = ceil_div(rows, height);
    const std::int64_t tiles = entries * down * across;
    const double work = static_cast<double>(entries * rows * channels) * static_cast<double>(terms);
    // The count of threads decides the order of the sums, so the epilogue has no say in it.
    const int threads = threads_for(work * kCycles);
    const std::int64_t wanted = tiles >= 4L * threads ? 1 : threads;
    const std::int64_t depth = even_part(
        terms, std::min(kMaxPartTerms, round_up(ceil_div(terms, wanted), kMaxDepth)), kMaxDepth);
    const std::int64_t parts = ceil_div(terms, depth);
    std::optional<PartialSums> partial;
    if (parts > 1) partial.emplace(dtype_, parts, entries, rows, round_up(channels, kBlock));
    const Interrupt interrupt = Interrupt::for_work(work);
    share_tasks(threads, parts * tiles, [&](std::int64_t task) {
      interrupt.check();
      const std::int64_t part = task / tiles;
      const Block block{task % tiles / (down * across),
                        Interval{0, rows}.part(task % down * height, height),
                        Interval{0, channels}.part(task / down % across * width, width)};
      thread_local Scratch own;
      const std::int64_t count = block.columns.count;
      const Dense sums = partial ? partial->at(part, block)
                                 : Dense{own.reserve(height * count * itemsize(dtype_)), count};
      multiply(block, Interval{0, terms}.part(part * depth, depth), sums);
      if (!partial) c_.write(block, sums);
    });
    if (partial) partial->finish(c_, rows, channels);
  }

 private:
  void multiply(const Block& block, Interval terms, Dense sums) const {
    const auto [entry, rows, channels] = block;
    const int size = itemsize(dtype_);
    thread_local Scratch tables;
    thread_local Scratch later_sums;
    auto* const b = tables.reserve<const std::byte*>((rows.count + 1) * kMaxDepth);
    auto* const a = b + kMaxDepth;
    for (std::int64_t first = 0; first < terms.count; first += kMaxDepth) {
      const Interval some = terms.part(first, kMaxDepth);
      a_.fill(a, {entry, rows, some}, channels.first);
      b_.fill(b, {entry, {0, 1}, some}, channels.first);
      const Dense to = first == 0 ? sums
                                  : Dense{later_sums.reserve(rows.count * channels.count * size),
                                          channels.count};
      loop_({a, b, rows.count, some.count, channels.count, to.data, to.row_step});
      for (std::int64_t row = 0; row < rows.count && first > 0; ++row) {
        add_onto(dtype_, sums.data + row * sums.row_step * size, to.data + row * to.row_step * size,
                 channels.count);
      }
    }
  }

  GemmSizes sizes_;  // With the channels as n.
  DType dtype_;
  ChannelLoop loop_;
  Addresses a_;
  Addresses b_;
  Writer c_;
};

bool has_channels_along(const Contraction& product, int axis) {
  return has_runs_along(product.batch, axis, 0) && has_runs_along(product.batch, axis, 1) &&
         product.batch.extents[axis] >= kLeastChannels;
}

}  // namespace

bool try_depthwise(const Contraction& given, CodeCache& cache) {
  const std::int64_t m = given.m.size();
  const std::int64_t n = given.n.size();
  const bool has_bounds = !given.fused[0].bounds.empty() || !given.fused[1].bounds.empty();
  // The interpreter does as well where nothing is used twice.
  if (given.fused[0].has_formula() || given.fused[1].has_formula() ||
      std::min(m, n) > kMaxColumns ||
      (!has_bounds && (std::max(m, n) == 1 || given.k.size() == 1))) {
    return false;
  }
  int found = 0;
  while (found < given.batch.rank() && !has_channels_along(given, found)) ++found;
  if (found == given.batch.rank() || find_channel_loop(given.dtype) == nullptr) return false;

  const Contraction product = m >= n ? given : kernel::transposed(given);
  AxisGroup entries;
  AxisGroup channels;
  for (int axis = 0; axis < product.batch.rank(); ++axis)
    (axis == found ? channels : entries).append(product.batch, axis);
  for (int axis = 0; axis < product.n.rank(); ++axis) entries.append(product.n, axis);
  Depthwise(product, entries, channels, cache).run();
  return true;
}

}  // namespace plait::cpu

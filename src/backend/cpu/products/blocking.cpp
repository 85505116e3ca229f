#include "backend/cpu/products/blocking.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <vector>

#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "os/machine.h"

namespace plait::cpu {
namespace {

/// The least work, in cycles, that pays for handing a share to another thread.
constexpr double kCyclesPerThread = 5000;

/// Typical costs in cycles: of packing an element, and of adding up a sum that another thread made.
constexpr double kPackCycles = 0.4;
constexpr double kCombineCycles = 0.5;

/// A chunk of B takes this share of L2. The rest is for the next one's source, A and C.
constexpr double kChunkShare = 0.37;

/// Of a strip's sums, and of its packed rows. More spread the cost of setting it up; fewer are
/// still in the cache when they are next needed.
constexpr std::int64_t kStripBytes = 128 * kKiB;

/// These bound a thread's working memory: its packed A, or its sums.
constexpr std::int64_t kTileBytes = 2048 * kKiB;
constexpr std::int64_t kMaxPartialSums = 8 * kMiB;

/// Threads differ in speed, so the last to finish is later by about this share of a task.
constexpr double kLateness = 0.03;

double real(std::int64_t count) { return static_cast<double>(count); }

/// Of both operands for each multiplication, when `tiles` share a result.
double packed_share(const GemmSizes& sizes, double tiles) {
  const double narrow = real(std::min(sizes.m, sizes.n));
  const double area = real(sizes.m) * real(sizes.n) / tiles;
  return area > narrow * narrow ? 1 / narrow + narrow / area : 2 / std::sqrt(area);
}

double multiplications(const GemmSizes& sizes) {
  return real(sizes.batch) * real(sizes.m) * real(sizes.n) * real(sizes.k);
}

}  // namespace

std::int64_t even_part(std::int64_t total, std::int64_t limit, std::int64_t unit) {
  const std::int64_t units = ceil_div(total, unit);
  return ceil_div(units, ceil_div(units, std::max<std::int64_t>(limit / unit, 1))) * unit;
}

int threads_for(double cycles) {
  return static_cast<int>(std::clamp<double>(cycles / kCyclesPerThread, 1, thread_count()));
}

void share_tasks(int threads, std::int64_t count, FunctionRef<void(std::int64_t)> task) {
  if (threads == 1) {
    for (std::int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  if (count <= threads) {
    parallel_for(count, task);
    return;
  }
  struct alignas(64) Cursor {
    std::atomic<std::int64_t> next;
  };
  std::vector<Cursor> cursors(threads);
  for (int thread = 0; thread < threads; ++thread) cursors[thread].next = count * thread / threads;
  parallel_for(threads, [&](std::int64_t thread) {
    for (int turn = 0; turn < threads; ++turn) {
      const std::int64_t owner = (thread + turn) % threads;
      const std::int64_t end = count * (owner + 1) / threads;
      for (std::atomic<std::int64_t>& next = cursors[owner].next; next < end;) {
        if (const std::int64_t i = next++; i < end) task(i);
      }
    }
  });
}

Depths choose_depths(const GemmSizes& sizes, const Microkernel& kernel) {
  // Two keep the parts of a complex number together.
  const std::int64_t unit = std::max(2, kernel.word_unit * kernel.word_elements());
  const std::int64_t deepest = std::int64_t{kernel.max_words} * kernel.word_elements();
  std::int64_t parts = 1;
  if (sizes.k > deepest) {
    const int threads = threads_for(multiplications(sizes) *
                                    (1 / kernel.speed + kPackCycles * packed_share(sizes, 1)));
    double least = std::numeric_limits<double>::infinity();
    for (std::int64_t count = 1; count <= threads; ++count) {
      const double sums = real(count * sizes.batch) * real(sizes.m) * real(sizes.n);
      if (count > 1 && (threads % count != 0 || sums > real(kMaxPartialSums))) continue;
      const double tiles = std::max(threads / real(count * sizes.batch), 1.0);
      const double cost = kPackCycles * packed_share(sizes, tiles) +
                          (count > 1 ? kCombineCycles * real(count) / real(sizes.k) : 0);
      if (cost < least) least = cost, parts = count;
    }
  }
  const std::int64_t share = ceil_div(sizes.k, parts);
  const std::int64_t block = even_part(share, deepest, unit);
  return {block, round_up(share, block), ceil_div(sizes.k, round_up(share, block))};
}

Blocking choose_blocking(const GemmSizes& sizes, const Microkernel& kernel, const Depths& depths,
                         const GemmCosts& costs, bool holds_sums) {
  const double depth = real(std::min(depths.part, sizes.k));
  const auto cycles_of = [&](std::int64_t rows, std::int64_t columns) {
    const double height = real(round_up(std::min(rows, sizes.m), kernel.row_unit));
    const double width = real(round_up(std::min(columns, sizes.n), kernel.lanes));
    return height * width * (depth / kernel.speed + costs.finish) +
           (height * costs.pack_a + width * costs.pack_b) * depth;
  };
  const std::int64_t entries = sizes.batch * depths.parts;
  const int sum_size = itemsize(kernel.sum);
  const std::int64_t block_bytes = depths.block * itemsize(kernel.a);
  const std::int64_t widest_chunk =
      std::min(static_cast<std::int64_t>(real(os::l2_bytes()) * kChunkShare) / block_bytes,
               kStripBytes / kernel.rows / sum_size);
  const std::int64_t panels = ceil_div(sizes.n, kernel.columns);

  Blocking best{.threads = threads_for(real(entries) * cycles_of(sizes.m, sizes.n)),
                .cycles = std::numeric_limits<double>::infinity()};
  const auto consider = [&](std::int64_t across, std::int64_t tasks) {
    const std::int64_t columns = ceil_div(panels, across) * kernel.columns;
    across = ceil_div(sizes.n, columns);
    std::int64_t tallest = columns > widest_chunk ? kTileBytes / kernel.pitch : sizes.m;
    if (holds_sums) tallest = std::min(tallest, kTileBytes / sum_size / columns);
    std::int64_t down = ceil_div(sizes.m, std::max<std::int64_t>(tallest, kernel.rows));
    tasks = std::max(tasks, round_up(entries * across * down, best.threads));
    down = std::max(down, tasks / (entries * across));
    const std::int64_t rows = round_up(ceil_div(sizes.m, down), kernel.row_unit);
    const std::int64_t turns = ceil_div(entries * across * ceil_div(sizes.m, rows), best.threads);
    const double cycles =
        (real(turns) + (best.threads > 1 ? kLateness : 0)) * cycles_of(rows, columns);
    if (cycles < best.cycles) best = {best.threads, rows, columns, 0, 0, cycles};
  };
  // Tiles are square at best, or else as wide as can be.
  const std::int64_t fewest =
      holds_sums ? ceil_div(sizes.n * sum_size * std::min<std::int64_t>(sizes.m, 512), kTileBytes)
                 : 1;
  for (std::int64_t tasks = best.threads; tasks <= 4L * best.threads; tasks *= 4) {
    for (std::int64_t parts = 1; parts <= tasks && parts <= panels; ++parts) {
      if (tasks % parts == 0) consider(round_up(fewest, parts), tasks);
    }
    if (best.threads == 1) break;
  }
  best.chunk_columns = even_part(best.tile_columns, widest_chunk, kernel.columns);
  best.strip_rows =
      even_part(best.tile_rows, kStripBytes / std::max(best.chunk_columns * sum_size, kernel.pitch),
                kernel.rows);
  return best;
}

}  // namespace plait::cpu

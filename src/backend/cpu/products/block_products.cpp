#include "backend/cpu/products/block_products.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "backend/cpu/products/blocking.h"
#include "backend/cpu/products/operands.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/int8_loops.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

using kernel::Contraction;

/// From this many rows on, packing the weights into panels pays for itself.
constexpr std::int64_t kLeastPanelledRows = 4;

/// Of a task. More spread the cost of its start; fewer even out the threads' speeds, and keep its
/// scales and sums in the cache.
constexpr std::int64_t kTaskWeights = 128 * kKiB;
constexpr std::int64_t kMostTaskColumns = 384;
constexpr std::int64_t kPanelledTaskColumns = 64;
constexpr std::int64_t kMostTaskRows = 512;

/// The elements of x that a thread rounds at one go.
constexpr std::int64_t kRoundedAtOnce = 4096;

/// Cycles for each weight: to read it, and for each row; and to round an element of x.
constexpr double kReadCycles = 0.15;
constexpr double kRowCycles = 0.03;
constexpr double kRoundingCycles = 1;

/// The weights are `b`.
class BlockProduct {
 public:
  BlockProduct(const Contraction& product, BlockPattern&& pattern, CodeCache& cache)
      : sizes_{product.batch.size(), product.m.size(), product.n.size(), product.k.size()},
        x_(product, 0, {product.batch, product.m, product.k}, float32, cache),
        weights_(std::move(pattern)),
        c_(product, {product.batch, product.m, product.n}, float32, cache),
        threads_(threads_for(static_cast<double>(sizes_.batch * sizes_.n * sizes_.k) *
                             (kReadCycles + kRowCycles * static_cast<double>(sizes_.m)))) {}

  void run_exactly(kernel::Workspace workspace) const {
    auto* const x = static_cast<float*>(workspace(sizes_.batch * sizes_.k * sizeof(float)));
    for (std::int64_t entry = 0; entry < sizes_.batch; ++entry)
      x_.read({entry, {0, 1}, terms()},
              {reinterpret_cast<std::byte*>(x + entry * sizes_.k), sizes_.k});
    for_each_task(streamed_columns(), [&](const Block& block, float* sums, std::int64_t /*pitch*/) {
      weights_.loops().dots(weights_.rows({block.entry, block.columns, terms()}),
                            x + block.entry * sizes_.k, sums);
    });
  }

  void run_rounded(const Int8Loops& loops, kernel::Workspace workspace) const {
    const RoundedRows x = round_all(loops, workspace);
    const bool has_panels = sizes_.m >= kLeastPanelledRows;
    const std::int64_t widest = has_panels ? kPanelledTaskColumns : streamed_columns();
    for_each_task(widest, [&](const Block& block, float* sums, std::int64_t pitch) {
      const RoundedRows own = x.from(block.entry * sizes_.m + block.rows.first);
      if (!has_panels) {
        const BlockRows weights = with_addends({block.entry, block.columns, terms()});
        for (std::int64_t row = 0; row < block.rows.count; ++row)
          loops.dots(weights, own.from(row), sums + row * pitch);
        return;
      }
      thread_local Scratch room;
      std::byte* const panel = room.reserve(x.blocks * kPanelBlockBytes);
      for (std::int64_t j = 0; j < block.columns.count; j += kPanelRows) {
        loops.panel_dots(with_addends({block.entry, block.columns.part(j, kPanelRows), terms()}),
                         panel, own, block.rows.count, sums + j, pitch);
      }
    });
  }

 private:
  Interval terms() const { return {0, sizes_.k}; }
  std::int64_t streamed_columns() const {
    return std::min(ceil_div(kTaskWeights, sizes_.k), kMostTaskColumns);
  }

  /// `multiply(block, sums, pitch)` finds the sums of a block of the result.
  template <class Multiply>
  void for_each_task(std::int64_t widest, const Multiply& multiply) const {
    const std::int64_t height = even_part(sizes_.m, kMostTaskRows, 1);
    const std::int64_t down = ceil_div(sizes_.m, height);
    const std::int64_t strips = round_up(ceil_div(sizes_.n, widest), threads_);
    const std::int64_t width = round_up(ceil_div(sizes_.n, strips), kPanelRows);
    const std::int64_t across = ceil_div(sizes_.n, width);
    share_tasks(threads_, sizes_.batch * down * across, [&](std::int64_t task) {
      interrupt_.check();
      const Block block{task / across / down,
                        Interval{0, sizes_.m}.part(task / across % down * height, height),
                        Interval{0, sizes_.n}.part(task % across * width, width)};
      thread_local Scratch room;
      auto* const sums = room.reserve<float>(height * width + kBlock);
      multiply(block, sums, width);
      c_.write(block, {reinterpret_cast<std::byte*>(sums), width});
    });
  }

  RoundedRows round_all(const Int8Loops& loops, kernel::Workspace workspace) const {
    RoundedRows all{sizes_.k / kBlockTerms, weights_.format().groups()};
    const std::int64_t blocks = sizes_.batch * sizes_.m * all.blocks;
    all.integers = static_cast<std::int8_t*>(
        workspace(blocks * (kBlockTerms + (1 + all.groups) * sizeof(float))));
    all.scales = reinterpret_cast<float*>(all.integers + blocks * kBlockTerms);
    all.sums = all.scales + blocks;
    const std::int64_t height = ceil_div(kRoundedAtOnce, sizes_.k);
    const std::int64_t down = ceil_div(sizes_.m, height);
    const int threads = threads_for(static_cast<double>(blocks * kBlockTerms) * kRoundingCycles);
    share_tasks(threads, sizes_.batch * down, [&](std::int64_t task) {
      const Block block{task / down, Interval{0, sizes_.m}.part(task % down * height, height),
                        terms()};
      thread_local Scratch room;
      const Dense x = x_.view(block, room.reserve(height * sizes_.k * sizeof(float)));
      for (std::int64_t row = 0; row < block.rows.count; ++row) {
        loops.round(reinterpret_cast<const float*>(x.data) + row * x.row_step,
                    all.from(block.entry * sizes_.m + block.rows.first + row));
      }
    });
    return all;
  }

  /// Offsets that vary become addends.
  BlockRows with_addends(const Block& block) const {
    const BlockRows rows = weights_.rows(block);
    if (rows.format.extra != BlockFormat::Extra::offsets) return rows;
    for (std::int64_t i = 0; i < rows.rows * rows.groups(); ++i) rows.extras[i] *= rows.scales[i];
    return rows;
  }

  GemmSizes sizes_;
  Reader x_;
  QuantisedWeights weights_;
  Writer c_;
  int threads_;
  Interrupt interrupt_ = Interrupt::for_work(sizes_.terms());
};

}  // namespace

bool try_block_product(const Contraction& given, CodeCache& cache, kernel::Workspace workspace) {
  for (const int side : {1, 0}) {
    const std::int64_t rows = (side == 1 ? given.m : given.n).size();
    const std::int64_t columns = (side == 1 ? given.n : given.m).size();
    if (!may_have_blocks(given, side) || columns < kPanelRows || (rows > 1 && !given.allows_int8))
      continue;
    Contraction product = side == 1 ? given : kernel::transposed(given);
    order_for_blocks(product, 1);
    auto pattern = BlockPattern::find(product, 1, {product.batch, product.n, product.k}, cache);
    if (!pattern) continue;
    const auto loops = given.allows_int8 ? find_int8_loops(pattern->format) : std::nullopt;
    if (!loops && rows > 1) return false;
    const BlockProduct multiplication(product, std::move(*pattern), cache);
    loops ? multiplication.run_rounded(*loops, workspace) : multiplication.run_exactly(workspace);
    return true;
  }
  return false;
}

}  // namespace plait::cpu

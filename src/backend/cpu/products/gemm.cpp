#include "backend/cpu/products/gemm.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "backend/cpu/offsets.h"
#include "backend/cpu/products/addresses.h"
#include "backend/cpu/products/blocking.h"
#include "backend/cpu/products/kept_panels.h"
#include "backend/cpu/products/partial_sums.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/thread_pool.h"
#include "base/dtypes.h"
#include "base/interrupt.h"
#include "kernel/arranging.h"

namespace plait::cpu {
namespace {

using kernel::Contraction;

/// In cycles for an element: copying it in runs, transposing it, and each addition of a formula.
constexpr double kCopyCycles = 0.25;
constexpr double kTransposeCycles = 0.5;
constexpr double kAdditionCycles = 0.08;

/// Panels are kept only if packing them is this share of the time, since they double its memory.
constexpr double kLeastKeptShare = 0.05;

/// An operand is read where it lies if each element is used no more often than this, and its runs
/// are this long. A packed one is read faster, but must first be copied, and a window many times.
constexpr std::int64_t kMaxUnpackedUses = 64;
constexpr std::int64_t kMaxUnpackedWindowUses = 256;
constexpr std::int64_t kLeastUnpackedRun = 8;

/// With so few rows, and a result that is this many times smaller than B, it is cheaper to
/// transpose the result than B.
constexpr std::int64_t kMaxSwappedRows = 32;
constexpr std::int64_t kLeastSwappedRatio = 16;

/// A result of up to this many elements, whose neighbours are far apart along n, is collected and
/// then transposed whole. Threads would otherwise store to the same lines, an element at a time.
constexpr std::int64_t kMaxCollectedSums = 4 * kMiB;

/// More shares than threads even out the threads' speeds; fewer lose less at the start of each.
constexpr std::int64_t kSharesPerThread = 4;

/// A sum of products of bfloat16 numbers is a multiple of the product of the least ones' last bits.
/// If that is a normal number, nothing is flushed.
bool may_flush(std::uint16_t least_in_a, std::uint16_t least_in_b) {
  constexpr int kFractionBits = 7;
  constexpr int kBias = 127;
  const int a = (least_in_a + 1) >> kFractionBits;
  const int b = (least_in_b + 1) >> kFractionBits;
  return a == 0 || b == 0 || a + b - 2 * (kBias + kFractionBits) < 1 - kBias;
}

/// A chunk of a task, for one block of k.
struct Stage {
  std::int64_t task;
  std::int64_t entry;
  std::int64_t part;
  Interval rows;
  Interval columns;
  Interval terms;  // Of the task.
  Interval block;
  Interval chunk;

  bool packs_a() const { return chunk.first == columns.first; }
  bool begins_sums() const { return block.first == terms.first; }
  bool ends_sums() const { return block.end() == terms.end(); }
  Block in_b() const { return {entry, block, chunk}; }
};

class Gemm {
 public:
  Gemm(const Contraction& product, const Microkernel& kernel, bool is_complex, CodeCache& cache)
      : kernel_(kernel),
        sizes_{product.batch.size(), product.m.size(), product.n.size(), product.k.size()},
        a_(product, kernel, cache),
        b_(product, kernel, is_complex, cache),
        c_(product, {product.batch, product.m, product.n}, kernel.sum, cache),
        depths_(choose_depths(sizes_, kernel)),
        is_direct_(can_store_directly()) {
    const auto packing = [&](const Reader& reader, bool transposes) {
      return (transposes ? kTransposeCycles : kCopyCycles) * itemsize(kernel.a) / 4 +
             reader.cost() * kAdditionCycles;
    };
    GemmCosts costs{packing(a_.reader(), a_.reader().runs_down()),
                    packing(b_.reader(), b_.runs_along_k()),
                    kCopyCycles + c_.cost() * kAdditionCycles};
    if (kernel.run_unpacked_a != nullptr && product.dtype == kernel.a && !is_complex)
      choose_unpacked(product, costs);
    const bool collects_sums = depths_.parts > 1 || collects_result(product);
    const bool holds_sums = !is_direct_ && !collects_sums && sizes_.k > depths_.block;
    blocking_ = choose_blocking(sizes_, kernel, depths_, costs, holds_sums);
    const double share = costs.pack_b * kernel.speed / static_cast<double>(blocking_.tile_rows);
    if (product.b.packed != nullptr && product.fused[1].is_empty() &&
        b_.reader().plain() != nullptr && b_.runs_along_k() && share >= kLeastKeptShare) {
      kept_ = KeptPanels::find(product, b_, kernel, depths_.block);
    }
    if (kept_ != nullptr) {
      costs.pack_b = kCopyCycles / 2 * itemsize(kernel.a) / 4;
      blocking_ = choose_blocking(sizes_, kernel, depths_, costs, holds_sums);
      least_in_b_ = kept_->least_magnitude();
    }
    down_ = ceil_div(sizes_.m, blocking_.tile_rows);
    across_ = ceil_div(sizes_.n, blocking_.tile_columns);
    if (collects_sums) {
      partial_sums_.emplace(kernel.sum, depths_.parts, sizes_.batch,
                            round_up(sizes_.m, kernel.rows), pitch_for(sizes_.n));
    }
  }

  bool run() {
    const std::int64_t tasks = sizes_.batch * depths_.parts * down_ * across_;
    const std::int64_t shares =
        blocking_.threads == 1 ? 1 : std::min(tasks, blocking_.threads * kSharesPerThread);
    share_tasks(blocking_.threads, shares, [&](std::int64_t share) {
      Worker(*this).run(tasks * share / shares, tasks * (share + 1) / shares);
    });
    if (has_flushed()) return false;
    if (partial_sums_) partial_sums_->finish(c_, sizes_.m, sizes_.n);
    return true;
  }

 private:
  /// One thread's working memory, while it runs some tasks.
  class Worker : Pinned {
   public:
    explicit Worker(Gemm& gemm)
        : gemm_(gemm), kernel_(gemm.kernel_), blocking_(gemm.blocking_), room_(thread_room()) {
      const bool has_chunks = blocking_.tile_columns > blocking_.chunk_columns;
      const std::int64_t tile_rows = round_up(blocking_.tile_rows, blocking_.strip_rows);
      keeps_a_ = has_chunks;
      keeps_sums_ = gemm.sizes_.k > gemm.depths_.block;
      packed_a_ = room_.a.reserve((keeps_a_ ? tile_rows : blocking_.strip_rows) * kernel_.pitch);
      if (gemm.kept_ == nullptr)
        packed_b_ = room_.b.reserve(gemm.b_.bytes(gemm.depths_.block, blocking_.chunk_columns));
      if (!gemm.is_direct_ && !gemm.partial_sums_) {
        chunk_sums_ = (keeps_sums_ ? tile_rows : blocking_.strip_rows) *
                      gemm.pitch_for(blocking_.chunk_columns) * itemsize(kernel_.sum);
        const std::int64_t chunks = ceil_div(blocking_.tile_columns, blocking_.chunk_columns);
        sums_ = room_.sums.reserve(chunk_sums_ * (keeps_sums_ ? chunks : 1));
      }
      row_offsets_ =
          room_.offsets.reserve<std::int64_t>(blocking_.strip_rows + blocking_.chunk_columns);
      vector_offsets_ = row_offsets_ + blocking_.strip_rows;
      if (kernel_.begin != nullptr) kernel_.begin();
    }

    ~Worker() {
      if (kernel_.end != nullptr) kernel_.end();
    }

    void run(std::int64_t first_task, std::int64_t last_task) {
      for (Stage stage = gemm_.first_stage(first_task); !gemm_.has_flushed();) {
        const Stage next = gemm_.stage_after(stage);
        run_stage(stage, next.task < last_task ? &next : nullptr);
        if (next.task == last_task) return;
        stage = next;
      }
    }

   private:
    struct Room {
      Scratch a;
      Scratch b;
      Scratch sums;
      Scratch offsets;
      Scratch runs;
      Lines of_next_b;
      Lines of_strip;
    };

    static Room& thread_room() {
      thread_local Room room;
      return room;
    }

    void run_stage(const Stage& stage, const Stage* next) {
      gemm_.interrupt_.check();
      const std::byte* b = packed_b_;
      if (gemm_.unpacked_b_) {
        runs_ = gemm_.unpacked_b_->find(stage.in_b(), room_.runs);
      } else if (gemm_.kept_ != nullptr) {
        b = gemm_.kept_->at(stage.in_b());
      } else if (const Block block = stage.in_b(); block != std::exchange(held_b_, block)) {
        lower(gemm_.least_in_b_, gemm_.b_.pack(block, packed_b_));
      }
      room_.of_next_b.clear();
      if (next != nullptr && next->in_b() != stage.in_b())
        gemm_.list_lines_of_b(next->in_b(), room_.of_next_b);
      for (std::int64_t j = 0; j < stage.chunk.count; j += kernel_.lanes) {
        vector_offsets_[j / kernel_.lanes] =
            gemm_.is_direct_
                ? position_of(gemm_.c_.plain()->positions().columns, stage.chunk.first + j)
                : j;
      }
      for (std::int64_t top = 0; top < stage.rows.count; top += blocking_.strip_rows) {
        const Interval strip = stage.rows.part(top, blocking_.strip_rows);
        std::byte* const a = packed_a_ + (keeps_a_ ? top * kernel_.pitch : 0);
        const Block in_a{stage.entry, strip, stage.block};
        if (gemm_.unpacked_a_) {
          runs_ = gemm_.unpacked_a_->find(in_a, room_.runs);
        } else if (stage.packs_a()) {
          lower(gemm_.least_in_a_, gemm_.a_.pack(in_a, a));
        }
        list_lines(stage, next, top);
        multiply_strip(stage, strip, a, b);
      }
    }

    /// What will be needed soon after a strip has been multiplied.
    void list_lines(const Stage& stage, const Stage* next, std::int64_t top) {
      Lines& lines = room_.of_strip;
      lines.clear();
      const std::int64_t height = blocking_.strip_rows;
      if (!gemm_.is_direct_ && !gemm_.partial_sums_ && stage.ends_sums())
        gemm_.c_.list_lines({stage.entry, stage.rows.part(top, height), stage.chunk}, lines);
      const bool is_last = top + height >= stage.rows.count;
      if (const Stage* later = is_last ? next : &stage; later != nullptr && later->packs_a()) {
        const Interval strip = later->rows.part(is_last ? 0 : top + height, height);
        gemm_.a_.reader().list_lines({later->entry, strip, later->block}, lines);
      }
      const auto of_b = room_.of_next_b.all();
      const auto reached = [&](std::int64_t row) {
        return of_b.begin() + std::ssize(of_b) * std::min(row, stage.rows.count) / stage.rows.count;
      };
      const auto first = reached(top);
      const auto last = reached(top + height);
      lines.end_at(std::copy(first, last, lines.make_room(last - first)));
    }

    /// Fills `row_offsets_` too.
    Dense find_sums(const Stage& stage, Interval strip) {
      const std::span offsets(row_offsets_, blocking_.strip_rows);
      if (gemm_.is_direct_) {
        const Matrices& c = *gemm_.c_.plain();
        fill_offsets(offsets.first(strip.count), c.positions().rows, strip.first);
        std::ranges::fill(offsets.subspan(strip.count), offsets[0]);
        return {c.address({stage.entry, {}, {}})};
      }
      Dense sums{sums_, gemm_.pitch_for(stage.chunk.count)};
      if (gemm_.partial_sums_) {
        sums = gemm_.partial_sums_->at(stage.part, {stage.entry, strip, stage.chunk});
      } else if (keeps_sums_) {
        sums.data +=
            (stage.chunk.first - stage.columns.first) / blocking_.chunk_columns * chunk_sums_ +
            (strip.first - stage.rows.first) * sums.row_step * itemsize(kernel_.sum);
      }
      for (std::int64_t row = 0; row < std::ssize(offsets); ++row)
        offsets[row] = row * sums.row_step;
      return sums;
    }

    void multiply_strip(const Stage& stage, Interval strip, const std::byte* a,
                        const std::byte* b) {
      const Dense sums = find_sums(stage, strip);
      const std::int64_t columns =
          gemm_.is_direct_ ? stage.chunk.count : round_up(stage.chunk.count, kernel_.lanes);
      const std::int64_t words = words_for(kernel_, stage.block.count);
      std::span<const std::byte* const> lines = room_.of_strip.all();
      const std::size_t share = ceil_div(std::ssize(lines), ceil_div(strip.count, kernel_.rows));
      const Microkernel::Run multiply = gemm_.unpacked_a_   ? kernel_.run_unpacked_a
                                        : gemm_.unpacked_b_ ? kernel_.run_unpacked_b
                                                            : kernel_.run;
      for (std::int64_t row = 0; row < strip.count; row += kernel_.rows) {
        const std::size_t count = std::min(share, lines.size());
        if (gemm_.unpacked_a_ && row > 0) runs_.table += kernel_.rows;
        multiply({words, a + row * kernel_.pitch, b, strip.part(row, kernel_.rows).count, columns,
                  sums.data, row_offsets_ + row, vector_offsets_, !stage.begins_sums(),
                  lines.first(count), runs_});
        lines = lines.subspan(count);
      }
      if (!gemm_.is_direct_ && !gemm_.partial_sums_ && stage.ends_sums())
        gemm_.c_.write({stage.entry, strip, stage.chunk}, sums);
    }

    Gemm& gemm_;
    const Microkernel& kernel_;
    const Blocking& blocking_;
    Room& room_;
    bool keeps_a_;     // For the whole tile, rather than for a strip.
    bool keeps_sums_;  // Likewise.
    std::byte* packed_a_;
    std::byte* packed_b_ = nullptr;
    Block held_b_;
    Runs runs_;
    std::byte* sums_ = nullptr;
    std::int64_t chunk_sums_ = 0;  // In bytes.
    std::int64_t* row_offsets_;
    std::int64_t* vector_offsets_;
  };

  void choose_unpacked(const Contraction& product, GemmCosts& costs) {
    const auto run_of = [&](const kernel::AxisGroup& group, int tensor) {
      const bool has_runs = !product.fused[tensor].has_formula() && group.rank() > 0 &&
                            has_runs_along(group, group.rank() - 1, tensor);
      return has_runs ? group.extents.back() : 0;
    };
    const std::int64_t in_b = run_of(product.n, 1);
    if (!product.fused[1].bounds.empty() && in_b > 0 && in_b % kernel_.lanes == 0 &&
        sizes_.m <= kMaxUnpackedWindowUses) {
      unpacked_b_.emplace(product, 1, Groups{product.batch, product.k, product.n});
      costs.pack_b = kCopyCycles / 4;
    } else if (run_of(product.k, 0) >= kLeastUnpackedRun &&
               sizes_.n <=
                   (product.fused[0].bounds.empty() ? kMaxUnpackedUses : kMaxUnpackedWindowUses)) {
      unpacked_a_.emplace(product, 0, Groups{product.batch, product.m, product.k});
      costs.pack_a = kCopyCycles / 4;
    }
  }

  /// Whether the microkernel can store to `c` itself, in whole vectors.
  bool can_store_directly() const {
    if (c_.plain() == nullptr || kernel_.needs_padding || depths_.parts > 1) return false;
    const Layout& columns = c_.plain()->positions().columns;
    return columns.rank() > 0 && columns.strides.back() == 1 &&
           (columns.rank() == 1 || columns.shape.back() % kernel_.lanes == 0);
  }

  bool collects_result(const Contraction& product) const {
    return product.n.rank() > 1 && product.n.c.back() != 1 && least_step(product.n, 2) == 1 &&
           sizes_.batch * round_up(sizes_.m, kernel_.rows) <=
               kMaxCollectedSums / pitch_for(sizes_.n);
  }

  /// Of rows of sums. Long ones are kept out of each other's cache sets.
  std::int64_t pitch_for(std::int64_t columns) const {
    constexpr std::int64_t kLong = 384;
    const std::int64_t pitch = round_up(columns, kernel_.lanes);
    return pitch < kLong ? pitch : round_up(pitch, 2L * kBlock) + kBlock / 2;
  }

  bool has_flushed() const { return kernel_.flushes && may_flush(least_in_a_, least_in_b_); }

  Stage first_stage(std::int64_t task) const {
    const std::int64_t stack = task / (down_ * across_);
    Stage stage{.task = task, .entry = stack / depths_.parts, .part = stack % depths_.parts};
    stage.rows =
        Interval{0, sizes_.m}.part(task % down_ * blocking_.tile_rows, blocking_.tile_rows);
    stage.columns = Interval{0, sizes_.n}.part(task / down_ % across_ * blocking_.tile_columns,
                                               blocking_.tile_columns);
    stage.terms = Interval{0, sizes_.k}.part(stage.part * depths_.part, depths_.part);
    stage.block = stage.terms.part(0, depths_.block);
    stage.chunk = stage.columns.part(0, blocking_.chunk_columns);
    return stage;
  }

  Stage stage_after(Stage stage) const {
    const bool ends_block = stage.chunk.end() == stage.columns.end();
    if (ends_block && stage.ends_sums()) return first_stage(stage.task + 1);
    if (ends_block)
      stage.block = stage.terms.part(stage.block.end() - stage.terms.first, depths_.block);
    stage.chunk = stage.columns.part(ends_block ? 0 : stage.chunk.end() - stage.columns.first,
                                     blocking_.chunk_columns);
    return stage;
  }

  void list_lines_of_b(const Block& block, Lines& lines) const {
    if (kept_ == nullptr) {
      b_.list_lines(block, lines);
      return;
    }
    const std::byte* const start = kept_->at(block);
    const std::int64_t bytes = b_.bytes(block.rows.count, block.columns.count);
    const std::byte** to = lines.make_room(ceil_div(bytes, kLine));
    for (std::int64_t at = 0; at < bytes; at += kLine) *to++ = start + at;
    lines.end_at(to);
  }

  const Microkernel& kernel_;
  GemmSizes sizes_;
  RowPacker a_;
  PanelPacker b_;
  Writer c_;
  Depths depths_;
  bool is_direct_;
  Blocking blocking_;
  std::int64_t down_;  // Tiles.
  std::int64_t across_;
  std::optional<UnpackedOperand> unpacked_a_;
  std::optional<UnpackedOperand> unpacked_b_;
  const KeptPanels* kept_ = nullptr;
  std::optional<PartialSums> partial_sums_;
  Interrupt interrupt_ = Interrupt::for_work(sizes_.terms());
  std::atomic<std::uint16_t> least_in_a_ = kNoMagnitude;
  std::atomic<std::uint16_t> least_in_b_ = kNoMagnitude;
};

/// Rows of A are packed by plain copies, so a large operand that runs along k is cheaper as A.
/// A narrow microkernel is so fast that it gains more from kept panels of B.
bool pays_to_swap(const Contraction& product, const Microkernel& kernel) {
  const std::int64_t m = product.m.size();
  return kernel.word_elements() == 1 && m <= kMaxSwappedRows &&
         m * kLeastSwappedRatio <= std::min(product.n.size(), product.k.size()) &&
         least_step(product.k, 1) < least_step(product.n, 1);
}

/// Windows are read in long runs or else an element at a time, which outweighs the other tensors'
/// needs.
void order_for_windows(Contraction& product) {
  const bool in_a = !product.fused[0].bounds.empty();
  if (in_a == !product.fused[1].bounds.empty()) return;
  const kernel::Role& role = kernel::kRoles[in_a ? 0 : 1];
  kernel::AxisGroup& group = product.*role.fastest_group(product);
  group = group.sorted_by(role.strides);
}

/// As a real product, with the parts as the last axes of k and n.
Contraction with_real_parts(Contraction product) {
  product.dtype = real_type(product.dtype);
  for (kernel::Origin* origin : {&product.a, &product.b, &product.c})
    *origin = {origin->memory, 2 * origin->offset};
  for (kernel::Fused& fused : product.fused) fused.shift *= 2;
  for (kernel::AxisGroup* group : {&product.batch, &product.m, &product.n, &product.k}) {
    for (Strides* strides : {&group->a, &group->b, &group->c}) {
      for (std::int64_t& stride : *strides) stride *= 2;
    }
  }
  kernel::AxisGroup parts{{2, 2}, {1, 0}, {0, 1}, {0, 1}};
  for (std::size_t tensor = 0; tensor < parts.others.size(); ++tensor)
    parts.others[tensor].assign(product.fused[tensor].bounds.size(), {0, 0});
  product.k.append(parts, 0);
  product.n.append(parts, 1);
  return product;
}

}  // namespace

bool try_gemm(const Contraction& product, const Microkernel& kernel, CodeCache& cache) {
  const bool has_parts = is_complex(product.dtype);
  Contraction ordered = kernel::arranged_for_tiles(product);
  order_for_windows(ordered);
  for (const int tensor : {0, 1}) order_for_blocks(ordered, tensor);
  if (has_parts) {
    ordered = with_real_parts(std::move(ordered));
  } else if (pays_to_swap(ordered, kernel)) {
    ordered = kernel::transposed(std::move(ordered));
  }
  return Gemm(ordered, kernel, has_parts, cache).run();
}

}  // namespace plait::cpu

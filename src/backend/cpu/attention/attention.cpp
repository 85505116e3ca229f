#include "backend/cpu/attention/attention.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "backend/cpu/attention/worker.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/thread_pool.h"

namespace plait::cpu::attention {
namespace {

using kernel::Attention;

/// The least work, in multiplications, that pays for handing a share to another thread.
constexpr double kWorkPerThread = 100'000;

/// What a score costs besides its products, in multiplications.
constexpr std::int64_t kWorkOfScore = 32;

/// Reading a key takes as long as multiplying it by so many queries.
constexpr std::int64_t kQueriesOfReading = 8;

/// With fewer blocks of queries for each thread, their keys are split to keep all threads busy.
constexpr std::int64_t kLeastBlocksPerThread = 4;

/// What it costs to begin a part of the keys, and to merge it, in tiles.
constexpr double kTilesOfBeginning = 1;
constexpr double kTilesOfMerging = 0.5;

/// Into how many parts each block's keys are split, for the threads to end soonest.
std::int64_t parts_for(std::int64_t blocks, std::int64_t tiles, std::int64_t threads) {
  const auto time = [&](std::int64_t parts) {
    return static_cast<double>(ceil_div(blocks * parts, threads)) *
               (static_cast<double>(ceil_div(tiles, parts)) + kTilesOfBeginning) +
           static_cast<double>(parts) * kTilesOfMerging;
  };
  std::int64_t best = 1;
  for (std::int64_t parts = 2; parts <= std::min(threads, tiles); ++parts) {
    if (time(parts) < time(best)) best = parts;
  }
  return best;
}

double work_of(const Geometry& geometry) {
  std::int64_t length = geometry.kernel.width * std::ssize(geometry.sums) + kWorkOfScore;
  for (const Attention::Dot& dot : geometry.kernel.dots) length += dot.depth;
  return static_cast<double>(geometry.batch * (geometry.queries + kQueriesOfReading)) *
         static_cast<double>(geometry.segments * geometry.keys) * static_cast<double>(length);
}

bool has_finite_vectors(const Attention& kernel, Interpreter& interpreter) {
  const auto is_finite = [&](const Attention::Vectors& vectors, std::int64_t length) {
    bool flag = false;
    interpreter.run(finiteness_test(kernel, vectors, length, {.memory = &flag, .dtype = bool_}));
    return flag;
  };
  return std::ranges::all_of(
             kernel.sums(),
             [&](const Attention::Sum& sum) { return is_finite(sum.values, kernel.width); }) &&
         std::ranges::all_of(kernel.dots, [&](const Attention::Dot& dot) {
           return is_finite(dot.query, dot.depth) && is_finite(dot.key, dot.depth);
         });
}

/// Shares out tasks, each of which is a block of queries and a part of the keys.
template <class T>
class Tasks {
 public:
  Tasks(const Job& job, double work)
      : job_(job),
        geometry_(job.geometry),
        blocks_per_entry_(ceil_div(geometry_.queries, geometry_.tile_queries)),
        size_(RunningSums<T>::size(geometry_)) {
    const std::int64_t blocks = geometry_.batch * blocks_per_entry_;
    const auto wanted =
        static_cast<std::int64_t>(std::clamp<double>(work / kWorkPerThread, 1, thread_count()));
    if (blocks < kLeastBlocksPerThread * wanted) parts_ = parts_for(blocks, job.tiles(), wanted);
    count_ = blocks * parts_;
    queues_ = std::vector<Counter>(std::min(wanted, count_));
    if (parts_ > 1) {
      thread_local Scratch scratch;
      partial_sums_ = scratch.reserve<T>(count_ * size_);
      parts_done_ = std::vector<Counter>(blocks);
    }
  }

  void run() {
    const std::int64_t threads = std::ssize(queues_);
    // The longest tasks go first, so that the threads end together.
    if (threads > 1 && blocks_per_entry_ > 1 && job_.skips_hidden) {
      Worker<T> worker(job_);
      worker.begin(0, 0);
      goes_backwards_ = worker.hides_last_keys();
    }
    parallel_for(threads, [&](std::int64_t thread) {
      Worker<T> worker(job_);
      // A thread begins with tasks that share their keys, and then helps the others.
      for (std::int64_t queue = thread; queue < thread + threads; ++queue)
        drain(queue % threads, worker);
    });
  }

 private:
  struct alignas(kLine) Counter {
    std::atomic<std::int64_t> value = 0;
  };

  void drain(std::int64_t queue, Worker<T>& worker) {
    const std::int64_t first = count_ * queue / std::ssize(queues_);
    const std::int64_t length = count_ * (queue + 1) / std::ssize(queues_) - first;
    std::atomic<std::int64_t>& taken = queues_[queue].value;
    while (taken.load(std::memory_order_relaxed) < length) {
      if (const std::int64_t next = taken++; next < length) run_task(first + next, worker);
    }
  }

  void run_task(std::int64_t task, Worker<T>& worker) {
    const std::int64_t block = task / parts_;
    const std::int64_t part = task % parts_;
    const std::int64_t turn = block % blocks_per_entry_;
    worker.begin(block / blocks_per_entry_,
                 (goes_backwards_ ? blocks_per_entry_ - 1 - turn : turn) * geometry_.tile_queries);
    thread_local Scratch own;
    T* const memory = parts_ > 1 ? partial_sums_ + block * parts_ * size_ : own.reserve<T>(size_);
    worker.gather(worker.sums_at(memory + part * size_), job_.tiles() * part / parts_,
                  job_.tiles() * (part + 1) / parts_);
    // Whichever part ends last merges them all, in an order that is always the same.
    if (parts_ > 1 && ++parts_done_[block].value < parts_) return;
    const RunningSums<T> sums = worker.sums_at(memory);
    for (std::int64_t other = 1; other < parts_; ++other)
      sums.merge(worker.sums_at(memory + other * size_));
    worker.finish(sums);
  }

  const Job& job_;
  const Geometry& geometry_;
  std::int64_t blocks_per_entry_;
  std::int64_t size_;
  std::int64_t parts_ = 1;
  std::int64_t count_ = 0;
  bool goes_backwards_ = false;
  std::vector<Counter> queues_;
  std::vector<Counter> parts_done_;
  T* partial_sums_ = nullptr;
};

}  // namespace

void run(const Attention& kernel, Interpreter& interpreter) {
  const Geometry geometry(kernel);
  const std::vector<kernel::Mask> masks = find_masks(kernel);
  const ScoreCode code(geometry, masks);
  // For few queries, testing the vectors would cost as much as skipping can save.
  const bool skips_hidden =
      !masks.empty() &&
      (kernel.zero_wins || (!geometry.has_few_queries && has_finite_vectors(kernel, interpreter)));
  const double work = work_of(geometry);
  const Job job{geometry, masks, code, skips_hidden, Interrupt::for_work(work)};
  geometry.dtype == float64 ? Tasks<double>(job, work).run() : Tasks<float>(job, work).run();
}

}  // namespace plait::cpu::attention

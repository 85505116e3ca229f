#include "backend/cpu/interpreter.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "backend/cpu/permutation.h"
#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"

namespace plait::cpu {
namespace {

/// The least work, in additions, that pays for handing a share to another thread.
constexpr double kWorkPerThread = 150'000;

/// Kernels over arrays of one size take as many threads, one for so many bytes, whatever their
/// work. Each core then finds in its own cache what the last kernel left there.
constexpr std::int64_t kBytesPerThread = 32 * kKiB;
constexpr std::int64_t kLeastSharedBytes = 384 * kKiB;

/// More shares than threads even out the threads' speeds; fewer keep their streams long.
constexpr std::int64_t kSharesPerThread = 8;

/// What threads that share a row lose at the end of each pass, in additions, for each of them.
constexpr double kWorkOfMeeting = 20'000;

/// What an interpreted step costs however few its elements, in additions.
constexpr double kWorkOfStep = 200;

int threads_for(const kernel::Program& program, double work) {
  double wanted = work / kWorkPerThread;
  // Less work than this cannot touch so many bytes.
  if (work * sizeof(std::int64_t) >= static_cast<double>(kLeastSharedBytes)) {
    std::int64_t bytes = 0;
    for (const kernel::Operand& operand : program.operands) {
      if (operand.memory != nullptr) bytes = std::max(bytes, distinct_bytes(program, operand));
    }
    if (bytes >= kLeastSharedBytes)
      wanted = std::max(wanted, static_cast<double>(bytes) / static_cast<double>(kBytesPerThread));
  }
  return static_cast<int>(std::clamp<double>(wanted, 1, thread_count()));
}

/// Whether the threads would finish sooner by sharing each row tile than by taking whole ones.
bool pays_to_share_length(const Launch& launch, double work, int threads) {
  const Tiling& tiling = launch.tiling;
  if (threads == 1 || tiling.pieces < threads) return false;
  if (tiling.row_tiles == 1) return true;
  const auto tiles = static_cast<double>(tiling.row_tiles);
  const double meetings = tiles * static_cast<double>(launch.code->passes.size());
  return work / threads + meetings * threads * kWorkOfMeeting <
         std::ceil(tiles / threads) * work / tiles;
}

}  // namespace

void Interpreter::run(const kernel::Program& program, FunctionRef<void()> meanwhile) {
  if (try_permutation(program)) {
    meanwhile();
  } else if (gathers_runs(program)) {
    rearranged_ = program;
    --rearranged_.outer_rank;
    run_tiles(rearranged_, meanwhile);
  } else if (repeats_in_short_runs(program)) {
    rearranged_ = program;
    const auto turn = [](Shape& axes) { std::swap(axes.back(), axes[axes.size() - 2]); };
    turn(rearranged_.extents);
    for (kernel::Operand& operand : rearranged_.operands) turn(operand.strides);
    run_tiles(rearranged_, meanwhile);
  } else {
    run_tiles(program, meanwhile);
  }
}

void Interpreter::run_tiles(const kernel::Program& program, FunctionRef<void()> meanwhile) {
  launch_.prepare(program, choose_tiling(program));
  CodeCache::Entry& entry =
      cache_.find(program, launch_.tiling.is_resident(), launch_.tiling.vertical);
  const TileCode& interpreted = *entry.interpreted();
  const auto elements = static_cast<double>(program.rows() * program.row_length());
  const double work = elements * (interpreted.cost + 1) * std::min(interpreted.widest, 4) / 4;
  const int threads = threads_for(program, work);

  CodeCache::Code assembled;
  if (entry.is_warm()) {
    launch_.find_addressing();
    assembled = cache_.assembled(entry, program, launch_.addressing);
  }
  if (assembled) {
    launch_.grow_tiles(*assembled, threads == 1 ? 1 : threads * kSharesPerThread);
  } else {
    entry.add_work(work + interpreted.cost * kWorkOfStep);
  }
  launch_.use(assembled ? *assembled : interpreted);

  launch_.interrupt = program.may_abandon ? Interrupt::for_work(work) : Interrupt();

  if (std::ssize(machines_) < threads) machines_.resize(threads);
  if (pays_to_share_length(launch_, work, threads)) {
    share_length(threads);
    meanwhile();
  } else {
    share_rows(static_cast<int>(std::min<std::int64_t>(threads, launch_.tiling.row_tiles)),
               meanwhile);
  }
}

void Interpreter::share_rows(int threads, FunctionRef<void()> meanwhile) {
  const std::int64_t tiles = launch_.tiling.row_tiles;
  const std::int64_t share = threads == 1 ? tiles : ceil_div(tiles, threads * kSharesPerThread);
  const auto start_of = [&](std::int64_t thread) { return tiles * thread / threads; };
  if (std::ssize(cursors_) < threads) cursors_ = std::vector<Cursor>(threads);
  for (int thread = 0; thread < threads; ++thread) {
    // Nothing is stored before every machine has its memory, so a failure leaves the inputs whole.
    machines_[thread].reserve(launch_);
    cursors_[thread].next.store(start_of(thread), std::memory_order_relaxed);
  }
  parallel_for(threads, [&](std::int64_t thread) {
    if (thread == 0) meanwhile();
    TileMachine& machine = machines_[thread];
    machine.begin();
    // Its own range first, and then what is left of the others'.
    for (int turn = 0; turn < threads; ++turn) {
      const std::int64_t owner = (thread + turn) % threads;
      std::atomic<std::int64_t>& next = cursors_[owner].next;
      const std::int64_t end = start_of(owner + 1);
      while (next.load(std::memory_order_relaxed) < end) {
        const std::int64_t first = next.fetch_add(share);
        if (first < end) machine.run_row_tiles(first, std::min(first + share, end));
      }
    }
    machine.publish();
  });
}

void Interpreter::share_length(int threads) {
  const std::span<TileMachine> machines = std::span(machines_).first(threads);
  const std::size_t passes = launch_.code->passes.size();
  const std::int64_t pieces = launch_.tiling.pieces;
  for (TileMachine& machine : machines) {
    machine.reserve(launch_);
    machine.begin();
  }
  for (std::int64_t tile = 0; tile < launch_.tiling.row_tiles; ++tile) {
    for (std::size_t stage = 0; stage < passes; ++stage) {
      parallel_for(threads, [&](std::int64_t part) {
        TileMachine& machine = machines[part];
        machine.seek_row_tile(tile);
        machine.run_row_section(stage);
        machine.run_pass(stage, pieces * part / threads, pieces * (part + 1) / threads);
        machine.publish();
      });
      TileMachine::combine(machines, stage);
    }
    machines.front().run_row_section(passes);
  }
  machines.front().publish();
}

}  // namespace plait::cpu

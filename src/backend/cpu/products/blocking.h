// How a GEMM is cut up, among threads and for the caches.
#pragma once

#include <cstdint>

#include "backend/cpu/simd/microkernel.h"
#include "base/function_ref.h"

namespace plait::cpu {

struct GemmSizes {
  double terms() const { return static_cast<double>(batch * m * n) * static_cast<double>(k); }

  std::int64_t batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// How sums are cut up. That decides their bits, so it depends on nothing but the sizes, whichever
/// way round m and n are, the microkernel and the count of threads.
struct Depths {
  std::int64_t block;  // The terms that are summed in registers.
  std::int64_t part;   // The terms that one thread sums: whole blocks.
  std::int64_t parts;
};

Depths choose_depths(const GemmSizes& sizes, const Microkernel& kernel);

/// In cycles for an element.
struct GemmCosts {
  double pack_a;
  double pack_b;
  double finish;
};

/// A task is a tile of one entry's result, for one part of k. For each block of k it packs chunks
/// of B, which stay in L2 while strips of A pass.
struct Blocking {
  int threads;
  std::int64_t tile_rows;
  std::int64_t tile_columns;
  std::int64_t chunk_columns;
  std::int64_t strip_rows;
  double cycles;  // An estimate of the whole time.
};

/// `holds_sums` says whether a task needs room of its own for all its sums.
Blocking choose_blocking(const GemmSizes& sizes, const Microkernel& kernel, const Depths& depths,
                         const GemmCosts& costs, bool holds_sums);

/// The size of the fewest equal parts of `total` that are at most `limit`, as a multiple of `unit`.
std::int64_t even_part(std::int64_t total, std::int64_t limit, std::int64_t unit);

/// As many as work of so many cycles is worth.
int threads_for(double cycles);

/// Runs `task(0)` to `task(count - 1)` on so many threads. Each begins with a range of its own, so
/// that it finds in its cache what it left there, and then helps with the others'.
void share_tasks(int threads, std::int64_t count, FunctionRef<void(std::int64_t)> task);

}  // namespace plait::cpu

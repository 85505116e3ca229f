#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "backend/cpu/code_cache.h"
#include "backend/cpu/tile_machine.h"
#include "base/function_ref.h"

namespace plait::cpu {

/// Runs Programs, tile by tile, on as many threads as they are worth.
class Interpreter {
 public:
  void run(const kernel::Program& program) {
    run(program, [] {});
  }
  /// This thread also calls `meanwhile`, if it can while the others make a start.
  void run(const kernel::Program& program, FunctionRef<void()> meanwhile);

 private:
  /// The next tile of a thread's range.
  struct alignas(64) Cursor {
    std::atomic<std::int64_t> next;
  };

  void run_tiles(const kernel::Program& program, FunctionRef<void()> meanwhile);
  void share_rows(int threads, FunctionRef<void()> meanwhile);
  void share_length(int threads);

  CodeCache cache_;
  Launch launch_;
  kernel::Program rearranged_;
  std::vector<TileMachine> machines_;
  std::vector<Cursor> cursors_;
};

}  // namespace plait::cpu

#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include "backend/cuda/driver.h"

namespace plait::cuda {

/// Launches kernels in order. The driver takes longer over a launch than plait does to plan it, so
/// while small kernels come one after another a second thread makes the calls. A lone kernel is
/// launched by its caller, and never waits for that thread to wake.
class Launcher : Pinned {
 public:
  explicit Launcher(const Queue& queue);
  ~Launcher();

  struct Call {
    CUfunction function;
    unsigned blocks;
    unsigned threads;
    /// Whether the function has been launched before, so that only a lost device can fail it.
    bool is_proven;
  };

  /// From one thread at a time.
  void launch(Call call, std::span<const std::byte> arguments);

  /// Returns once the stream has every kernel so far. All other use of the stream comes after this.
  /// Throws, then and ever after, if the second thread has failed to launch one.
  void drain();

  /// For when other code has the stream, and so counts on kernels being in it at once.
  void stop_deferring() { may_defer_ = false; }

 private:
  struct Slot {
    Call call;
    std::vector<std::byte> arguments;
  };

  CUresult make(const Call& call, std::span<const std::byte> arguments) const;
  void note_own_launch();
  void wake();
  void serve();
  void await(std::uint64_t count) const;

  const Driver& driver_ = Driver::get();
  const Queue& queue_;
  std::atomic<bool> may_defer_;
  std::chrono::steady_clock::time_point last_launch_;
  int streak_ = 0;

  std::array<Slot, 256> ring_;
  alignas(64) std::atomic<std::uint64_t> given_ = 0;
  alignas(64) std::atomic<std::uint64_t> made_ = 0;
  alignas(64) std::atomic<bool> is_awake_ = false;
  std::atomic<bool> must_end_ = false;
  std::atomic<CUresult> failure_ = CUDA_SUCCESS;
  std::thread thread_;
};

}  // namespace plait::cuda

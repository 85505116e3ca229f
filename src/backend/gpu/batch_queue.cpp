#include "backend/gpu/batch_queue.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/interrupt.h"

namespace plait::gpu {
namespace {

/// A batch is submitted once it has this many commands, or this much work. Smaller batches start
/// the device sooner, and cost more in submits.
constexpr int kMaxCommands = 32;
constexpr double kPromptOperations = 0x1p28;

/// With this many in flight, recording waits for the oldest.
constexpr std::size_t kMaxBatches = 64;

/// A wait polls for this long before it sleeps, since waking can take over 100 microseconds.
constexpr std::chrono::milliseconds kPollingTime{5};

}  // namespace

bool BatchQueue::fits_one_batch(double operations, std::int64_t most_blocks) const {
  return operations <= most_operations() && most_blocks <= hardware_.max_blocks;
}

void BatchQueue::check_health() const {
  if (failure_) fail<DeviceError>("earlier work failed: {}", *failure_);
}

BatchQueue::Guard BatchQueue::lock_for_command() {
  Guard guard = lock();
  while (in_flight_.size() >= kMaxBatches) {
    const std::uint64_t oldest = in_flight_.front();
    in_flight_.pop_front();
    guard.unlock();
    // The command may be one of several that must all be recorded.
    const detail::InterruptScope uninterrupted(nullptr);
    wait(oldest);
    guard.lock();
  }
  check_health();
  return guard;
}

void BatchQueue::dispatch_in_slices(const Launch& launch,
                                    FunctionRef<void(std::int64_t, std::int64_t)> record) {
  const auto slices = static_cast<std::int64_t>(std::ceil(launch.operations / most_operations()));
  const std::int64_t slice = std::min(ceil_div(launch.blocks, slices), hardware_.max_blocks);
  const std::size_t earlier = in_flight_.size();
  for (std::int64_t first = 0; first < launch.blocks; first += slice) {
    const std::int64_t blocks = std::min(slice, launch.blocks - first);
    record(first, blocks);
    count_command(launch.operations_of(blocks));
  }
  // The wait for room cannot be interrupted, so the batches of one long kernel count as one.
  if (in_flight_.size() <= earlier + 1) return;
  in_flight_.resize(earlier + 1);
  in_flight_.back() = submitted_;
}

void BatchQueue::count_copy(std::int64_t bytes) {
  count_command(static_cast<double>(bytes) * kOperationsPerAccess * 4);
}

void BatchQueue::count_command(double operations) {
  operations_ += operations;
  if (++commands_ >= kMaxCommands || operations_ >= kPromptOperations || is_out_of_room()) submit();
}

/// A failure loses work that has been promised. The queue then refuses all else, so that nothing
/// reads memory which was never written.
void BatchQueue::submit() {
  check_health();
  if (!is_open()) return;
  try {
    submit_apart([&] { submit_open(); });
  } catch (const Error& error) {
    failure_ = error.what();
    throw;
  }
  commands_ = 0;
  operations_ = 0;
}

void BatchQueue::submit_apart(FunctionRef<void()> hand_over) {
  hand_over();
  in_flight_.push_back(++submitted_);
}

std::uint64_t BatchQueue::flush() {
  const Guard guard = lock();
  submit();
  return submitted_;
}

void BatchQueue::wait(std::uint64_t batch) {
  {
    const Guard guard = lock();
    check_health();
    if (batch > submitted_) submit();
  }
  const Interrupt interrupt = Interrupt::current();
  const auto start = std::chrono::steady_clock::now();
  while (!is_done(batch)) {
    interrupt.check();
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    // A software device needs the core more.
    if (waited > kPollingTime || hardware_.is_software) sleep(batch, waited);
  }
}

}  // namespace plait::gpu

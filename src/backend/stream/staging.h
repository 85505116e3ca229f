#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

#include "backend/cpu/thread_pool.h"
#include "backend/stream/queue.h"
#include "base/arithmetic.h"

namespace plait::stream {

/// Copies between ordinary host memory and a device through a ring of pinned buffers: the host
/// fills or drains one while the device copies another. The queue's context must be current.
template <class Api>
class Staging {
 public:
  explicit Staging(const Queue<Api>& queue) : stream_(queue.stream()) {}

  void upload(void* to, std::span<const std::byte> from);
  void download(std::span<std::byte> to, const void* from);

 private:
  /// Larger slots cost less in calls, and more in the first and last, which overlap nothing.
  static constexpr std::size_t kSlotBytes = 8 * kMiB;
  static constexpr std::size_t kSlots = 3;

  struct Slot {
    Owned<void*, typename Api::Result> memory;
    Owned<typename Api::Event, typename Api::Result> done;
  };

  Slot& slot(std::size_t turn);

  const Driver<Api>& driver_ = Driver<Api>::get();
  typename Api::Stream stream_;
  std::mutex mutex_;
  std::vector<Slot> slots_;
  std::size_t next_ = 0;
};

template <class Api>
auto Staging<Api>::slot(std::size_t turn) -> Slot& {
  while (slots_.size() <= turn % kSlots) {
    void* memory = nullptr;
    driver_.check(driver_.allocate_pinned(&memory, kSlotBytes, 0), "pinning host memory");
    Owned<void*, typename Api::Result> pinned(memory, driver_.free_pinned);
    auto done = driver_.make_event();
    slots_.push_back({std::move(pinned), std::move(done)});
  }
  return slots_[turn % kSlots];
}

template <class Api>
void Staging<Api>::upload(void* to, std::span<const std::byte> from) {
  const std::lock_guard guard(mutex_);
  // Even a small copy is staged: the driver reads memory that its owner has pinned after returning.
  for (std::size_t at = 0; at < from.size(); at += kSlotBytes) {
    const std::size_t bytes = std::min(kSlotBytes, from.size() - at);
    const Slot& free = slot(next_++);
    driver_.await(free.done.get());
    cpu::parallel_copy(free.memory.get(), &from[at], static_cast<std::int64_t>(bytes));
    driver_.check(
        driver_.copy_to_device(Driver<Api>::pointer(to, at), free.memory.get(), bytes, stream_),
        "uploading");
    driver_.record(free.done.get(), stream_);
  }
}

template <class Api>
void Staging<Api>::download(std::span<std::byte> to, const void* from) {
  const std::lock_guard guard(mutex_);
  const std::size_t pieces = (to.size() + kSlotBytes - 1) / kSlotBytes;
  const auto bytes_of = [&](std::size_t piece) {
    return std::min(kSlotBytes, to.size() - piece * kSlotBytes);
  };
  for (std::size_t piece = 0, requested = 0; piece < pieces; ++piece) {
    for (; requested < std::min(pieces, piece + kSlots); ++requested) {
      const Slot& free = slot(requested);
      driver_.check(driver_.copy_to_host(free.memory.get(),
                                         Driver<Api>::pointer(from, requested * kSlotBytes),
                                         bytes_of(requested), stream_),
                    "downloading");
      driver_.record(free.done.get(), stream_);
    }
    driver_.await(slot(piece).done.get());
    cpu::parallel_copy(&to[piece * kSlotBytes], slot(piece).memory.get(),
                       static_cast<std::int64_t>(bytes_of(piece)));
  }
}

}  // namespace plait::stream

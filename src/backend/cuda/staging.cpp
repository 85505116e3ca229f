#include "backend/cuda/staging.h"

#include <algorithm>

#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"

namespace plait::cuda {
namespace {

/// Larger slots cost less in calls, and more in the first and last, which overlap nothing.
constexpr std::size_t kSlotBytes = 8 * kMiB;
constexpr std::size_t kSlots = 3;

}  // namespace

Staging::Slot& Staging::slot(std::size_t turn) {
  while (slots_.size() <= turn % kSlots) {
    void* memory = nullptr;
    driver_.check(driver_.allocate_pinned(&memory, kSlotBytes, 0), "pinning host memory");
    Owned<void*> pinned(memory, driver_.free_pinned);
    CUevent event = nullptr;
    driver_.check(driver_.create_event(&event, CU_EVENT_DISABLE_TIMING), "making an event");
    slots_.push_back({std::move(pinned), {event, driver_.destroy_event}});
  }
  return slots_[turn % kSlots];
}

void Staging::record(const Slot& slot) const {
  driver_.check(driver_.record_event(slot.done.get(), stream_), "recording an event");
}

void Staging::await(const Slot& slot) const { driver_.await(slot.done.get()); }

void Staging::upload(CUdeviceptr to, std::span<const std::byte> from) {
  const std::lock_guard guard(mutex_);
  // Even a small copy is staged: the driver reads memory that its owner has pinned after returning.
  for (std::size_t at = 0; at < from.size(); at += kSlotBytes) {
    const std::size_t bytes = std::min(kSlotBytes, from.size() - at);
    const Slot& free = slot(next_++);
    await(free);
    cpu::parallel_copy(free.memory.get(), &from[at], static_cast<std::int64_t>(bytes));
    driver_.check(driver_.copy_to_device(to + at, free.memory.get(), bytes, stream_), "uploading");
    record(free);
  }
}

void Staging::download(std::span<std::byte> to, CUdeviceptr from) {
  const std::lock_guard guard(mutex_);
  const std::size_t pieces = (to.size() + kSlotBytes - 1) / kSlotBytes;
  const auto bytes_of = [&](std::size_t piece) {
    return std::min(kSlotBytes, to.size() - piece * kSlotBytes);
  };
  for (std::size_t piece = 0, requested = 0; piece < pieces; ++piece) {
    for (; requested < std::min(pieces, piece + kSlots); ++requested) {
      const Slot& free = slot(requested);
      driver_.check(driver_.copy_to_host(free.memory.get(), from + requested * kSlotBytes,
                                         bytes_of(requested), stream_),
                    "downloading");
      record(free);
    }
    await(slot(piece));
    cpu::parallel_copy(&to[piece * kSlotBytes], slot(piece).memory.get(),
                       static_cast<std::int64_t>(bytes_of(piece)));
  }
}

}  // namespace plait::cuda

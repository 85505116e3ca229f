#pragma once

#include <array>
#include <optional>

#include "backend/cpu/thread_pool.h"
#include "backend/gpu/staging.h"
#include "backend/stream/queue.h"

namespace plait::stream {

/// Its buffers are pinned memory. Even a small copy goes through them, since the driver reads
/// memory that its owner has pinned after returning. The queue's context must be current.
template <class Api>
class Staging final : public gpu::Staging {
 public:
  explicit Staging(const Queue<Api>& queue) : stream_(queue.stream()) {}

 private:
  struct Slot {
    Owned<void*, typename Api::Result> memory;
    Owned<typename Api::Event, typename Api::Result> done;
  };

  Slot& open(int slot) {
    std::optional<Slot>& made = slots_[slot];
    if (made) return *made;
    void* memory = nullptr;
    driver_.check(driver_.allocate_pinned(&memory, kSlotBytes, 0), "pinning host memory");
    Owned<void*, typename Api::Result> pinned(memory, driver_.free_pinned);
    auto done = driver_.make_event();
    return made.emplace(Slot{std::move(pinned), std::move(done)});
  }

  void send(int slot, std::int64_t offset, std::byte* to,
            std::span<const std::byte> from) override {
    std::byte* room = static_cast<std::byte*>(open(slot).memory.get()) + offset;
    cpu::parallel_copy(room, from.data(), std::ssize(from));
    driver_.check(driver_.copy_to_device(Driver<Api>::pointer(to), room, from.size(), stream_),
                  "uploading");
    driver_.record(open(slot).done.get(), stream_);
  }

  void request(int slot, const std::byte* from, std::int64_t bytes) override {
    driver_.check(
        driver_.copy_to_host(open(slot).memory.get(), Driver<Api>::pointer(from), bytes, stream_),
        "downloading");
    driver_.record(open(slot).done.get(), stream_);
  }

  void receive(int slot, std::span<std::byte> to) override {
    cpu::parallel_copy(to.data(), open(slot).memory.get(), std::ssize(to));
  }

  void wait(int slot) override { driver_.await(open(slot).done.get()); }

  const Driver<Api>& driver_ = Driver<Api>::get();
  typename Api::Stream stream_;
  std::array<std::optional<Slot>, kSlots> slots_;
};

}  // namespace plait::stream

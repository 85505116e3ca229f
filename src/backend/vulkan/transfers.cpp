#include "backend/vulkan/transfers.h"

#include "backend/cpu/thread_pool.h"

namespace plait::vulkan {

void Transfers::copy_in(std::byte* to, std::span<const std::byte> from) {
  const Place place = heap_.find(to);
  // Memory that was freed a moment ago may still be in use, and the host should not wait for that.
  if (place.mapped() != nullptr && queue_.is_done(queue_.last_batch(*place.usage))) {
    cpu::parallel_copy(place.mapped(), from.data(), std::ssize(from));
  } else {
    upload(to, from);
  }
}

void Transfers::copy_out(std::span<std::byte> to, const std::byte* from) {
  const Place place = heap_.find(from);
  if (place.mapped() != nullptr) {
    queue_.wait(queue_.last_batch(*place.usage));
    cpu::parallel_copy(to.data(), place.mapped(), std::ssize(to));
  } else {
    download(to, from);
  }
}

Place Transfers::start_of(int slot) {
  Buffer& buffer = slots_[slot].buffer;
  if (buffer.handle == nullptr)
    buffer = device_.make_buffer(kSlotBytes, kHostMemory, VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  return {&buffer};
}

void Transfers::send(int slot, std::int64_t offset, std::byte* to,
                     std::span<const std::byte> from) {
  const Place room = start_of(slot) + offset;
  cpu::parallel_copy(room.mapped(), from.data(), std::ssize(from));
  slots_[slot].batch = queue_.copy(heap_.find(to), room, std::ssize(from));
}

void Transfers::request(int slot, const std::byte* from, std::int64_t bytes) {
  // The queue does not know that an upload may still have to read the slot.
  if (!queue_.is_done(slots_[slot].batch)) queue_.separate();
  slots_[slot].batch = queue_.copy(start_of(slot), heap_.find(from), bytes);
}

void Transfers::receive(int slot, std::span<std::byte> to) {
  cpu::parallel_copy(to.data(), start_of(slot).mapped(), std::ssize(to));
}

}  // namespace plait::vulkan

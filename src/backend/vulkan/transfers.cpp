#include "backend/vulkan/transfers.h"

#include <algorithm>

#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"

namespace plait::vulkan {
namespace {

/// Larger slots cost less in submits, and more in the first and last, which overlap nothing.
constexpr std::int64_t kSlotBytes = 8 * kMiB;
constexpr std::int64_t kCacheLine = 64;

}  // namespace

Place Transfers::reserve(std::int64_t bytes) {
  if (used_ + bytes > kSlotBytes) {
    const int next = (current_ + 1) % kSlots;
    queue_.wait(slots_[next].batch);
    current_ = next;
    used_ = 0;
  }
  Buffer& buffer = slots_[current_].buffer;
  if (buffer.handle == nullptr) {
    buffer = device_.make_buffer(kSlotBytes, kHostMemory, VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  }
  return {&buffer, std::exchange(used_, used_ + round_up(bytes, kCacheLine))};
}

void Transfers::upload(const Place& to, std::span<const std::byte> from) {
  // Memory that was freed a moment ago may still be in use, and the host should not wait for that.
  if (to.mapped() != nullptr && queue_.is_done(queue_.last_batch(*to.usage))) {
    cpu::parallel_copy(to.mapped(), from.data(), std::ssize(from));
    return;
  }
  const std::lock_guard guard(mutex_);
  for (std::int64_t at = 0; at < std::ssize(from); at += kSlotBytes) {
    const std::int64_t bytes = std::min(kSlotBytes, std::ssize(from) - at);
    const Place staged = reserve(bytes);
    cpu::parallel_copy(staged.mapped(), &from[at], bytes);
    slots_[current_].batch = queue_.copy(to + at, staged, bytes);
  }
}

void Transfers::download(std::span<std::byte> to, const Place& from) {
  if (from.mapped() != nullptr) {
    queue_.wait(queue_.last_batch(*from.usage));
    cpu::parallel_copy(to.data(), from.mapped(), std::ssize(to));
    return;
  }
  const std::lock_guard guard(mutex_);
  const std::int64_t pieces = ceil_div(std::ssize(to), kSlotBytes);
  const auto bytes_of = [&](std::int64_t piece) {
    return std::min(kSlotBytes, std::ssize(to) - piece * kSlotBytes);
  };
  std::array<std::pair<Place, std::uint64_t>, kSlots> in_flight;
  for (std::int64_t piece = 0, requested = 0; piece < pieces; ++piece) {
    for (; requested < std::min(pieces, piece + kSlots); ++requested) {
      const Place staged = reserve(bytes_of(requested));
      slots_[current_].batch =
          queue_.copy(staged, from + requested * kSlotBytes, bytes_of(requested));
      in_flight[requested % kSlots] = {staged, slots_[current_].batch};
    }
    const auto& [staged, batch] = in_flight[piece % kSlots];
    queue_.wait(batch);
    cpu::parallel_copy(&to[piece * kSlotBytes], staged.mapped(), bytes_of(piece));
  }
}

}  // namespace plait::vulkan

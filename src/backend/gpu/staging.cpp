#include "backend/gpu/staging.h"

#include <algorithm>
#include <utility>

namespace plait::gpu {
namespace {

constexpr std::int64_t kCacheLine = 64;

}  // namespace

void Staging::upload(std::byte* to, std::span<const std::byte> from) {
  const std::lock_guard guard(mutex_);
  for (std::int64_t at = 0; at < std::ssize(from); at += kSlotBytes) {
    const std::int64_t bytes = std::min(kSlotBytes, std::ssize(from) - at);
    if (used_ + bytes > kSlotBytes) {
      wait((current_ + 1) % kSlots);
      current_ = (current_ + 1) % kSlots;
      used_ = 0;
    }
    const std::int64_t offset = std::exchange(used_, used_ + round_up(bytes, kCacheLine));
    send(current_, offset, to + at, from.subspan(at, bytes));
  }
}

void Staging::download(std::span<std::byte> to, const std::byte* from) {
  const std::lock_guard guard(mutex_);
  // The device works in order, so it has read a slot's uploads before it writes there. The host
  // must then wait before it fills one again, and the first is sure to have a buffer.
  current_ = kSlots - 1;
  used_ = kSlotBytes;
  const std::int64_t pieces = ceil_div(std::ssize(to), kSlotBytes);
  const auto slot_of = [](std::int64_t piece) { return static_cast<int>(piece % kSlots); };
  const auto bytes_of = [&](std::int64_t piece) {
    return std::min(kSlotBytes, std::ssize(to) - piece * kSlotBytes);
  };
  for (std::int64_t piece = 0, requested = 0; piece < pieces; ++piece) {
    for (; requested < std::min(pieces, piece + kSlots); ++requested)
      request(slot_of(requested), from + requested * kSlotBytes, bytes_of(requested));
    wait(slot_of(piece));
    receive(slot_of(piece), to.subspan(piece * kSlotBytes, bytes_of(piece)));
  }
}

}  // namespace plait::gpu

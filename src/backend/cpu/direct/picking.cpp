// Reads and writes through indices and masks.
#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <type_traits>

#include "backend/cpu/direct/loops.h"
#include "backend/cpu/direct/strides.h"
#include "backend/cpu/thread_pool.h"
#include "base/words.h"

namespace plait::cpu {
namespace {

using kernel::HostRows;
using kernel::Op;

/// The least of a mask that is worth another thread's share.
constexpr std::int64_t kMaskGrain = 1 << 16;

/// A mask is read as words of so many bits.
constexpr std::int64_t kWordBits = 64;

using Bools = std::span<const std::byte>;

/// The first bool is the lowest bit.
std::uint64_t bits_of(const std::byte* bools) {
  constexpr std::uint64_t kGathersLowBits = 0x0102040810204080;
  std::uint64_t bits = 0;
  for (int i = 0; i < kWordBits; i += 8) bits |= load_word(bools + i, 8);
  if (bits == 0) return 0;
  bits = 0;
  for (int i = 0; i < kWordBits; i += 8)
    bits |= load_word(bools + i, 8) * kGathersLowBits >> 56U << i;
  return bits;
}

std::int64_t count_set(Bools bools) {
  // So many fit a byte, and fill whole vectors.
  constexpr std::size_t kRun = 240;
  std::int64_t count = 0;
  for (; bools.size() >= kRun; bools = bools.subspan(kRun)) {
    std::uint8_t own = 0;
    for (const std::byte each : bools.first<kRun>()) own += std::to_integer<std::uint8_t>(each);
    count += own;
  }
  for (const std::byte each : bools) count += std::to_integer<int>(each);
  return count;
}

/// Calls `visit(position, count)` for the bools that are set, in order: a word of them, or one.
template <class Visit>
void for_each_set(Bools bools, Visit visit) {
  const std::int64_t size = std::ssize(bools);
  std::int64_t at = 0;
  for (; at + kWordBits <= size; at += kWordBits) {
    std::uint64_t bits = bits_of(&bools[at]);
    if (~bits == 0) {
      visit(at, kWordBits);
      continue;
    }
    for (; bits != 0; bits &= bits - 1) visit(at + std::countr_zero(bits), 1);
  }
  for (; at < size; ++at) {
    if (bools[at] != std::byte{0}) visit(at, 1);
  }
}

/// Calls `f` with the bytes of a row, as a constant if they are those of an element.
template <class F>
void with_length(std::int64_t bytes, const F& f) {
  constexpr std::int64_t kWidest = itemsize(complex128);
  if (bytes == kWidest) {
    f(std::integral_constant<std::size_t, kWidest>());
  } else if (bytes < kWidest && std::has_single_bit(static_cast<std::uint64_t>(bytes))) {
    with_word(bytes, [&]<class T>() { f(std::integral_constant<std::size_t, sizeof(T)>()); });
  } else {
    f(bytes);
  }
}

template <bool picks_target>
void move_bytes(std::byte* picked, std::byte* in_turn, std::size_t count) {
  std::memcpy(picks_target ? picked : in_turn, picks_target ? in_turn : picked, count);
}

}  // namespace

Bools DirectLoops::Mask::part(std::int64_t share) const {
  const std::int64_t start = std::min(share * share_size, std::ssize(bools));
  return bools.subspan(start, std::min(share_size, std::ssize(bools) - start));
}

std::int64_t DirectLoops::count_mask(Bools bools) {
  mask_.bools = bools;
  // With a share for each thread, each finds in its own cache the bools that it has computed.
  const std::int64_t most = std::min<std::int64_t>(thread_count(), Mask::kMaxShares);
  mask_.shares = std::clamp<std::int64_t>(std::ssize(bools) / kMaskGrain, 1, most);
  mask_.share_size = ceil_div(std::ssize(bools), mask_.shares);
  if (mask_.shares == 1) return count_set(bools);
  const std::span ends = std::span(mask_.starts).subspan(1, mask_.shares);
  parallel_for(mask_.shares,
               [&](std::int64_t share) { ends[share] = count_set(mask_.part(share)); });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  return ends.back();
}

std::optional<std::int64_t> DirectLoops::resolve(const HostArray& indices, std::int64_t extent) {
  const Layout& layout = *indices.layout;
  const std::int64_t count = element_count(layout.shape);
  const bool is_mask = indices.dtype == bool_;
  const std::byte* given = indices.first();
  if (run_length(layout) == 0 || (!is_mask && indices.dtype != int64)) {
    const Layout in_order = row_major(layout.shape);
    const HostArray staged{stage(4), is_mask ? bool_ : int64, &in_order};
    staged.dtype == indices.dtype ? copy(staged, indices) : map(Op::cast, staged, {&indices, 1});
    given = staged.memory;
  }
  if (is_mask) return count_mask(Bools(given, count));

  mask_.bools = {};
  positions_ = std::span(reinterpret_cast<const std::int64_t*>(given), count);
  // The top bit is set by an index below zero or past the end.
  std::uint64_t outside = 0;
  for (const std::uint64_t index : positions_) outside |= index | (extent - 1 - index);
  if (static_cast<std::int64_t>(outside) >= 0) return count;
  if (is_unsigned_integer(indices.dtype)) return std::nullopt;
  const std::span wrapped(reinterpret_cast<std::int64_t*>(stage(4)), count);
  for (std::int64_t i = 0; i < count; ++i) {
    if (positions_[i] < -extent || positions_[i] >= extent) return std::nullopt;
    wrapped[i] = positions_[i] + (positions_[i] < 0 ? extent : 0);
  }
  positions_ = wrapped;
  return count;
}

template <bool picks_target>
void DirectLoops::move_rows(HostRows picked, HostRows in_turn, std::int64_t bytes) const {
  with_length(bytes, [&](auto length) {
    // Copies, which no store of bytes could change.
    const auto mover = [=](std::int64_t first_picked, std::int64_t first_in_turn) {
      const bool are_packed = picked.pitch == bytes && in_turn.pitch == bytes;
      return [=, first = picked.first + first_picked * picked.pitch,
              next = in_turn.first + first_in_turn * in_turn.pitch](std::int64_t at,
                                                                    std::int64_t count) mutable {
        std::byte* row = first + at * picked.pitch;
        if (count > 1 && are_packed) {
          move_bytes<picks_target>(row, next, count * length);
          next += count * length;
          return;
        }
        for (; count > 0; --count, row += picked.pitch, next += in_turn.pitch)
          move_bytes<picks_target>(row, next, length);
      };
    };
    const auto move_share = [&](std::int64_t share) {
      for_each_set(mask_.part(share), mover(share * mask_.share_size, mask_.starts[share]));
    };
    if (mask_.bools.empty()) {
      auto move = mover(0, 0);
#pragma GCC unroll 4
      for (const std::int64_t at : positions_) move(at, 1);
    } else {
      parallel_for(mask_.shares, move_share);
    }
  });
}

void DirectLoops::take(HostRows to, HostRows from, std::int64_t bytes) {
  move_rows<false>(from, to, bytes);
}

void DirectLoops::put(HostRows to, HostRows from, std::int64_t bytes) {
  move_rows<true>(to, from, bytes);
}

}  // namespace plait::cpu

// Reads and writes through indices and masks.
#include <bit>
#include <cstring>
#include <type_traits>

#include "backend/cpu/direct/loops.h"
#include "backend/cpu/direct/strides.h"
#include "base/words.h"

namespace plait::cpu {
namespace {

using kernel::Direct;
using kernel::HostRows;
using kernel::Op;

template <bool picks_target>
void move_rows(HostRows to, HostRows from, Direct::Positions positions, std::int64_t bytes) {
  const std::int64_t count = std::ssize(positions);
  const auto move = [=](auto length) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) {
      std::memcpy(to.first + (picks_target ? positions[i] : i) * to.pitch,
                  from.first + (picks_target ? i : positions[i]) * from.pitch, length);
    }
  };
  if (bytes > 8 || !std::has_single_bit(static_cast<std::uint64_t>(bytes))) {
    move(bytes);
  } else {
    with_word(bytes, [&]<class T>() { move(std::integral_constant<std::size_t, sizeof(T)>()); });
  }
}

}  // namespace

auto DirectLoops::resolve(const HostArray& indices, std::int64_t extent)
    -> std::optional<Positions> {
  const Layout& layout = *indices.layout;
  const std::int64_t count = element_count(layout.shape);
  auto* const positions = reinterpret_cast<std::int64_t*>(stage(4));
  const bool is_mask = indices.dtype == bool_;
  const std::byte* given = indices.first();
  if (run_length(layout) == 0 || (!is_mask && indices.dtype != int64)) {
    const Layout in_order = row_major(layout.shape);
    const HostArray staged{is_mask ? stage(0) : stage(4), is_mask ? bool_ : int64, &in_order};
    staged.dtype == indices.dtype ? copy(staged, indices) : map(Op::cast, staged, {&indices, 1});
    given = staged.memory;
  }
  if (is_mask) {
    std::size_t found = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      positions[found] = i;
      found += std::to_integer<std::size_t>(given[i]);
    }
    return Positions(positions, found);
  }

  const Positions named(reinterpret_cast<const std::int64_t*>(given), count);
  // The top bit is set by an index below zero or past the end.
  std::uint64_t outside = 0;
  for (const std::uint64_t index : named) outside |= index | (extent - 1 - index);
  if (static_cast<std::int64_t>(outside) >= 0) return named;
  if (is_unsigned_integer(indices.dtype)) return std::nullopt;
  for (std::int64_t i = 0; i < count; ++i) {
    if (named[i] < -extent || named[i] >= extent) return std::nullopt;
    positions[i] = named[i] + (named[i] < 0 ? extent : 0);
  }
  return Positions(positions, count);
}

void DirectLoops::take(HostRows to, HostRows from, Positions positions, std::int64_t bytes) {
  move_rows<false>(to, from, positions, bytes);
}

void DirectLoops::put(HostRows to, HostRows from, Positions positions, std::int64_t bytes) {
  move_rows<true>(to, from, positions, bytes);
}

}  // namespace plait::cpu

// Sorts many short rows side by side, a row in each lane, with no branch and no shuffle.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

namespace plait::cpu {

/// Two places in a row, of which the first gets the lesser key.
struct Comparator {
  std::uint16_t low;
  std::uint16_t high;
};

/// Batcher's merge exchange for a row of this length: algorithm 5.2.2M in Knuth.
constexpr void for_each_comparator(unsigned length, auto visit) {
  const unsigned half = std::bit_ceil(length) / 2;
  const auto pass = [&](unsigned distance, unsigned bit, unsigned wanted) {
    for (unsigned i = 0; i + distance < length; ++i) {
      if ((i & bit) == wanted)
        visit(Comparator{static_cast<std::uint16_t>(i), static_cast<std::uint16_t>(i + distance)});
    }
  };
  for (unsigned bit = half; bit > 0; bit /= 2) {
    pass(bit, bit, 0);
    for (unsigned upper = half; upper > bit; upper /= 2) pass(upper - bit, bit, bit);
  }
}

/// `keys` is aligned, and has a cache line for each place: the key that each row has there.
void run_network(std::int32_t* keys, std::span<const Comparator> network);
void run_network(std::int64_t* keys, std::span<const Comparator> network);

}  // namespace plait::cpu

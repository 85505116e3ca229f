// Sorts many short rows side by side, a row in each lane, with no branch and no shuffle.
#pragma once

#include <cstdint>
#include <span>

namespace plait::cpu {

/// Two places in a row, of which the first gets the lesser key.
struct Comparator {
  std::uint16_t low;
  std::uint16_t high;
};

/// `keys` is aligned, and has a cache line for each place: the key that each row has there.
void run_network(std::int32_t* keys, std::span<const Comparator> network);
void run_network(std::int64_t* keys, std::span<const Comparator> network);

}  // namespace plait::cpu

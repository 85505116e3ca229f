// An unstable sort of numbers on one thread, in place. It takes O(n log n) time on any input.
#pragma once

#include <cstdint>
#include <span>

namespace plait::cpu {

void quicksort(std::span<std::int32_t> keys);
void quicksort(std::span<std::int64_t> keys);
void quicksort(std::span<std::uint32_t> keys);
void quicksort(std::span<std::uint64_t> keys);

/// These must be sortable. Doubles are then faster than integers, for which AVX2 has no minimum.
void quicksort(std::span<float> keys);
void quicksort(std::span<double> keys);

/// Whether each is normal, infinite or +0. A vector's minimum may lose any other.
bool are_sortable(std::span<const float> keys);
bool are_sortable(std::span<const double> keys);

}  // namespace plait::cpu

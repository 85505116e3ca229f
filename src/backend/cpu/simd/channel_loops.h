// The inner loop of a depthwise product, in which each lane has a channel of its own.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plait/dtype.h"

namespace plait::cpu {

inline constexpr std::int64_t kLeastChannels = 4;

/// sums[row * pitch + i] = the sum over k below `depth` of a[row * depth + k][i] * b[k][i]
struct ChannelProduct {
  const std::byte* const* a;
  const std::byte* const* b;
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t channels;
  std::byte* sums;
  std::int64_t pitch;
};

using ChannelLoop = void (*)(const ChannelProduct& product);

/// For real floats, which are summed in their compute type. Null for any other dtype.
ChannelLoop find_channel_loop(DType dtype);

}  // namespace plait::cpu

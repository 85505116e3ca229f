#pragma once

#include <cstdint>

#include "plait/tensor.h"

namespace plait::random {

/// 64 random bits for each element, as two uint32 tensors, since not every device has uint64.
struct Words {
  Tensor high;
  Tensor low;

  Tensor joined() const;
};

/// Element `i` is the first half of Philox4x32-10 for the counter `first + i`.
Words philox(std::uint64_t key, std::uint64_t first, const Shape& shape, Device device);

}  // namespace plait::random

#pragma once

#include <utility>

#include "base/dtypes.h"
#include "tensor/promotion.h"

namespace plait {

/// In a floating dtype of at least 32 bits.
inline Tensor widened(Tensor x) {
  const DType wide = compute_type(floating(x.dtype()));
  return astype(std::move(x), wide);
}

}  // namespace plait

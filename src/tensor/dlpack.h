#pragma once

#include <cstdint>
#include <optional>

#include "base/layout.h"
#include "plait/detail/dlpack_abi.h"
#include "plait/tensor.h"

namespace plait::dlpack {

enum class Terms : std::uint8_t {
  lent,    // The consumer only reads, and a write to the tensor goes to a copy.
  shared,  // Both may write. The tensor must stay at its address; see graph/sharing.h.
};

/// As `to_dlpack`, for the elements of `x` whose row-major positions `part` gives.
Managed* share(Tensor& x, const Layout& part, std::optional<void*> stream, Terms terms);

}  // namespace plait::dlpack

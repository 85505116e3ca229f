#pragma once

#include <optional>

#include "base/layout.h"
#include "plait/detail/dlpack_abi.h"
#include "plait/tensor.h"

namespace plait::dlpack {

/// As `to_dlpack`, for the elements of `x` whose row-major positions `part` gives.
Managed* share(Tensor& x, const Layout& part, std::optional<void*> stream);

}  // namespace plait::dlpack

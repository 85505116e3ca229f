// The cost model that chooses how a Contraction runs.
#pragma once

#include "backend/gpu/limits.h"
#include "kernel/arranging.h"

namespace plait::gpu {

struct Route {
  enum class Kernel : std::uint8_t { program, direct, tiled, gemv, library };

  Kernel kernel;
  kernel::RoleSet staged{};  // The tensors that go through a workspace, as in kernel::Staged.
};

/// `product` is left in the order of axes that suits a `gemv`, or what is staged. `has_library`
/// says whether there is a vendor's GEMM for its dtype.
Route choose_route(kernel::Contraction& product, const Limits& limits, bool has_library);

}  // namespace plait::gpu

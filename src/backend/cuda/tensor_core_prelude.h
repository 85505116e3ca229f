#pragma once

#include <string>
#include <string_view>

#include "plait/dtype.h"

namespace plait::cuda {

/// The instructions that kernels for the tensor cores use, as definitions for a prelude.
std::string tensor_core_prelude();

/// That of an operand of the tensor cores. They take float32 as TF32.
std::string_view ptx_name(DType dtype);

}  // namespace plait::cuda

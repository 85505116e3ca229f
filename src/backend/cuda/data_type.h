#pragma once

#include "backend/cuda/libraries_abi.h"
#include "plait/dtype.h"

namespace plait::cuda {

/// What NVIDIA's libraries call a floating dtype.
inline cudaDataType data_type(DType dtype) {
  switch (dtype) {
    case float16: return CUDA_R_16F;
    case bfloat16: return CUDA_R_16BF;
    case float32: return CUDA_R_32F;
    case float64: return CUDA_R_64F;
    case complex64: return CUDA_C_32F;
    default: return CUDA_C_64F;
  }
}

}  // namespace plait::cuda

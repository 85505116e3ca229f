#pragma once

#include <string_view>

#include "graph/calls.h"
#include "plait/tensor.h"

namespace plait {

/// The dtype in which operands of `dtype` are multiplied: another only under an Autocast.
DType product_type(DType dtype);

/// The Contraction of two tensors of any dtypes. `name` is the operation that an error is blamed
/// on.
Tensor contracted(std::string_view name, Tensor a, Tensor b, const graph::ContractionForm& form);

/// `matmul` of real floats that is left for its readers to compute, whatever its size. 16-bit
/// floats give their float32 sums as they are: the error of a score is a factor in its weight.
Tensor scores_matmul(Tensor a, Tensor b);

}  // namespace plait

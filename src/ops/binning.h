#pragma once

#include <cstdint>

#include "plait/tensor.h"

namespace plait {

/// The dtype in which a scatter adds values of `dtype`.
DType scatter_add_type(DType dtype);

/// `matrix[rows]`, for rows that are known to be in range.
Tensor rows_at(Tensor matrix, Tensor rows);

/// `matrix[rows] = values` for the same. Of equal rows the last wins.
void set_rows(Tensor& matrix, Tensor rows, Tensor values);

/// A matrix of `count` rows, each the sum of the rows of `values` that have its number as their
/// key. The dtype is one that a scatter adds in.
Tensor summed_by_key(Tensor values, Tensor keys, std::int64_t count);

}  // namespace plait

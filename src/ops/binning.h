#pragma once

#include <cstdint>

#include "plait/tensor.h"

namespace plait {

/// `matrix[rows]`, for a vector of rows that are known to be in range.
Tensor rows_at(Tensor matrix, Tensor rows);

/// `matrix[rows] = values` for the same. Of equal rows the last wins.
void set_rows(Tensor& matrix, Tensor rows, Tensor values);

/// A matrix of `count` rows, each the sum of the rows of `values` that have its number as their
/// key.
Tensor summed_by_key(Tensor values, Tensor keys, std::int64_t count);

}  // namespace plait

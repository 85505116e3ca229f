// Checks and small operations on batches of matrices. `name` is the operation that an error is
// blamed on.
#pragma once

#include <string_view>

#include "ops/widening.h"
#include "plait/tensor.h"

namespace plait::linalg {

/// These throw ShapeError.
void check_matrices(std::string_view name, const Tensor& x);
void check_square(std::string_view name, const Tensor& x);
/// That `b` is a vector or matrices with as many rows as `a` has, and a batch that broadcasts.
void check_sides(std::string_view name, const Tensor& a, const Tensor& b);

/// Whether any of these bools is set, in any example under `vmap`. It waits for the device.
bool is_any_set(const Tensor& flags);

/// Throws LinAlgError, saying that the matrix `fault`, if any of a batch of bools is set.
void refuse_any(std::string_view name, const Tensor& flags, std::string_view fault);
void check_finite(std::string_view name, const Tensor& x);

Shape batch_of(const Tensor& x);

/// A result in the 16-bit dtype that its input had, if it had one.
Tensor narrowed(Tensor result, DType input);

/// An identity of this size for each matrix of `x`.
Tensor identities(const Tensor& x, std::int64_t size);
Tensor adjoint(Tensor x);
/// Some positions of an axis that is counted from the end.
Tensor span_of(Tensor x, int axis, std::int64_t start, std::int64_t stop);

/// Vectors as matrices of one row, which scale columns; or of one column, which scale rows.
Tensor as_row(Tensor vectors);
Tensor as_column(Tensor vectors);

/// A number for each matrix, in a shape that broadcasts against them.
Tensor as_matrix(Tensor numbers);

Tensor squared_size(const Tensor& x);
/// The size of each element's larger part. Unlike `abs`, it cannot overflow.
Tensor largest_part(const Tensor& x);
/// Part by part, so that an infinite part does not make the other NaN.
Tensor times_real(const Tensor& x, const Tensor& factor);
/// With zero where the divisor is zero, in its derivative too.
Tensor quotient_or_zero(Tensor dividend, const Tensor& divisor);

}  // namespace plait::linalg

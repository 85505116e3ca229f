#include "linalg/ties.h"

#include <vector>

#include "base/dtypes.h"
#include "linalg/matrices.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/products.h"
#include "plait/reduction.h"

namespace plait::linalg {
namespace {

/// Numbers with no simple relation to each other.
Tensor general_vector(std::int64_t size, const Tensor& like) {
  return log(arange(3, size + 3, 1, {real_type(like.dtype()), like.device()}));
}

}  // namespace

Tensor mixed_at_ties(Tensor vectors, const Tensor& values) {
  const std::int64_t k = values.shape(-1);
  const Tensor is_tied = (as_row(values) == as_column(values)) & as_row(imag(values) == 0);
  const Tensor has_tie = sum(is_tied, -1) > 1;
  if (!is_any_set(has_tie)) return vectors;
  // A reflection for each set of equal values.
  const Tensor u = general_vector(k, values);
  const Tensor lengths = sum(where(is_tied, u * u, 0), -1);
  const Tensor mixing = eye(k, {u.dtype(), u.device()}) -
                        where(is_tied & as_row(has_tie), 2 * as_column(u) * as_row(u / lengths), 0);
  return concat(
      {matmul(span_of(vectors, -1, 0, k), mixing), span_of(vectors, -1, k, vectors.shape(-1))}, -1);
}

Tensor mixed_at_zeros(Tensor vectors, const Tensor& values) {
  if (vectors.shape(-2) == values.shape(-1) || !is_any_set(values == 0)) return vectors;
  std::vector<Padding> widths(values.ndim());
  widths.back().after = vectors.shape(-1) - values.shape(-1);
  const Tensor is_set = as_row(pad(values, widths) != 0);
  const Tensor set = where(is_set, vectors, 0);
  Tensor normal = as_column(general_vector(vectors.shape(-2), values));
  // The second round takes out what rounding has left of the first.
  for (int round = 0; round < 2; ++round)
    normal = normal - matmul(set, matmul(adjoint(set), normal));
  const Tensor length = sum(squared_size(normal), -2, keepdims);
  const Tensor shares = quotient_or_zero(matmul(adjoint(normal), vectors), length);
  return where(is_set, vectors, vectors - 2 * normal * shares);
}

}  // namespace plait::linalg

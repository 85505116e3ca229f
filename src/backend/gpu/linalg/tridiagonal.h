// The eigenvalues and vectors of a real, symmetric matrix of three diagonals. Both take a fixed
// number of steps, so nothing can fail to converge and the host reads nothing.
#pragma once

#include "backend/gpu/linalg/dispatcher.h"

namespace plait::gpu::linalg {

/// Its elements are finite, and the largest is not near the end of their range.
struct Tridiagonal {
  Matrix diagonal;
  Matrix beside;
};

/// Fills `values` with as many of the largest as it has rows, in ascending order.
void find_eigenvalues(Dispatcher& gpu, const Tridiagonal& t, const Matrix& values);

/// In the ascending order of their values.
Matrix find_eigenvectors(Dispatcher& gpu, const Tridiagonal& t);

}  // namespace plait::gpu::linalg

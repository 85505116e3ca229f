// LU and Cholesky, of squares and in their place.
#pragma once

#include "backend/gpu/linalg/dispatcher.h"

namespace plait::gpu::linalg {

/// With partial pivoting. `pivots` are rows, counted from 1.
void factorise_lu(Dispatcher& gpu, const Matrix& a, const Matrix& pivots);

/// Takes what that has left, and replaces `sides` by the solutions.
void solve_lu(Dispatcher& gpu, const Matrix& lu, const Matrix& pivots, const Matrix& sides);

/// Of the lower triangle, and spoils the other. Sets `status` to one where a matrix is not positive
/// definite, and leaves it alone elsewhere.
void factorise_cholesky(Dispatcher& gpu, const Matrix& a, const Matrix& status);

}  // namespace plait::gpu::linalg

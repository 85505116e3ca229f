// Reflections that bring a matrix to a real one of two or three diagonals. Both spoil the matrix.
#pragma once

#include "backend/gpu/linalg/householder.h"
#include "backend/gpu/linalg/tridiagonal.h"

namespace plait::gpu::linalg {

/// The Hermitian matrix with the lower triangle of `a` is Q * t * adjoint(Q).
struct Tridiagonalised {
  Tridiagonal t;  // Its diagonal is a view of that of `a`.
  Reflections q;  // Of all rows but the first.
};
Tridiagonalised tridiagonalise(Dispatcher& gpu, const Matrix& a);

/// A matrix with no fewer rows than columns is left * B * adjoint(right), for an upper bidiagonal
/// B.
struct Bidiagonalised {
  Matrix chain;  // B's elements, from its diagonal and from above that in turn.
  Reflections left;
  Reflections right;  // Of all rows but the first.
};
Bidiagonalised bidiagonalise(Dispatcher& gpu, const Matrix& a);

}  // namespace plait::gpu::linalg

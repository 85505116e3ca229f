// Householder's reflections, and QR.
#pragma once

#include "backend/gpu/linalg/dispatcher.h"

namespace plait::gpu::linalg {

/// A unitary Q, as the product of reflections I - w * adjoint(v), each of which leaves one more row
/// alone than the last. They are LAPACK's, with w = tau * v, so signs come out as they do there.
class Reflections {
 public:
  /// With room for `count` of them, in the batch and the dtype of `like`.
  Reflections(Dispatcher& gpu, const Matrix& like, std::int64_t rows, std::int64_t count);

  /// Adds the one whose adjoint takes `x` to a real multiple of the first unit vector. That
  /// multiple goes to `length`, which is no part of `x`.
  void add(const Matrix& x, const Matrix& length);

  /// Those of the latest, without the rows that it leaves alone.
  Matrix v() const { return v_.from(count_ - 1, count_ - 1).left(1); }
  Matrix w() const { return w_.from(count_ - 1, count_ - 1).left(1); }

  /// x = Q * x.
  void apply(const Matrix& x) const;
  /// Applies the adjoint of the latest few to `x`, which has only the rows that they change.
  void apply_adjoint_of_latest(std::int64_t count, const Matrix& x) const;

 private:
  Dispatcher& gpu_;
  Matrix v_;
  Matrix w_;
  std::int64_t count_ = 0;
};

/// Leaves R in the upper triangle, and returns Q.
Reflections factorise_qr(Dispatcher& gpu, const Matrix& a);

}  // namespace plait::gpu::linalg

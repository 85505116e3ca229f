#pragma once

#include <algorithm>

#include "kernel/contraction.h"

namespace plait::kernel {

/// Factorises a batch of matrices as LAPACK does. Every matrix is dense and column-major, each
/// straight after the last. Nothing is empty, and no memory is shared.
struct Factorisation {
  enum class Method : std::uint8_t {
    lu,        // Leaves L and U. `values` are the pivots' rows, as indices from 1.
    cholesky,  // Of the lower triangle, in its place.
    qr,        // Leaves R in the upper triangle. `left` is Q.
    eigh,      // Of the lower triangle. `values` are real, and `matrices` become the vectors.
    eig,       // `values` are complex, and `right` the vectors. In a real dtype a conjugate pair's
               // two columns are the real and imaginary parts of the first.
    svd,       // With no fewer rows than columns. `values` are real, `left` is U and `right` is V.
  };

  Method method;
  DType dtype;  // Floating, with parts of 32 or 64 bits.
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  /// How many vectors each matrix is to have, if any. For `lu`, how many right-hand sides there are
  /// in `right`, which become the solutions.
  std::int64_t vectors = 0;

  Memory matrices = nullptr;  // Overwritten.
  Memory values = nullptr;
  Memory left = nullptr;
  Memory right = nullptr;
  /// An int32 for each matrix: other than zero if it is not positive definite, or did not converge.
  /// `lu` and `qr` leave nothing of meaning.
  Memory status = nullptr;

  std::int64_t diagonal() const { return std::min(rows, columns); }
};

}  // namespace plait::kernel

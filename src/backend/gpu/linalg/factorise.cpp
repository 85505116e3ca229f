#include "backend/gpu/linalg/factorise.h"

#include "backend/gpu/linalg/blas.h"
#include "backend/gpu/linalg/elimination.h"
#include "backend/gpu/linalg/reduction.h"

namespace plait::gpu::linalg {
namespace {

using Method = kernel::Factorisation::Method;

/// A batch is taken in groups of about so many elements, which bounds the temporaries.
constexpr std::int64_t kGroupElements = 1 << 23;

/// From so many rows for each column on, an SVD is sooner taken of QR's triangle.
constexpr std::int64_t kLeastTallness = 2;

/// The signs of a diagonal, reversed in the first few matrices.
constexpr Routine kSigns{R"(
to[row, column] = row == column ? times_sign_F(F(entry < reversed ? -1 : 1), r[row, row]) : F(0);
)"};

void qr(Dispatcher& gpu, const Matrix& a, const Matrix& q) {
  set_identity(gpu, q);
  factorise_qr(gpu, a).apply(q);
}

void eigh(Dispatcher& gpu, const Matrix& a, const Matrix& values, bool with_vectors) {
  const auto [t, q] = tridiagonalise(gpu, a);
  find_eigenvalues(gpu, t, values);
  if (!with_vectors) return;
  const Matrix vectors = find_eigenvectors(gpu, t);
  if (is_complex(a.dtype)) set_zero(gpu, a);
  copy(gpu, a.real_parts(), vectors);
  q.apply(a.from(1, 0));
}

/// The right singular vectors of the bidiagonal matrices, and then in the batch the left ones.
///
/// The eigenvector of `t` for -s has -v and u in alternate rows. Taken apart, they are orthogonal
/// to the others only within a rounding over s. Mending that by QR, from the largest value down,
/// moves their products with s by only a rounding, and completes the bases where s is zero.
Matrix find_singular_vectors(Dispatcher& gpu, const Tridiagonal& t) {
  const std::int64_t n = t.diagonal.rows / 2;
  const std::int64_t batch = t.diagonal.batch;
  const Matrix rough = gpu.temporary(t.diagonal.dtype, 2 * batch, n, n);
  {
    const Matrix joint = find_eigenvectors(gpu, t);
    for (const int side : {0, 1})
      copy(gpu, rough.entries(side * batch, batch), joint.from(side, 0).every_other_row());
  }
  const Reflections q = factorise_qr(gpu, rough);
  Matrix vectors = gpu.temporary(rough, n, n);
  gpu.run(kSigns, {n, n}, {output("to", vectors), input("r", rough), number("reversed", batch)});
  q.apply(vectors);
  return vectors;
}

/// `u` has no columns if no vectors are wanted. Otherwise it is the identity to begin with.
void svd(Dispatcher& gpu, const Matrix& a, const Matrix& values, const Matrix& u, const Matrix& v) {
  const std::int64_t n = a.columns;
  if (a.rows >= kLeastTallness * n) {
    const Reflections q = factorise_qr(gpu, a);
    const Matrix r = gpu.temporary(a, n, n);
    set_zero(gpu, r);
    copy_upper(gpu, r, a);
    svd(gpu, r, values, u.block(0, 0, n, std::min(n, u.columns)), v);
    q.apply(u);
    return;
  }

  // With this chain beside a diagonal of zeros, the eigenvalues are plus and minus the singular
  // values (Golub and Kahan, 1965).
  const auto [chain, left, right] = bidiagonalise(gpu, a);
  const Tridiagonal t{gpu.temporary(chain, 2 * n, 1), chain};
  set_zero(gpu, t.diagonal);
  find_eigenvalues(gpu, t, values.reversed_rows());
  if (u.columns == 0) return;

  const Matrix vectors = find_singular_vectors(gpu, t);
  if (is_complex(a.dtype)) set_zero(gpu, v);
  copy(gpu, v.real_parts(), vectors.entries(0, a.batch));
  copy(gpu, u.block(0, 0, n, n).real_parts(), vectors.entries(a.batch, a.batch));
  left.apply(u);
  right.apply(v.from(1, 0));
}

void factorise_group(Dispatcher& gpu, const kernel::Factorisation& job, std::int64_t first,
                     std::int64_t count) {
  const auto view = [&](kernel::Memory memory, DType dtype, std::int64_t rows,
                        std::int64_t columns) {
    const std::shared_ptr<void> unowned(std::shared_ptr<void>(), memory);
    return Matrix::dense(unowned, dtype, job.batch, rows, columns).entries(first, count);
  };
  const std::int64_t n = job.columns;
  const Matrix a = view(job.matrices, job.dtype, job.rows, n);
  const Matrix left = view(job.left, job.dtype, job.rows, job.vectors);
  const Matrix values = view(job.values, real_type(job.dtype), n, 1);
  set_zero(gpu, view(job.status, float32, 1, 1));  // An int32 zero has the same bits.
  switch (job.method) {
    case Method::lu: {
      const Matrix pivots = view(job.values, gpu.limits().index_dtype, n, 1);
      factorise_lu(gpu, a, pivots);
      solve_lu(gpu, a, pivots, view(job.right, job.dtype, n, job.vectors));
      break;
    }
    case Method::cholesky: factorise_cholesky(gpu, a, view(job.status, int32, 1, 1)); break;
    case Method::qr: qr(gpu, a, left); break;
    case Method::eigh: eigh(gpu, a, values, job.vectors > 0); break;
    case Method::svd:
      set_identity(gpu, left);
      svd(gpu, a, values, left, view(job.right, job.dtype, n, n));
      break;
    case Method::eig: internal_error("eig went to a GPU that has no library for it");
  }
}

}  // namespace

void factorise(Dispatcher& gpu, const kernel::Factorisation& job) {
  const std::int64_t widest = std::max(job.columns, job.vectors);
  if (std::max(job.rows, widest) >= kNarrowIndexLimit)
    fail<ShapeError>("linalg: a GPU's matrices have fewer than 2^30 rows and columns");
  const std::int64_t group = std::max<std::int64_t>(kGroupElements / (job.rows * widest), 1);
  for (std::int64_t first = 0; first < job.batch; first += group)
    factorise_group(gpu, job, first, std::min(group, job.batch - first));
}

}  // namespace plait::gpu::linalg

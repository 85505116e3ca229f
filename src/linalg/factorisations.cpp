#include <algorithm>
#include <utility>

#include "base/dtypes.h"
#include "linalg/derivatives.h"
#include "linalg/library.h"
#include "linalg/matrices.h"
#include "linalg/tangents.h"
#include "linalg/ties.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"
#include "tensor/mode.h"
#include "tensor/primitives.h"
#include "tensor/tape.h"

namespace plait::linalg {
namespace {

using Tangents = Tensors (*)(const Tensors& factors, const Tensor& tangent);

/// The saved values are the input, and then the outputs.
Tensors outputs_at(const tape::Visit& visit) {
  Tensors outputs(visit.saved.begin() + 1, visit.saved.end());
  for (int i = 0; i < std::ssize(outputs) && tape::mode().records; ++i)
    outputs[i] = tape::derived(outputs[i], tape::Port{i}, visit.step);
  return outputs;
}

tape::Formulas rule_of(const Derivative& derivative, Tangents tangents) {
  return {[derivative](const tape::Visit& visit) {
            const Tensor& x = visit.saved[0];
            return x.size() == 0 ? Tensors{zeros_like(x)}
                                 : derivative({x}, outputs_at(visit), visit.gradients);
          },
          [tangents](const tape::Visit& visit, const Tensors& given) {
            return given[0].size() == 0 ? Tensors(visit.step->outputs)
                                        : tangents(outputs_at(visit), given[0]);
          }};
}

/// Factorises in a dtype that libraries take, and records the derivative. That must know which
/// outputs were not used, which `custom_vjp` would not tell it.
template <class Parts>
Tensors factorised(Tensor x, const Parts& parts, const Derivative& derivative, Tangents tangents) {
  const DType dtype = x.dtype();
  x = widened(std::move(x));
  tape::Entry entry(x);
  Tensors results = parts(detach(x));
  if (entry) {
    entry.set(rule_of(derivative, tangents), x);
    for (const Tensor& result : results) entry.save(result);
  }
  results = entry.finish(std::move(results));
  for (Tensor& result : results) {
    if (!is_complex(result.dtype())) result = narrowed(std::move(result), dtype);
  }
  return results;
}

/// The derivative of values needs the vectors too.
bool needs_vectors(const Tensor& x) { return x.requires_grad() && tape::mode().records; }

Tensor no_values(const Tensor& x, DType dtype) {
  return zeros(joined(batch_of(x), {std::min(x.shape(-2), x.shape(-1))}), {dtype, x.device()});
}

/// A basis for an empty matrix, or for an empty batch.
Tensor any_basis(const Tensor& x, std::int64_t rows, std::int64_t columns) {
  return broadcast_to(eye(rows, columns, 0, {x.dtype(), x.device()}),
                      joined(batch_of(x), {rows, columns}));
}

/// The matrix whose lower triangle libraries are to read.
Tensor with_lower(Tensor x, Triangle triangle) {
  return triangle == Triangle::lower ? std::move(x) : adjoint(std::move(x));
}

Tensors eigh_parts(std::string_view name, const Tensor& x, bool with_vectors) {
  if (x.size() == 0) return {no_values(x, real_type(x.dtype())), x};
  const Factors found = factorise(name, Method::eigh, tril(x), with_vectors ? x.shape(-1) : 0);
  return {found.values, found.matrices};
}

Tensors eig_parts(std::string_view name, const Tensor& x, bool with_vectors) {
  const DType dtype = complex_type(x.dtype());
  if (x.size() == 0) return {no_values(x, dtype), astype(x, dtype)};
  const Factors found = factorise(name, Method::eig, x, with_vectors ? x.shape(-1) : 0);
  const Tensor& v = found.right;
  if (!with_vectors || is_complex(x.dtype())) return {found.values, v};
  const Tensor turn = as_row(imag(found.values));
  return {found.values,
          primitive::complex(where(turn < 0, roll(v, {1}, -1), v),
                             where(turn > 0, roll(v, {-1}, -1), where(turn < 0, -v, 0)))};
}

/// With no basis, only the values have a value.
Tensors svd_parts(std::string_view name, const Tensor& x, std::optional<Basis> basis) {
  const std::int64_t m = x.shape(-2);
  const std::int64_t n = x.shape(-1);
  const std::int64_t vectors = !basis                     ? 0
                               : basis == Basis::complete ? std::max(m, n)
                                                          : std::min(m, n);
  if (x.size() == 0) {
    return {any_basis(x, m, std::min(m, vectors)), no_values(x, real_type(x.dtype())),
            any_basis(x, std::min(n, vectors), n)};
  }
  const Factors found = factorise(name, Method::svd, m < n ? adjoint(x) : x, vectors);
  if (!basis) return {{}, found.values, {}};
  return {m < n ? found.right : found.left, found.values,
          adjoint(m < n ? found.left : found.right)};
}

}  // namespace

Tensor cholesky(Tensor x, Triangle triangle) {
  check_square("cholesky", x);
  const auto parts = [](const Tensor& a) {
    return Tensors{a.size() == 0 ? a
                                 : tril(factorise("cholesky", Method::cholesky, tril(a)).matrices)};
  };
  return with_lower(factorised(with_lower(std::move(x), triangle), parts, cholesky_gradient,
                               cholesky_tangents)[0],
                    triangle);
}

Qr qr(Tensor x, Basis basis) {
  check_matrices("qr", x);
  const std::int64_t m = x.shape(-2);
  const std::int64_t k = basis == Basis::complete ? m : std::min(m, x.shape(-1));
  const auto parts = [&](const Tensor& a) -> Tensors {
    if (a.size() == 0) return {any_basis(a, m, k), span_of(a, -2, 0, k)};
    const Factors found = factorise("qr", Method::qr, a, k);
    return {found.left, triu(span_of(found.matrices, -2, 0, k))};
  };
  const Tensors found = factorised(std::move(x), parts, qr_gradient, qr_tangents);
  return {found[0], found[1]};
}

Svd svd(Tensor x, Basis basis) {
  check_matrices("svd", x);
  const auto parts = [&, mixes = needs_vectors(x)](const Tensor& a) {
    Tensors found = svd_parts("svd", a, basis);
    if (!mixes) return found;
    const auto mixed = [&s = found[1]](Tensor vectors) {
      return mixed_at_zeros(mixed_at_ties(std::move(vectors), s), s);
    };
    return Tensors{mixed(found[0]), found[1], adjoint(mixed(adjoint(found[2])))};
  };
  const Tensors found = factorised(std::move(x), parts, svd_gradient, svd_tangents);
  return {found[0], found[1], found[2]};
}

Tensor svdvals(Tensor x) {
  check_matrices("svdvals", x);
  if (needs_vectors(x)) return svd(std::move(x), Basis::reduced).s;
  const DType dtype = x.dtype();
  return narrowed(svd_parts("svdvals", widened(std::move(x)), {})[1], dtype);
}

Eig eigh(Tensor x, Triangle triangle) {
  check_square("eigh", x);
  const auto parts = [mixes = needs_vectors(x)](const Tensor& a) {
    Tensors found = eigh_parts("eigh", a, true);
    if (mixes) found[1] = mixed_at_ties(found[1], found[0]);
    return found;
  };
  const Tensors found =
      factorised(with_lower(std::move(x), triangle), parts, eigh_gradient, eigh_tangents);
  return {found[0], found[1]};
}

Tensor eigvalsh(Tensor x, Triangle triangle) {
  check_square("eigvalsh", x);
  if (needs_vectors(x)) return eigh(std::move(x), triangle).eigenvalues;
  const DType dtype = x.dtype();
  return narrowed(eigh_parts("eigvalsh", with_lower(widened(std::move(x)), triangle), false)[0],
                  dtype);
}

Eig eig(Tensor x) {
  check_square("eig", x);
  const auto parts = [mixes = needs_vectors(x)](const Tensor& a) {
    Tensors found = eig_parts("eig", a, true);
    if (!mixes) return found;
    const Tensor vectors = mixed_at_ties(found[1], found[0]);
    return Tensors{found[0], vectors / vector_norm(vectors, -2, keepdims)};
  };
  const Tensors found = factorised(std::move(x), parts, eig_gradient, eig_tangents);
  return {found[0], found[1]};
}

Tensor eigvals(Tensor x) {
  check_square("eigvals", x);
  if (needs_vectors(x)) return eig(std::move(x)).eigenvalues;
  return eig_parts("eigvals", widened(std::move(x)), false)[0];
}

}  // namespace plait::linalg

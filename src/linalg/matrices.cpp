#include "linalg/matrices.h"

#include <utility>
#include <vector>

#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait::linalg {

void check_matrices(std::string_view name, const Tensor& x) {
  if (x.ndim() < 2) fail<ShapeError>("{}: shape {} is not that of matrices", name, x.shape());
}

void check_square(std::string_view name, const Tensor& x) {
  check_matrices(name, x);
  if (x.shape(-1) != x.shape(-2))
    fail<ShapeError>("{}: shape {} is not that of square matrices", name, x.shape());
}

void check_sides(std::string_view name, const Tensor& a, const Tensor& b) {
  if (b.ndim() == 0 || b.shape(b.ndim() == 1 ? -1 : -2) != a.shape(-2)) {
    fail<ShapeError>("{}: matrices of shape {} need right-hand sides of {} rows, not of shape {}",
                     name, a.shape(), a.shape(-2), b.shape());
  }
  if (b.ndim() > 1 && !can_broadcast(batch_of(a), batch_of(b)))
    fail<ShapeError>("{}: the batches of {} and {} do not broadcast", name, a.shape(), b.shape());
}

bool is_any_set(const Tensor& flags) { return any(mapping::all_examples(flags)).item<bool>(); }

void refuse_any(std::string_view name, const Tensor& flags, std::string_view fault) {
  const Tensor failed = mapping::all_examples(flags);
  if (failed.size() == 0 || !is_any_set(failed)) return;
  if (failed.ndim() == 0) fail<LinAlgError>("{}: the matrix {}", name, fault);
  auto position = argmax(failed).item<std::int64_t>();
  Shape entry = failed.shape();
  for (int axis = entry.size() - 1; axis >= 0; --axis) {
    entry[axis] = position % failed.shape(axis);
    position /= failed.shape(axis);
  }
  fail<LinAlgError>("{}: the matrix at {} of the batch {}", name, entry, fault);
}

void check_finite(std::string_view name, const Tensor& x) {
  refuse_any(name, any(!isfinite(x), {-2, -1}), "has an infinity or a NaN");
}

Shape batch_of(const Tensor& x) { return sub_shape(x.shape(), 0, x.ndim() - 2); }

Tensor narrowed(Tensor result, DType input) {
  return is_half(floating(input)) ? astype(std::move(result), floating(input)) : std::move(result);
}

Tensor identities(const Tensor& x, std::int64_t size) {
  return broadcast_to(eye(size, {x.dtype(), x.device()}), joined(batch_of(x), {size, size}));
}

Tensor adjoint(Tensor x) { return matrix_transpose(conj(std::move(x))); }

Tensor span_of(Tensor x, int axis, std::int64_t start, std::int64_t stop) {
  std::vector<Index> indices{ellipsis, Slice(start, stop)};
  indices.resize(1 - axis, Slice());
  return subscript(std::move(x), indices);
}

Tensor as_row(Tensor vectors) { return expand_dims(std::move(vectors), -2); }
Tensor as_column(Tensor vectors) { return expand_dims(std::move(vectors), -1); }
Tensor as_matrix(Tensor numbers) { return expand_dims(std::move(numbers), {-2, -1}); }

Tensor squared_size(const Tensor& x) {
  return is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : square(x);
}

Tensor largest_part(const Tensor& x) {
  return is_complex(x.dtype()) ? maximum(abs(real(x)), abs(imag(x))) : abs(x);
}

Tensor times_real(const Tensor& x, const Tensor& factor) {
  if (!is_complex(x.dtype())) return x * factor;
  return primitive::complex(real(x) * factor, imag(x) * factor);
}

Tensor quotient_or_zero(Tensor dividend, const Tensor& divisor) {
  const Tensor is_zero = divisor == 0;
  return where(is_zero, 0, std::move(dividend) / where(is_zero, 1, divisor));
}

}  // namespace plait::linalg

// Determinants that overflow or underflow only where the result does. Powers of two are kept apart
// as exponents, which changes no rounding.
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "linalg/matrices.h"
#include "linalg/systems.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"

namespace plait::linalg {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// So many mantissas can be multiplied, in any order, within the range of float32.
constexpr std::int64_t kSafeFactors = 64;

/// The number mantissa * 2^exponent. The exponent is a whole number in a real float.
struct Scaled {
  Tensor mantissa;
  Tensor exponent;
};

int max_exponent(DType dtype) { return real_type(dtype) == float64 ? 1024 : 128; }

/// `pow` may be a few units off in the last place, which Veltkamp's splitting rounds away.
Tensor power_of_two(const Tensor& exponent) {
  const Tensor rough = pow(2, exponent);
  const Tensor spread = rough * 4097;
  return spread - (spread - rough);
}

/// x * 2^exponent, in three factors, since the power itself may be out of range.
Tensor ldexp(const Tensor& x, const Tensor& exponent) {
  // This takes the least subnormal past the largest float, and the reverse.
  const double furthest = 2.5 * max_exponent(x.dtype());
  const Tensor whole = clip(exponent, -furthest, furthest);
  const Tensor third = trunc(whole / 3);
  const Tensor factor = power_of_two(third);
  return times_real(times_real(times_real(x, factor), factor), power_of_two(whole - 2 * third));
}

Tensor finite_or_zero(const Tensor& x) { return where(isfinite(x), x, 0); }

/// That of the nearest power of two, or minus infinity for zero.
Tensor exponent_of(const Tensor& x) { return round(log2(largest_part(detach(x)))); }

/// The product along the last axis.
Scaled product(Tensor x) {
  Tensor total = zeros({}, {real_type(x.dtype()), x.device()});
  while (true) {
    const Tensor exponents = finite_or_zero(exponent_of(x));
    total = std::move(total) + sum(exponents, -1);
    x = ldexp(x, -exponents);
    const std::int64_t count = x.shape(-1);
    if (count <= kSafeFactors) return {prod(std::move(x), -1), total};
    std::vector<Padding> widths(x.ndim());
    widths.back().after = round_up(count, kSafeFactors) - count;
    const Shape groups = joined(sub_shape(x.shape(), 0, x.ndim() - 1),
                                {ceil_div(count, kSafeFactors), kSafeFactors});
    x = prod(reshape(pad(std::move(x), widths, PadMode::constant, 1), groups), -1);
  }
}

/// Powers of two for the rows and columns of matrices whose elements are so far from one that
/// elimination might overflow or underflow. Ordinary matrices are left as they are.
class Equilibration {
 public:
  explicit Equilibration(const Tensor& x)
      : shifts_(zeros({}, {real_type(x.dtype()), x.device()})), total_(shifts_) {
    const double far = std::ldexp(1.0, max_exponent(x.dtype()) / 4);
    const Tensor sizes = largest_part(detach(x));
    const Tensor is_far = any((sizes > far) | ((sizes < 1 / far) & (sizes != 0)), {-2, -1});
    is_needed_ = is_any_set(is_far);
    if (!is_needed_) return;
    const Tensor exponents = where(as_matrix(is_far), exponent_of(x), -kInfinity);
    const Tensor rows = finite_or_zero(max(exponents, -1, keepdims));
    const Tensor columns = finite_or_zero(max(exponents - rows, -2, keepdims));
    shifts_ = rows + columns;
    total_ = sum(rows, {-2, -1}) + sum(columns, {-2, -1});
  }

  /// Divides each element by the powers of its row and its column.
  Tensor applied(const Tensor& x) const { return is_needed_ ? ldexp(x, -shifts_) : x; }
  /// The same, and multiplies each matrix by 2^exponent.
  Tensor applied(const Tensor& x, const Tensor& exponent) const {
    return ldexp(x, is_needed_ ? as_matrix(exponent) - shifts_ : as_matrix(exponent));
  }

  /// The exponent that it takes out of each determinant.
  const Tensor& total() const { return total_; }

 private:
  bool is_needed_ = false;
  Tensor shifts_;
  Tensor total_;
};

Tensor weighted(const Tensor& matrices, const Tensor& numbers) {
  return matrices * as_matrix(numbers);
}

/// An identity stands in for a matrix that has no derivative, if the result does not depend on it.
Tensor without_unused(const Tensor& x, const Tensor& is_bad, const Tensor& weight) {
  return where(as_matrix(is_bad & (weight == 0)), identities(x, x.shape(-1)), x);
}

/// The conjugates of the cofactors, which a singular matrix has too.
Scaled cofactors_by_svd(const Tensor& x) {
  const auto [u, s, vh] = svd(x);
  const auto [others, exponents] =
      product(where(eye(x.shape(-1), {bool_, x.device()}), 1, as_row(s)));
  const Tensor top = finite_or_zero(max(where(others == 0, -kInfinity, exponents), -1));
  return {weighted(matmul(u * as_row(ldexp(others, exponents - as_column(top))), vh),
                   conj(det(u) * det(vh))),
          top};
}

/// The determinant, and its mantissa and exponent.
Tensors det_parts(const Tensors& inputs) {
  const Equilibration equilibration(inputs[0]);
  const auto [mantissa, own] = product(signed_pivots("det", equilibration.applied(inputs[0])));
  const Tensor exponent = own + equilibration.total();
  // Adding zero turns a negative zero into zero.
  return {ldexp(mantissa, exponent) + 0, mantissa, exponent};
}

Tensors det_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients) {
  const Tensor is_bad = !isfinite(outputs[1]);
  const Tensor mantissa = where(is_bad & (gradients[0] == 0), 1, outputs[1]);
  const Equilibration equilibration(inputs[0]);
  const Tensor x = without_unused(equilibration.applied(inputs[0]), is_bad, gradients[0]);
  if (is_any_set(mantissa == 0)) {
    const auto [cofactors, exponent] = cofactors_by_svd(x);
    return {
        equilibration.applied(weighted(cofactors, gradients[0]), exponent + equilibration.total())};
  }
  const Tensor cofactors = weighted(adjoint(inverse("det", x)), conj(mantissa));
  // Only a derivative of this derivative uses the mantissa.
  return {equilibration.applied(weighted(cofactors, gradients[0]), detach(outputs[2])) +
          equilibration.applied(weighted(cofactors, gradients[1]))};
}

Tensors slogdet_parts(const Tensors& inputs) {
  const Equilibration equilibration(inputs[0]);
  const Tensor pivots = signed_pivots("slogdet", equilibration.applied(inputs[0]));
  return {prod(sign(pivots), -1) + 0,
          sum(log(abs(pivots)), -1) + equilibration.total() * std::numbers::ln2};
}

Tensors slogdet_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients) {
  Tensor weight = gradients[1];
  if (is_complex(inputs[0].dtype())) {
    const Tensor phase = where(isfinite(outputs[0]), outputs[0], 0);
    weight = weight + imag(gradients[0] * conj(phase)) * std::complex(0.0, 1.0);
  }
  const Equilibration equilibration(inputs[0]);
  const Tensor x = without_unused(equilibration.applied(inputs[0]), !isfinite(outputs[1]), weight);
  return {equilibration.applied(weighted(adjoint(inverse("slogdet", x)), weight))};
}

}  // namespace

Tensor det(Tensor x) {
  check_square("det", x);
  const DType dtype = x.dtype();
  return narrowed(custom_vjp(det_parts, det_gradient)({widened(std::move(x))})[0], dtype);
}

Slogdet slogdet(Tensor x) {
  check_square("slogdet", x);
  const DType dtype = x.dtype();
  const Tensors parts = custom_vjp(slogdet_parts, slogdet_gradient)({widened(std::move(x))});
  return {narrowed(parts[0], dtype), narrowed(parts[1], dtype)};
}

}  // namespace plait::linalg

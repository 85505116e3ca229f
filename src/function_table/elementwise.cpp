// The rows of the functions of single elements, and of the softmaxes.
#include "plait/elementwise.h"

#include "function_table/families.h"
#include "plait/activation.h"
#include "plait/special.h"

namespace plait::rows {

std::vector<Function> elementwise_rows() {
  return {
      row(add, "add(x1, x2, /)", "`x1 + x2`"),
      row(subtract, "subtract(x1, x2, /)", "`x1 - x2`"),
      row(multiply, "multiply(x1, x2, /)", "`x1 * x2`"),
      row(divide, "divide(x1, x2, /)", "`x1 / x2`. Integers give the default float.",
          {Use::fractional}),
      row(floor_divide, "floor_divide(x1, x2, /)",
          "`x1 // x2`. An integer divided by zero gives 0."),
      row(remainder, "remainder(x1, x2, /)", "`x1 % x2`, which has the sign of x2."),
      row(pow, "pow(x1, x2, /)", "`x1 ** x2`"),
      row(minimum, "minimum(x1, x2, /)", "The lesser of each pair, and NaN if either is."),
      row(maximum, "maximum(x1, x2, /)", "The greater of each pair, and NaN if either is."),
      row(negative, "negative(x, /)", "`-x`"),
      row(positive, "positive(x, /)", "`+x`"),
      row(abs, "abs(x, /)", "The magnitude of each element."),
      row(sign, "sign(x, /)", "-1, 0 or 1 for each element; for a complex one, `x / abs(x)`."),
      row(square, "square(x, /)", "`x * x`"),
      row(reciprocal, "reciprocal(x, /)", "`1 / x`"),
      row(floor, "floor(x, /)", "Each element rounded down."),
      row(ceil, "ceil(x, /)", "Each element rounded up."),
      row(trunc, "trunc(x, /)", "Each element rounded towards zero."),
      row(round, "round(x, /)", "Each element rounded to the nearest whole number, halves to even.",
          {.is_method = true}),
      row(conj, "conj(x, /)", "The complex conjugate of each element.", {.is_method = true}),

      row(equal, "equal(x1, x2, /)", "`x1 == x2`", {Use::compared}),
      row(not_equal, "not_equal(x1, x2, /)", "`x1 != x2`", {Use::compared}),
      row(less, "less(x1, x2, /)", "`x1 < x2`", {Use::compared}),
      row(less_equal, "less_equal(x1, x2, /)", "`x1 <= x2`", {Use::compared}),
      row(greater, "greater(x1, x2, /)", "`x1 > x2`", {Use::compared}),
      row(greater_equal, "greater_equal(x1, x2, /)", "`x1 >= x2`", {Use::compared}),
      row(isnan, "isnan(x, /)", "Whether each element is NaN.", {Use::compared}),
      row(isinf, "isinf(x, /)", "Whether each element is infinite.", {Use::compared}),
      row(isfinite, "isfinite(x, /)", "Whether each element is neither infinite nor NaN.",
          {Use::compared}),
      row(signbit, "signbit(x, /)", "Whether the sign bit of each element is set.",
          {Use::compared}),
      row(logical_and, "logical_and(x1, x2, /)", "Whether neither is zero.", {Use::compared}),
      row(logical_or, "logical_or(x1, x2, /)", "Whether either is not zero.", {Use::compared}),
      row(logical_xor, "logical_xor(x1, x2, /)", "Whether just one is zero.", {Use::compared}),
      row(logical_not, "logical_not(x, /)", "Whether each element is zero.", {Use::compared}),
      row(bitwise_and, "bitwise_and(x1, x2, /)", "`x1 & x2`"),
      row(bitwise_or, "bitwise_or(x1, x2, /)", "`x1 | x2`"),
      row(bitwise_xor, "bitwise_xor(x1, x2, /)", "`x1 ^ x2`"),
      row(bitwise_invert, "bitwise_invert(x, /)", "`~x`"),
      row(bitwise_left_shift, "bitwise_left_shift(x1, x2, /)", "`x1 << x2`"),
      row(bitwise_right_shift, "bitwise_right_shift(x1, x2, /)", "`x1 >> x2`"),

      row(sqrt, "sqrt(x, /)", "The square root of each element."),
      row(rsqrt, "rsqrt(x, /)", "`1 / sqrt(x)`"),
      row(exp, "exp(x, /)", "e to the power of each element."),
      row(expm1, "expm1(x, /)", "`exp(x) - 1`, accurate near zero."),
      row(log, "log(x, /)", "The natural logarithm of each element."),
      row(log1p, "log1p(x, /)", "`log(1 + x)`, accurate near zero."),
      row(log2, "log2(x, /)", "The logarithm to base 2 of each element."),
      row(log10, "log10(x, /)", "The logarithm to base 10 of each element."),
      row(sin, "sin(x, /)", "The sine of each element."),
      row(cos, "cos(x, /)", "The cosine of each element."),
      row(tan, "tan(x, /)", "The tangent of each element."),
      row(asin, "asin(x, /)", "The inverse sine of each element."),
      row(acos, "acos(x, /)", "The inverse cosine of each element."),
      row(atan, "atan(x, /)", "The inverse tangent of each element."),
      row(sinh, "sinh(x, /)", "The hyperbolic sine of each element."),
      row(cosh, "cosh(x, /)", "The hyperbolic cosine of each element."),
      row(tanh, "tanh(x, /)", "The hyperbolic tangent of each element."),
      row(asinh, "asinh(x, /)", "The inverse hyperbolic sine of each element."),
      row(acosh, "acosh(x, /)", "The inverse hyperbolic cosine of each element."),
      row(atanh, "atanh(x, /)", "The inverse hyperbolic tangent of each element."),
      row(erf, "erf(x, /)", "The error function of each element."),
      row(atan2, "atan2(x1, x2, /)", "The angle of the point (x2, x1).", {Use::fractional}),
      row(hypot, "hypot(x1, x2, /)", "`sqrt(x1**2 + x2**2)`, without overflow.", {Use::fractional}),
      row(logaddexp, "logaddexp(x1, x2, /)", "`log(exp(x1) + exp(x2))`, without overflow.",
          {Use::fractional}),
      row(copysign, "copysign(x1, x2, /)", "The magnitude of x1 with the sign of x2.",
          {Use::fractional}),
      row(nextafter, "nextafter(x1, x2, /)", "The float next to x1 in the direction of x2.",
          {Use::fractional}),
  };
}

std::vector<Function> activation_rows() {
  return {
      row(relu, "relu(x, /)", "`maximum(x, 0)`"),
      row(relu6, "relu6(x, /)", "`clip(x, 0, 6)`"),
      row(leaky_relu, "leaky_relu(x, negative_slope=0.01)",
          "`x`, times the slope where it is below zero."),
      row(prelu, "prelu(x, weight)", "`leaky_relu` with a tensor of slopes."),
      row(elu, "elu(x, alpha=1.0)", "`x`, or `alpha * expm1(x)` where it is below zero."),
      row(selu, "selu(x, /)", "`elu`, scaled to keep a mean of zero and a variance of one."),
      row(gelu, "gelu(x, approximate='none')",
          "`x` times the normal distribution function of `x`, or its approximation by 'tanh'."),
      row(sigmoid, "sigmoid(x, /)", "`1 / (1 + exp(-x))`"),
      row(silu, "silu(x, /)", "`x * sigmoid(x)`"),
      row(mish, "mish(x, /)", "`x * tanh(softplus(x))`"),
      row(hard_swish, "hard_swish(x, /)", "`x * relu6(x + 3) / 6`"),
      row(softplus, "softplus(x, /)", "`log(1 + exp(x))`, without overflow."),
      row(softmax, "softmax(x, axis=-1)",
          "`exp(x) / sum(exp(x))` along the axes, without overflow."),
      row(log_softmax, "log_softmax(x, axis=-1)", "The logarithm of `softmax`, without overflow."),
  };
}

std::vector<Function> special_rows() {
  return {
      row(erfc, "erfc(x, /)", "`1 - erf(x)`, accurate where that is small."),
      row(erfinv, "erfinv(x, /)", "The inverse of `erf`."),
      row(ndtr, "ndtr(x, /)", "The distribution function of the standard normal distribution."),
      row(gammaln, "gammaln(x, /)", "The logarithm of the magnitude of the gamma function."),
      row(digamma, "digamma(x, /)", "The derivative of `gammaln`."),
      row(expit, "expit(x, /)", "SciPy's name for `sigmoid`."),
      row(logit, "logit(x, /)", "`log(x / (1 - x))`, the inverse of `expit`."),
      row(xlogy, "xlogy(x1, x2, /)", "`x1 * log(x2)`, and zero where x1 is, unless x2 is NaN.",
          {Use::fractional}),
      row(i0, "i0(x, /)", "The modified Bessel function of the first kind and of order zero."),
  };
}

}  // namespace plait::rows

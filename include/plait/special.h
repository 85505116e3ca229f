// Special functions of real numbers, under SciPy's names. Each has a gradient, gives NaN outside of
// its domain, takes integers as the default float, and throws DTypeError for complex numbers.
#pragma once

#include "plait/tensor.h"

namespace plait {

/// 1 - erf(x), accurate where that is small.
Tensor erfc(Tensor x);
/// The inverse of `erf`.
Tensor erfinv(Tensor x);
/// The distribution function of the standard normal distribution.
Tensor ndtr(Tensor x);

/// log |gamma(x)|
Tensor gammaln(Tensor x);
/// The derivative of `gammaln`.
Tensor digamma(Tensor x);

/// The same as `sigmoid`.
Tensor expit(Tensor x);
/// log(p / (1 - p)), the inverse of `expit`.
Tensor logit(Tensor p);
/// x * log(y), and zero where x is, unless y is NaN.
Tensor xlogy(Operand x, Operand y);

/// The modified Bessel function of the first kind and of order zero.
Tensor i0(Tensor x);

}  // namespace plait

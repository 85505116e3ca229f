// Polynomials of tensors, by Horner's rule.
#pragma once

#include <span>

#include "plait/tensor.h"

namespace plait {

/// The coefficients begin with the constant, and there is at least one.
Tensor polynomial(std::span<const double> coefficients, const Tensor& x);

/// Polynomials that stand for one function, with as many terms as each dtype needs.
struct Fit {
  struct Powers {
    double centre;  // They are powers of the distance from this.
    std::span<const double> coefficients;
  };

  Powers for_float32;
  Powers for_float64;
};

Tensor polynomial(const Fit& fit, const Tensor& x);

/// One fit or the other, in fewer operations than both would take.
Tensor polynomial_where(const Tensor& condition, const Fit& yes, const Fit& no, const Tensor& x);

}  // namespace plait

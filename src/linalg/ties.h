// The vectors of equal values are arbitrary, and libraries choose ones that lie along the axes. A
// result such as one element of `v * log(w) @ v.T` at the identity then gives them and their values
// gradients of exactly zero, and they would pass for unused. So where a gradient will be taken they
// are turned to a general position. Values that are not tied keep their vectors.
#pragma once

#include "plait/tensor.h"

namespace plait::linalg {

/// The first columns of `vectors` belong to `values`. Ties among real values are mixed by an
/// orthogonal matrix that depends on the values alone.
Tensor mixed_at_ties(Tensor vectors, const Tensor& values);

/// Turns the singular vectors of values of zero, and any that complete the basis, within the space
/// that the others leave.
Tensor mixed_at_zeros(Tensor vectors, const Tensor& values);

}  // namespace plait::linalg

// The derivatives of factorisations. They are plain tensor code, and so have derivatives in turn.
// The gradient of an output that nothing used has no value.
//
// The gradient of a Hermitian input is Hermitian. A vector is known only up to its phase, and those
// of equal values only up to a rotation. Where a gradient may depend on either, it is NaN.
#pragma once

#include "plait/tensor.h"

namespace plait::linalg {

Tensors cholesky_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients);
Tensors qr_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients);
Tensors eigh_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients);
Tensors eig_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients);
Tensors svd_gradient(const Tensors& inputs, const Tensors& outputs, const Tensors& gradients);

}  // namespace plait::linalg

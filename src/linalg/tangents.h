// Factorisations in forward mode: from the factors and the matrix's tangent to their own.
//
// As in derivatives.h, only the Hermitian part of a Hermitian input's tangent counts. A vector
// keeps its phase. One that is arbitrary, as those of equal values are, has a tangent that is not
// finite.
#pragma once

#include "plait/tensor.h"

namespace plait::linalg {

Tensors cholesky_tangents(const Tensors& factors, const Tensor& tangent);
Tensors qr_tangents(const Tensors& factors, const Tensor& tangent);
Tensors eigh_tangents(const Tensors& factors, const Tensor& tangent);
Tensors eig_tangents(const Tensors& factors, const Tensor& tangent);
Tensors svd_tangents(const Tensors& factors, const Tensor& tangent);

}  // namespace plait::linalg

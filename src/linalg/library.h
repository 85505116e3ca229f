// The way to a device's factorisations. Nothing here is recorded for gradients.
#pragma once

#include <string_view>

#include "kernel/factorisation.h"
#include "plait/tensor.h"

namespace plait::linalg {

using Method = kernel::Factorisation::Method;

/// True but for a CPU that has no LAPACK.
bool can_factorise(const Tensor& x);

/// The arrays of a kernel::Factorisation, as ordinary matrices.
struct Factors {
  Tensor matrices;
  Tensor values;
  Tensor left;
  Tensor right;
};

/// `x` is not empty. On a GPU that has no library, `eig` goes to the CPU and back. Throws
/// DeviceError if the CPU has no LAPACK, and LinAlgError if the method fails or, but for `lu` and
/// `qr`, if `x` is not finite.
Factors factorise(std::string_view name, Method method, Tensor x, std::int64_t vectors = 0,
                  Tensor sides = {});

}  // namespace plait::linalg

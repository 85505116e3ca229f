// The way to a device's own factorisations. Nothing here is recorded for gradients.
#pragma once

#include <string_view>

#include "kernel/factorisation.h"
#include "plait/tensor.h"

namespace plait::linalg {

using Method = kernel::Factorisation::Method;

bool has_library(const Tensor& x);
bool is_on_host(const Tensor& x);

/// The arrays of a kernel::Factorisation, as ordinary matrices.
struct Factors {
  Tensor matrices;
  Tensor values;
  Tensor left;
  Tensor right;
};

/// `x` is not empty. Throws DeviceError if its device has no library, and LinAlgError if that
/// fails or, but for `lu` and `qr`, if `x` is not finite.
Factors factorise(std::string_view name, Method method, Tensor x, std::int64_t vectors = 0,
                  Tensor sides = {});

}  // namespace plait::linalg

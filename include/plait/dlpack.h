// Exchanging tensors with other libraries through DLPack, without copies.
#pragma once

#include <optional>

#include "plait/interop.h"

/// As <dlpack/dlpack.h> defines it.
struct DLManagedTensorVersioned;

namespace plait {

/// Borrows the memory, with any strides, and calls the deleter once it is done with it. On a GPU
/// the values must be ready on `native_stream`. If it throws (DeviceError, DTypeError, ValueError),
/// the caller still owns `managed`.
Loan from_dlpack(DLManagedTensorVersioned* managed);

/// Gives `x` a buffer of its own, and lends that, marked read-only, until the caller calls the
/// deleter. A later write to `x` goes to a copy. On a GPU the values are ready for work that is
/// queued on `stream` or, with none, for any.
DLManagedTensorVersioned* to_dlpack(Tensor& x, std::optional<void*> stream = {});

}  // namespace plait

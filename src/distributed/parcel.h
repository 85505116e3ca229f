// Tensors as the memory that a Transport reads and writes.
#pragma once

#include <cstddef>

#include "graph/transfer.h"
#include "tensor/access.h"
#include "tensor/primitives.h"

namespace plait::distributed {

inline std::int64_t bytes_of(const Tensor& x) { return x.size() * itemsize(x.dtype()); }

/// A tensor's values, computed and row-major while this lives.
class Outgoing {
 public:
  explicit Outgoing(const Tensor& x) {
    if (x.size() > 0) lease_.emplace(node_of(x));
  }

  /// It must not be written to.
  void* data() const {
    return lease_ ? static_cast<std::byte*>(lease_->memory()) + lease_->byte_offset() : nullptr;
  }

 private:
  std::optional<graph::Lease> lease_;
};

/// A new tensor, all of which is about to be written.
struct Incoming {
  Incoming(Device device, DType dtype, const Shape& shape)
      : tensor(primitive::unwritten(device, dtype, shape)),
        data(tensor.size() > 0 ? node_of(tensor)->storage->memory() : nullptr) {}

  Tensor tensor;
  void* data;
};

}  // namespace plait::distributed

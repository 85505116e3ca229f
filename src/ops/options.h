// What `Options` come to once their defaults are filled in.
#pragma once

#include "plait/creation.h"
#include "tensor/promotion.h"

namespace plait {

inline Device device_of(const Options& options) {
  return options.device ? *options.device : default_device();
}

inline DType dtype_for(const Options& options, Scalar::Kind kind) {
  if (options.dtype) return *options.dtype;
  if (kind != Scalar::Kind::integer) return default_dtype(kind);
  return graph::Graph::of(device_of(options)).index_dtype();
}

}  // namespace plait

#pragma once

#include <utility>

#include "plait/quantized.h"
#include "quantized/format.h"

namespace plait {

struct QuantizedAccess {
  static const quantized::Format& format(const Quantized& q) { return *q.format_; }
  static const Tensors& parts(const Quantized& q) { return q.parts_; }
  static const Tensor& formula(const Quantized& q) { return q.formula_; }
  static Quantized make(const quantized::Format& format, Tensors parts, DType dtype) {
    return {format, std::move(parts), dtype};
  }
};

/// By quantized::Part. Those that the format lacks have no value.
inline const Tensors& parts_of(const Quantized& q) { return QuantizedAccess::parts(q); }
inline const quantized::Format& format_of(const Quantized& q) { return QuantizedAccess::format(q); }

/// `change` must leave each part's last axis as it is.
template <class Change>
Quantized with_parts(const Quantized& q, const Change& change) {
  Tensors parts;
  for (const Tensor& part : parts_of(q))
    parts.push_back(part.has_value() ? change(part) : Tensor());
  return QuantizedAccess::make(format_of(q), std::move(parts), q.dtype());
}

}  // namespace plait

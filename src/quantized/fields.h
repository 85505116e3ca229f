// Integers of 1, 2 or 4 bits, several to a byte, in runs as quantized/format.h describes them.
#pragma once

#include <utility>

#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"

namespace plait::quantized {

inline Tensor shifts_of_fields(int bits, Device device) {
  return astype(reshape(arange(8 / bits, {int32, device}), {8 / bits, 1}), uint8) * bits;
}

/// Of shape (runs, fields of a byte, run).
inline Tensor fields_of(const Tensor& bytes, int bits, int run) {
  return (reshape(bytes, {bytes.size() / run, 1, run}) >> shifts_of_fields(bits, bytes.device())) &
         ((1 << bits) - 1);
}

/// The reverse, of shape (runs, run). Higher bits of the integers are dropped.
inline Tensor bytes_of(Tensor integers, int bits, int run) {
  const Shape shape{integers.size() / run / (8 / bits), 8 / bits, run};
  Tensor shifts = shifts_of_fields(bits, integers.device());
  return sum((reshape(std::move(integers), shape) & ((1 << bits) - 1)) << std::move(shifts), 1, {},
             uint8);
}

}  // namespace plait::quantized

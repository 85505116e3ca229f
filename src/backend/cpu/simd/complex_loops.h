// Arithmetic on complex numbers as they lie in memory, with the roundings of a Program.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernel/op.h"
#include "plait/dtype.h"

namespace plait::cpu {

/// Steps count complex numbers. An input is `out` itself, or lies apart from it.
struct ComplexRow {
  std::int64_t count;
  std::byte* out;
  const std::byte* a;
  const std::byte* b;
  std::int64_t out_step;
  std::int64_t a_step;
  std::int64_t b_step;
};

/// `op` is add, subtract or multiply.
using ComplexLoop = void (*)(const ComplexRow& row);
ComplexLoop find_complex_loop(kernel::Op op, DType dtype);

}  // namespace plait::cpu

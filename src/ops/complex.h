// Complex functions as real ones. Arguments are complex, and of one dtype.
#pragma once

#include "kernel/op.h"
#include "plait/tensor.h"

namespace plait::complex {

struct Parts {
  Tensor re;
  Tensor im;
};

Parts split(Tensor z);
Tensor join(Parts z);

Parts multiply(const Parts& a, const Parts& b);
Parts divide(const Parts& a, const Parts& b);
Parts pow(const Parts& base, const Parts& exponent);

/// Any of the one-argument maths ops but `erf`.
Parts maths(kernel::Op op, const Parts& z);

}  // namespace plait::complex

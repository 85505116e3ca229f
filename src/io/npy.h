// NumPy's .npy format.
#pragma once

#include <string_view>

#include "io/input_file.h"
#include "plait/tensor.h"

namespace plait::io {

inline constexpr std::string_view kNpySignature = "\x93NUMPY";

/// Reads on from just after the signature, onto the CPU.
Tensor read_npy(InputFile& file);

/// Throws DTypeError if the format cannot hold `x`.
std::string npy_header(const Tensor& x);

}  // namespace plait::io

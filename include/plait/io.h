// Tensors in files.
#pragma once

#include <string>

#include "plait/creation.h"

namespace plait {

/// Reads a NumPy .npy file or, failing its signature, comma-separated numbers. Whole numbers in
/// text load as int64, and others as float64. Throws FileError, or ParseError naming the line.
Tensor load(const std::string& path, const Options& options = {});

/// Writes a .npy file. If anything fails, what was at `path` before is still there. Throws
/// FileError, or DTypeError for bfloat16, which the format lacks.
void save(const std::string& path, const Tensor& x);

}  // namespace plait

// What a kernel does and costs, for `stats`, `explain` and profiles.
#pragma once

#include <cstdint>
#include <string>

#include "kernel/backend.h"

namespace plait::kernel {

/// Of one point of its loop, in additions.
int cost_of(const Program& program);

/// Of one of a Contraction's tensors or, if it has a formula, of what that loads and stores.
std::int64_t bytes_moved(const Contraction& product, int tensor);

/// With every key visible.
double operations_of(const Attention& attention);

std::int64_t bytes_written(const Program& program);
std::int64_t bytes_written(const Contraction& contraction);
std::int64_t bytes_written(const Attention& attention);
std::int64_t bytes_written(const Scatter& scatter);
std::int64_t bytes_written(const Scan& scan);
std::int64_t bytes_written(const Sort& sort);
std::int64_t bytes_written(const Factorisation& factorisation);
std::int64_t bytes_written(const Fourier& fourier);
std::int64_t bytes_written(const AnyKernel& kernel);

struct Summary {
  std::string title;  // Its kind and its extents.
  std::string shape;  // The same in short, for a column of a table.
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  double operations = 0;
  bool counts_operations = true;  // Those of a factorisation are unknown.

  // How they are computed, which bounds their speed.
  DType dtype = float32;
  bool allows_tf32 = false;
};

Summary summarise(const AnyKernel& kernel);

/// The title, the bytes and the operations.
std::string to_string(const Summary& summary);

/// A line for each instruction of the kernel's formulas.
std::string describe(const AnyKernel& kernel);

}  // namespace plait::kernel

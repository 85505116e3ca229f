// What a kernel does and costs, for `stats` and `explain`.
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

/// A line with the kernel's shape, bytes and operations; for a Program, then a listing.
std::string describe(const Program& program);
std::string describe(const Contraction& contraction);
std::string describe(const Attention& attention);
std::string describe(const Scatter& scatter);
std::string describe(const Scan& scan);
std::string describe(const Sort& sort);
std::string describe(const Factorisation& factorisation);
std::string describe(const Fourier& fourier);

}  // namespace plait::kernel

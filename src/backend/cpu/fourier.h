#pragma once

#include "kernel/backend.h"

namespace plait::cpu {

/// From one thread at a time, since tables are kept between calls.
void transform(const kernel::Fourier& fourier, kernel::Workspace workspace);

}  // namespace plait::cpu

#pragma once

#include "kernel/backend.h"

namespace plait::cpu {

/// Turns values into unsigned keys of the same order, which Highway sorts. A key that ends in its
/// position makes the sort stable.
void sort(const kernel::Sort& kernel, kernel::Workspace workspace);

}  // namespace plait::cpu

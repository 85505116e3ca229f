#pragma once

#include "kernel/backend.h"

namespace plait::cpu {

void scatter(const kernel::Scatter& kernel, kernel::Workspace workspace);

}  // namespace plait::cpu

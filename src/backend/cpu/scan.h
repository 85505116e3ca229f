#pragma once

#include "kernel/scan.h"

namespace plait::cpu {

void scan(const kernel::Scan& kernel);

}  // namespace plait::cpu

#pragma once

#include "backend/cpu/tile_code.h"

namespace plait::cpu {

/// Lets the results of maps and loops share registers, so that few are in use and they stay in L1.
void allocate_registers(TileCode& code);

}  // namespace plait::cpu

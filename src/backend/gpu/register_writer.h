// The body of a contraction kernel in which each thread multiplies out its share of a tile.
#pragma once

#include "backend/gpu/tile_writer.h"

namespace plait::gpu {

void write_register_product(TileWriter& tiles);

}  // namespace plait::gpu

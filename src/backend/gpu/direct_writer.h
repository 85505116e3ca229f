#pragma once

#include "backend/gpu/tile_writer.h"

namespace plait::gpu {

/// Writes a product that has a `direct_schedule`.
void write_direct_product(TileWriter& tiles);

}  // namespace plait::gpu

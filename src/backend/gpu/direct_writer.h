#pragma once

#include "backend/gpu/tile_writer.h"

namespace plait::gpu {

/// Writes a product whose schedule `is_direct`.
void write_direct_product(TileWriter& tiles);

}  // namespace plait::gpu

#pragma once

#include "backend/gpu/tile_writer.h"

namespace plait::gpu {

/// Writes a product that has a `gemv_schedule`.
void write_gemv(TileWriter& tiles);

}  // namespace plait::gpu

#pragma once

#include "backend/gpu/tile_writer.h"

namespace plait::vulkan {

/// Writes a product in which each subgroup multiplies cooperative matrices.
void write_cooperative_product(gpu::TileWriter& tiles);

}  // namespace plait::vulkan

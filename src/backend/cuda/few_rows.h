// A product of a few rows with weights that go from memory straight to the tensor cores' registers.
#pragma once

#include "backend/gpu/tile_writer.h"

namespace plait::cuda {

void write_few_rows(gpu::TileWriter& tiles);

}  // namespace plait::cuda

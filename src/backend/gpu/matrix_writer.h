// The body of a contraction kernel in which each warp multiplies with a matrix unit.
//
// It asks the dialect for a type `u16` of shared arrays; for the types `MATRIX_A(dtype, m, k)`,
// `MATRIX_B(dtype, k, n)` and `MATRIX_SUM(m, n)`, the last of which is made from a number; and for
// `MATRIX_LOAD(matrix, array, at, pitch, is_by_columns)`, `MATRIX_STORE(matrix, array, at, pitch)`
// and `MATRIX_MULTIPLY_ADD(a, b, sum)`. Positions count the array's elements.
#pragma once

#include "backend/gpu/tile_writer.h"

namespace plait::gpu {

void write_matrix_product(TileWriter& tiles);

}  // namespace plait::gpu

// What BLAS is to LAPACK. A Contraction is no use here: it cannot update its result in place or
// conjugate an operand, and it is compiled for each of the many shapes that a factorisation has.
#pragma once

#include <cstdint>

#include "backend/gpu/linalg/dispatcher.h"

namespace plait::gpu::linalg {

void set_zero(const Dispatcher& gpu, const Matrix& x);
void set_identity(const Dispatcher& gpu, const Matrix& x);

void copy(const Dispatcher& gpu, const Matrix& to, const Matrix& from);
/// Leaves alone what is below the main diagonal, or below the one that is `diagonal` above that.
void copy_upper(const Dispatcher& gpu, const Matrix& to, const Matrix& from, int diagonal = 0);

/// c = a * b. If `a_blocks` is not zero, `a` is zero outside squares of that side along its
/// diagonal.
void multiply(Dispatcher& gpu, const Matrix& c, const Matrix& a, const Matrix& b,
              std::int64_t a_blocks = 0);

/// c -= a * b.
void subtract_product(Dispatcher& gpu, const Matrix& c, const Matrix& a, const Matrix& b);
/// The same for the lower triangle of `c`. It may or may not do so for the rest.
void subtract_lower_product(Dispatcher& gpu, const Matrix& c, const Matrix& a, const Matrix& b);

enum class Diagonal : std::uint8_t { stored, ones };

/// These read one triangle of a square, and replace `sides` by the solutions.
void solve_lower(Dispatcher& gpu, const Matrix& square, const Matrix& sides, Diagonal diagonal);
void solve_upper(Dispatcher& gpu, const Matrix& square, const Matrix& sides, Diagonal diagonal);

/// Where a recursion halves so many rows or columns, which are more than a block: between blocks.
std::int64_t middle_of(std::int64_t count, std::int64_t block_side);

}  // namespace plait::gpu::linalg

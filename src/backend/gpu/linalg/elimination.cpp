#include "backend/gpu/linalg/elimination.h"

#include <bit>

#include "backend/gpu/linalg/blas.h"

namespace plait::gpu::linalg {
namespace {

/// Crout's elimination of a few columns, by one team. Each row has one lane that loads and stores
/// it. The pivots' rows gather in shared memory, with a spare one after them for exchanges. Loops
/// along a row take a `RUN` of elements at a time, so that they wait for all those loads together.
constexpr Routine kLuPanel{R"(
const i32 pitch = width + 1, top = thread / team * pitch * pitch, spare = top + width * pitch;
for (i32 j = 0; j < width; ++j) {
  F largest = F(-1);
  i32 best = j;
  for (i32 i = j + ((lane - j) & (team - 1)); i < height; i += team) {
    E x = a[i, j];
    for (i32 run = 0; run < j; run += RUN) UNROLL for (i32 d = 0; d < RUN; ++d) {
      const i32 k = min(run + d, j - 1);
      const E less = add_product(x, -a[i, k], room[top + k * pitch + j]);
      x = run + d < j ? less : x;
    }
    a[i, j] = x;
    if (sum_of_parts(x) > largest) {
      largest = sum_of_parts(x);
      best = i;
    }
  }
  const bool has_largest = team_max(largest) == largest;
  const i32 pivot = -i32(team_max(F(has_largest ? -best : 1 - height))), own = top + j * pitch;
  if (lane == 0) pivots[j] = first_row + pivot + 1;

  const bool has_pivot = lane == (pivot & (team - 1)), has_row_j = lane == (j & (team - 1));
  for (i32 turn = has_pivot ? 0 : 1; turn < (has_row_j ? 2 : 1); ++turn) {
    const i32 from = turn == 0 ? pivot : j, to = turn == 0 ? own : spare;
    for (i32 run = 0; run < width; run += RUN) UNROLL for (i32 d = 0; d < RUN; ++d)
      room[to + min(run + d, width - 1)] = a[from, min(run + d, width - 1)];
  }
  barrier();
  for (i32 run = 0; has_pivot && run < width; run += RUN) UNROLL for (i32 d = 0; d < RUN; ++d)
    a[pivot, min(run + d, width - 1)] = room[spare + min(run + d, width - 1)];

  for (i32 c = j + 1 + lane; c < width; c += team) {
    E x = room[own + c];
    for (i32 run = 0; run < j; run += RUN) UNROLL for (i32 d = 0; d < RUN; ++d) {
      const i32 k = min(run + d, j - 1);
      const E less = add_product(x, -room[own + k], room[top + k * pitch + c]);
      x = run + d < j ? less : x;
    }
    room[own + c] = x;
  }
  const E divisor = room[own + j];
  if (sum_of_parts(divisor) != F(0)) {
    for (i32 i = j + 1 + ((lane - j - 1) & (team - 1)); i < height; i += team)
      a[i, j] = ratio_of(a[i, j], divisor);
  }
  barrier();
}
for (i32 i = lane; i < width; i += team) {
  for (i32 k = 0; k < width; ++k) a[i, k] = room[top + i * pitch + k];
}
)"};

/// A longer run hides more latency, and takes more registers.
constexpr std::int64_t kRun = 8;

/// A thread exchanges the rows of one column. Those of the panel itself may be skipped.
constexpr Routine kExchangeRows{R"(
const i32 j = column < first_row ? column : column + skipped;
for (i32 i = first_row; i < first_row + count; ++i) {
  const i32 pivot = i32(pivots[i]) - 1;
  const E upper = a[i, j], lower = a[pivot, j];
  a[i, j] = lower;
  a[pivot, j] = upper;
}
)"};

/// Columns are divided by the roots of their pivots only at the end, so a step takes one barrier.
constexpr Routine kCholeskyBlock{R"(
const i32 pitch = 1 << pitch_bits, own = thread / team * pitch * size;
for (i32 at = lane; at < pitch * size; at += team)
  room[own + at] = a[min(at & (pitch - 1), size - 1), at >> pitch_bits];
for (i32 j = 0; j < size; ++j) {
  barrier();
  const i32 source = own + j * pitch;
  const F pivot = real_part(room[source + j]);
  if (lane == 0 && !(pivot > F(0))) status[0] = 1;
  for (i32 at = (j + 1) * pitch + lane; at < pitch * size; at += team) {
    const E factor = divided_by(conjugate(room[source + (at >> pitch_bits)]), pivot);
    room[own + at] = add_product(room[own + at], -room[source + (at & (pitch - 1))], factor);
  }
}
for (i32 at = lane; at < pitch * size; at += team) {
  const i32 i = at & (pitch - 1), j = at >> pitch_bits;
  const F root = sqrt_F(real_part(room[own + j * pitch + j]));
  if (i >= j && i < size) a[i, j] = i == j ? from_real(root) : divided_by(room[own + at], root);
}
)"};

std::int64_t room_for_block(const Dispatcher& gpu, DType dtype) {
  return (gpu.block_side(dtype) + 1) * (gpu.block_side(dtype) + 1);
}

/// `team`, or a larger one if the teams of a block could not each have so many elements of room.
int with_room(const Dispatcher& gpu, int team, DType dtype, std::int64_t elements) {
  const auto teams = std::bit_floor<std::uint64_t>(room_for_block(gpu, dtype) / elements);
  return std::max(team, gpu.limits().usual_threads() / static_cast<int>(teams));
}

void exchange_rows(const Dispatcher& gpu, const Matrix& a, const Matrix& pivots, std::int64_t first,
                   std::int64_t count, std::int64_t skipped) {
  gpu.run(kExchangeRows, {1, a.columns - skipped, 1, 4 * count},
          {output("a", a), input("pivots", pivots), number("first_row", first),
           number("count", count), number("skipped", skipped)});
}

}  // namespace

void factorise_lu(Dispatcher& gpu, const Matrix& a, const Matrix& pivots) {
  const std::int64_t side = gpu.block_side(a.dtype);
  for (std::int64_t first = 0; first < a.rows; first += side) {
    const Matrix rest = a.from(first, first);
    const std::int64_t width = std::min(side, rest.rows);
    const int team =
        with_room(gpu, gpu.large_team_for(a.batch, rest.rows), a.dtype, (width + 1) * (width + 1));
    gpu.run(kLuPanel, {1, 1, team, rest.rows * width * width},
            {output("a", rest), output("pivots", pivots.from(first, 0)),
             number("height", rest.rows), number("width", width), number("first_row", first),
             constant("RUN", kRun), constant("ROOM", room_for_block(gpu, a.dtype))});
    exchange_rows(gpu, a, pivots, first, width, width);
    const Matrix upper = rest.from(0, width).top(width);
    solve_lower(gpu, rest.block(0, 0, width, width), upper, Diagonal::ones);
    subtract_product(gpu, rest.from(width, width), rest.from(width, 0).left(width), upper);
  }
}

void solve_lu(Dispatcher& gpu, const Matrix& lu, const Matrix& pivots, const Matrix& sides) {
  for (std::int64_t first = 0; first < lu.rows; first += kMaxTurns)
    exchange_rows(gpu, sides, pivots, first, std::min(kMaxTurns, lu.rows - first), 0);
  solve_lower(gpu, lu, sides, Diagonal::ones);
  solve_upper(gpu, lu, sides, Diagonal::stored);
}

/// The recursion is over the first columns of a square, with all their rows.
void factorise_cholesky(Dispatcher& gpu, const Matrix& a, const Matrix& status) {
  const std::int64_t size = a.columns;
  const std::int64_t side = gpu.block_side(a.dtype);
  if (size <= side) {
    const std::int64_t pitch = power_of_two_from(size);
    const int team = with_room(gpu, gpu.team_for(a.batch, pitch * size), a.dtype, pitch * size);
    gpu.run(kCholeskyBlock, {1, 1, team, size * size * size},
            {output("a", a), output("status", status), number("size", size),
             number("pitch_bits", std::countr_zero<std::uint64_t>(pitch)),
             constant("ROOM", room_for_block(gpu, a.dtype))});
    solve_lower(gpu, a.top(size), a.from(size, 0).adjoint(), Diagonal::stored);
    return;
  }
  const std::int64_t middle = middle_of(size, side);
  factorise_cholesky(gpu, a.left(middle), status);
  const Matrix below = a.from(middle, 0).left(middle);
  subtract_lower_product(gpu, a.from(middle, middle), below, below.top(size - middle).adjoint());
  factorise_cholesky(gpu, a.from(middle, middle), status);
}

}  // namespace plait::gpu::linalg

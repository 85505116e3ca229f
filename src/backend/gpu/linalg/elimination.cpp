#include "backend/gpu/linalg/elimination.h"

#include <algorithm>
#include <bit>

#include "backend/gpu/linalg/blas.h"
#include "base/arithmetic.h"

namespace plait::gpu::linalg {
namespace {

/// One team eliminates a panel that it holds in registers, with `ROWS` rows in each lane. A step
/// stores their first column and shifts the others left, so that no register is indexed by `j`.
/// Rows stay where they are: `places` follows the exchanges, which `kExchangeRows` then makes.
constexpr Routine kLuPanel{R"(
const i32 pivot_row = thread / team * (COLUMNS + 1);
E held[HELD];
i32 places[ROWS];
UNROLL for (i32 s = 0; s < ROWS; ++s) {
  const i32 i = s * team + lane;
  places[s] = i < height ? i : -1;
  UNROLL for (i32 c = 0; c < COLUMNS; ++c)
    held[s * COLUMNS + c] = a[min(i, height - 1), min(c, width - 1)];
}
for (i32 j = 0; j < width; ++j) {
  F largest = F(0);
  UNROLL for (i32 s = 0; s < ROWS; ++s) {
    if (places[s] >= j && sum_of_parts(held[s * COLUMNS]) > largest)
      largest = sum_of_parts(held[s * COLUMNS]);
  }
  largest = team_max(largest);
  i32 pivot = height - 1;
  UNROLL for (i32 s = 0; s < ROWS; ++s) {
    if (places[s] >= j && sum_of_parts(held[s * COLUMNS]) == largest) pivot = min(pivot, places[s]);
  }
  pivot = -i32(team_max(F(-pivot)));
  if (lane == 0) pivots[j] = first_row + pivot + 1;

  UNROLL for (i32 s = 0; s < ROWS; ++s) {
    places[s] = places[s] == pivot ? j : places[s] == j ? pivot : places[s];
    if (places[s] == j) {
      UNROLL for (i32 c = 0; c < COLUMNS; ++c) room[pivot_row + c] = held[s * COLUMNS + c];
    }
  }
  barrier();
  const E divisor = room[pivot_row];
  UNROLL for (i32 s = 0; s < ROWS; ++s) {
    const bool is_below = places[s] > j && sum_of_parts(divisor) != F(0);
    const E first = is_below ? ratio_of(held[s * COLUMNS], divisor) : held[s * COLUMNS];
    if (places[s] >= 0) a[s * team + lane, j] = first;
    UNROLL for (i32 c = 1; c < COLUMNS; ++c) {
      const E less = add_product(held[s * COLUMNS + c], -first, room[pivot_row + c]);
      held[s * COLUMNS + c - 1] = is_below ? less : held[s * COLUMNS + c];
    }
  }
  barrier();
}
)"};

/// What a block holds of a panel: half of a processor's registers. More would be spilled, and less
/// makes panels narrower, each of which takes four launches.
constexpr std::int64_t kPanelBytes = 128 * kKiB;
/// Matrices of up to so many rows share one kernel, which spends no time on more columns.
constexpr std::int64_t kSmallSide = 8;

/// A thread exchanges the rows of one column.
constexpr Routine kExchangeRows{R"(
for (i32 i = first_row; i < first_row + count; ++i) {
  const i32 pivot = i32(pivots[i]) - 1;
  const E upper = a[i, column], lower = a[pivot, column];
  a[i, column] = lower;
  a[pivot, column] = upper;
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
                   std::int64_t count) {
  gpu.run(kExchangeRows, {1, a.columns, 1, 4 * count},
          {output("a", a), input("pivots", pivots), number("first_row", first),
           number("count", count)});
}

/// Eliminates as many of the columns from `first` to `end` as a team can hold, and says how many.
std::int64_t eliminate_panel(const Dispatcher& gpu, const Matrix& a, const Matrix& pivots,
                             std::int64_t first, std::int64_t end) {
  const std::int64_t height = a.rows - first;
  const std::int64_t widest = a.rows <= kSmallSide ? kSmallSide : gpu.block_side(a.dtype);
  const int team = with_room(gpu, gpu.large_team_for(1, 2 * height), a.dtype, widest + 1);
  const std::int64_t rows = power_of_two_from(ceil_div(height, team));
  const std::int64_t columns =
      std::clamp<std::int64_t>(kPanelBytes / (rows * team * itemsize(a.dtype)), 1, widest);
  const std::int64_t width = std::min(columns, end - first);
  gpu.run(kLuPanel, {1, 1, team, height * width * columns},
          {output("a", a.from(first, first)), output("pivots", pivots.from(first, 0)),
           number("height", height), number("width", width), number("first_row", first),
           constant("ROWS", rows), constant("COLUMNS", columns), constant("HELD", rows * columns),
           constant("ROOM", room_for_block(gpu, a.dtype))});
  exchange_rows(gpu, a, pivots, first, width);
  return width;
}

/// Carries the elimination of the first `width` columns over to the others.
void update_right_of(Dispatcher& gpu, const Matrix& a, std::int64_t width) {
  const Matrix upper = a.from(0, width).top(width);
  solve_lower(gpu, a.block(0, 0, width, width), upper, Diagonal::ones);
  subtract_product(gpu, a.from(width, width), a.from(width, 0).left(width), upper);
}

}  // namespace

void factorise_lu(Dispatcher& gpu, const Matrix& a, const Matrix& pivots) {
  const std::int64_t side = gpu.block_side(a.dtype);
  for (std::int64_t block = 0; block < a.rows; block += side) {
    const std::int64_t end = std::min(block + side, a.rows);
    for (std::int64_t first = block; first < end;) {
      const std::int64_t width = eliminate_panel(gpu, a, pivots, first, end);
      update_right_of(gpu, a.left(end).from(first, first), width);
      first += width;
    }
    update_right_of(gpu, a.from(block, block), end - block);
  }
}

void solve_lu(Dispatcher& gpu, const Matrix& lu, const Matrix& pivots, const Matrix& sides) {
  for (std::int64_t first = 0; first < lu.rows; first += kMaxTurns)
    exchange_rows(gpu, sides, pivots, first, std::min(kMaxTurns, lu.rows - first));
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

#include "backend/gpu/linalg/blas.h"

#include <cstdlib>

#include "base/arithmetic.h"

namespace plait::gpu::linalg {
namespace {

constexpr Routine kFill{R"(
to[row, column] = from_real(F(row == column ? on_diagonal : 0));
)"};

constexpr Routine kCopy{R"(
if (column - row >= first_diagonal) to[row, column] = from[row, column];
)"};

/// A team finds one element. Where the depth is cut into parts, their results lie side by side.
constexpr Routine kDotProducts{R"(
const i32 j = column % width, start = column / width * part_depth;
const i32 stop = min(start + part_depth, depth);
E sum = zero_element();
for (i32 k = start + lane; k < stop; k += team) sum = add_product(sum, a[row, k], b[k, j]);
sum = team_total(sum);
if (lane == 0) {
  if (subtracts != 0) sum = c[row, column] - sum;
  c[row, column] = sum;
}
)"};

/// A block finds a tile of 64 rows, and each thread 4 x 4 of that. While they multiply out one
/// stretch of the depth, the next is on its way to their registers.
constexpr Routine kTiledProduct{R"(
const i32 tiles_across = (width + TILE_WIDTH - 1) / TILE_WIDTH, part = column / tiles_across;
const i32 top = row * 64, left = column % tiles_across * TILE_WIDTH;
if (is_lower != 0 && left >= top + 64) return;
i32 start = part * part_depth, stop = min(start + part_depth, depth);
if (a_blocks > 0) {
  start = top / a_blocks * a_blocks;
  stop = min((top + 63) / a_blocks * a_blocks + a_blocks, depth);
}

const i32 b_room = DEPTH * 65, own_row = thread % 16, own_column = thread / 16;
E sums[16];
UNROLL for (i32 s = 0; s < 16; ++s) sums[s] = zero_element();
for (i32 coming = start; coming < stop + DEPTH; coming += DEPTH) {
  E from_a[A_LOADS];
  i32 a_places[A_LOADS];
  UNROLL for (i32 s = 0; s < A_LOADS; ++s) {
    const i32 at = s * THREADS + thread;
    const i32 i = is_a_along_depth != 0 ? at / DEPTH : at % 64;
    const i32 k = is_a_along_depth != 0 ? at % DEPTH : at / 64;
    from_a[s] = top + i < height && coming + k < stop ? a[top + i, coming + k] : zero_element();
    a_places[s] = k * 65 + i;
  }
  E from_b[B_LOADS];
  i32 b_places[B_LOADS];
  UNROLL for (i32 s = 0; s < B_LOADS; ++s) {
    const i32 at = s * THREADS + thread;
    const i32 j = is_b_along_depth != 0 ? at / DEPTH : at % TILE_WIDTH;
    const i32 k = is_b_along_depth != 0 ? at % DEPTH : at / TILE_WIDTH;
    from_b[s] = left + j < width && coming + k < stop ? b[coming + k, left + j] : zero_element();
    b_places[s] = b_room + k * 65 + j;
  }

  const i32 arrived = coming == start ? 0 : min(stop + DEPTH - coming, DEPTH);
  for (i32 k = 0; k < arrived; k += UNROLLED) {
    UNROLL for (i32 d = 0; d < UNROLLED; ++d) {
      E own_a[4];
      UNROLL for (i32 i = 0; i < 4; ++i) own_a[i] = room[(k + d) * 65 + own_row + 16 * i];
      UNROLL for (i32 j = 0; j < 4; ++j) {
        const E own_b = room[b_room + (k + d) * 65 + own_column * 4 + j];
        UNROLL for (i32 i = 0; i < 4; ++i)
          sums[j * 4 + i] = add_product(sums[j * 4 + i], own_a[i], own_b);
      }
    }
  }
  barrier();
  UNROLL for (i32 s = 0; s < A_LOADS; ++s) room[a_places[s]] = from_a[s];
  UNROLL for (i32 s = 0; s < B_LOADS; ++s) room[b_places[s]] = from_b[s];
  barrier();
}

// All loads come before any store, which the next load would have to wait for.
UNROLL for (i32 s = 0; s < 16; ++s) {
  const i32 i = top + own_row + s % 4 * 16, j = left + own_column * 4 + s / 4;
  if (subtracts != 0) sums[s] = c[min(i, height - 1), min(j, width - 1)] - sums[s];
}
UNROLL for (i32 s = 0; s < 16; ++s) {
  const i32 i = top + own_row + s % 4 * 16, j = left + own_column * 4 + s / 4;
  if (i < height && j < width) c[i, part * width + j] = sums[s];
}
)"};
constexpr std::int64_t kTileHeight = 64;

constexpr Routine kSumOfParts{R"(
E sum = zero_element();
for (i32 part = lane; part < count; part += team) sum = sum + parts[row, part * columns + column];
sum = team_total(sum);
if (lane == 0) {
  if (subtracts != 0) sum = c[row, column] - sum;
  c[row, column] = sum;
}
)"};

/// A team solves for one column, with a row in each lane. It takes a `RUN` of steps at a time, so
/// that it waits for all their loads together.
constexpr Routine kSubstitution{R"(
const i32 i = min(lane, size - 1);
const E divisor = square[i, i];
E x = sides[i, column];
for (i32 run = 0; run < size; run += RUN) {
  E factors[RUN];
  UNROLL for (i32 d = 0; d < RUN; ++d) factors[d] = square[i, min(run + d, size - 1)];
  UNROLL for (i32 d = 0; d < RUN; ++d) {
    if (lane == run + d) {
      if (divides != 0) x = ratio_of(x, divisor);
      room[thread] = x;
    }
    barrier();
    if (lane > run + d) x = add_product(x, -factors[d], room[thread - lane + run + d]);
  }
}
if (lane < size) sides[lane, column] = x;
)"};

/// A longer run hides more latency, and wastes more steps on a small matrix.
constexpr std::int64_t kSubstitutionRun = 8;

/// With fewer rows or columns, most of a tile's work would be on padding.
constexpr std::int64_t kLeastTiledSide = 16;
/// Up to this depth, a thread sums alone sooner than a team can share the sum.
constexpr std::int64_t kMaxLoneDepth = 32;
/// From so many multiplications on, loads that are side by side pay for a launch to add up parts.
constexpr std::int64_t kLeastCoalescedWork = 1 << 19;
/// A part of the depth pays for being stored and added up if each thread has so many terms of it,
constexpr std::int64_t kLeastDotTerms = 16;
constexpr std::int64_t kLeastTileTerms = 64;
/// and if there are so many parts.
constexpr std::int64_t kLeastParts = 4;
/// Bounds the time of a tile, and the error of its sums.
constexpr std::int64_t kMaxTileTerms = 8192;
/// Resident threads for each thread that it takes to keep a device busy with tiles.
constexpr std::int64_t kResidentPerBusyThread = 4;

struct Product {
  Matrix c;
  Matrix a;
  Matrix b;
  bool subtracts = false;
  bool is_lower = false;
  std::int64_t a_blocks = 0;

  std::int64_t depth() const { return a.columns; }
};

/// Whether its closest elements are those of a row.
bool is_by_rows(const Matrix& x) {
  return x.columns > 1 && (x.rows == 1 || std::abs(x.across) < std::abs(x.down));
}

/// Calls `launch` with where its results go, and the number of parts that the depth is cut into.
void in_parts(Dispatcher& gpu, const Product& product, std::int64_t helpful, std::int64_t needed,
              FunctionRef<void(const Matrix& c, bool subtracts, std::int64_t parts)> launch) {
  const Matrix& c = product.c;
  const std::int64_t count = std::max(helpful < kLeastParts ? 1 : helpful, needed);
  if (count == 1 || product.is_lower || product.a_blocks > 0) {
    launch(c, product.subtracts, 1);
    return;
  }
  const Matrix parts = gpu.temporary(c, c.rows, c.columns * count);
  launch(parts, false, count);
  const int team = count <= kMaxLoneDepth ? 1 : gpu.team_for(c.size(), count);
  gpu.run(kSumOfParts, {c.rows, c.columns, team, count},
          {output("c", c), input("parts", parts), number("count", count),
           flag("subtracts", product.subtracts)});
}

void multiply_by_dots(Dispatcher& gpu, const Product& product) {
  const std::int64_t depth = product.depth();
  const std::int64_t results = product.c.size();
  const bool is_down_columns = !is_by_rows(product.a) && product.a.rows >= kLeastTiledSide &&
                               results * depth >= kLeastCoalescedWork;
  const int team = depth <= kMaxLoneDepth || is_down_columns ? 1 : gpu.team_for(results, depth);
  const std::int64_t helpful =
      std::min(gpu.limits().resident_threads / (results * team), depth / (team * kLeastDotTerms));
  in_parts(gpu, product, helpful, ceil_div(depth, team * kMaxTurns),
           [&](const Matrix& c, bool subtracts, std::int64_t parts) {
             gpu.run(kDotProducts, {c.rows, c.columns, team, depth / parts},
                     {output("c", c), input("a", product.a), input("b", product.b),
                      number("width", product.c.columns), number("depth", depth),
                      number("part_depth", ceil_div(depth, parts)), flag("subtracts", subtracts)});
           });
}

void multiply_by_tiles(Dispatcher& gpu, const Product& product) {
  const Limits& limits = gpu.limits();
  const int threads = limits.usual_threads();
  const int tile_width = threads / 4;
  const auto room_for = [](std::int64_t stretch) { return 2 * stretch * (kTileHeight + 1); };
  std::int64_t stretch = 16;
  while (room_for(stretch) * itemsize(product.c.dtype) > limits.shared_bytes) stretch /= 2;

  const std::int64_t depth = product.depth();
  const std::int64_t down = ceil_div(product.c.rows, kTileHeight);
  const std::int64_t across = ceil_div(product.c.columns, tile_width);
  const std::int64_t busy = kResidentPerBusyThread * product.c.batch * down * across * threads;
  in_parts(
      gpu, product, std::min(limits.resident_threads / busy, depth / kLeastTileTerms),
      ceil_div(depth, kMaxTileTerms), [&](const Matrix& c, bool subtracts, std::int64_t parts) {
        const std::int64_t part_depth = round_up(ceil_div(depth, parts), stretch);
        const std::int64_t accesses =
            kTileHeight * tile_width * (1 + part_depth / kOperationsPerAccess);
        gpu.run(
            kTiledProduct, {down, across * parts, threads, accesses},
            {output("c", c), input("a", product.a), input("b", product.b), number("height", c.rows),
             number("width", product.c.columns), number("depth", depth),
             number("part_depth", part_depth), flag("subtracts", subtracts),
             flag("is_lower", product.is_lower), number("a_blocks", product.a_blocks),
             flag("is_a_along_depth", is_by_rows(product.a)),
             flag("is_b_along_depth", !is_by_rows(product.b)), constant("TILE_WIDTH", tile_width),
             constant("DEPTH", stretch), constant("UNROLLED", limits.is_software ? 1 : 4),
             constant("A_LOADS", kTileHeight * stretch / threads), constant("B_LOADS", stretch / 4),
             constant("ROOM", room_for(stretch))});
      });
}

void run(Dispatcher& gpu, Product product) {
  if (product.c.size() == 0 || product.depth() == 0) return;
  // Neighbouring threads go down the result's columns.
  if (is_by_rows(product.c) && !product.is_lower && product.a_blocks == 0) {
    product = {product.c.transposed(), product.b.transposed(), product.a.transposed(),
               product.subtracts};
  }
  const auto [shorter, longer] = std::minmax(product.c.rows, product.c.columns);
  if (shorter >= kLeastTiledSide && longer > kTileHeight / 2) {
    multiply_by_tiles(gpu, product);
  } else {
    multiply_by_dots(gpu, product);
  }
}

}  // namespace

void set_zero(const Dispatcher& gpu, const Matrix& x) {
  gpu.run(kFill, {x.rows, x.columns}, {output("to", x), number("on_diagonal", 0)});
}

void set_identity(const Dispatcher& gpu, const Matrix& x) {
  gpu.run(kFill, {x.rows, x.columns}, {output("to", x), number("on_diagonal", 1)});
}

void copy(const Dispatcher& gpu, const Matrix& to, const Matrix& from) {
  copy_upper(gpu, to, from, -static_cast<int>(to.rows));
}

void copy_upper(const Dispatcher& gpu, const Matrix& to, const Matrix& from, int diagonal) {
  gpu.run(kCopy, {to.rows, to.columns},
          {output("to", to), input("from", from), number("first_diagonal", diagonal)});
}

void multiply(Dispatcher& gpu, const Matrix& c, const Matrix& a, const Matrix& b,
              std::int64_t a_blocks) {
  run(gpu, {.c = c, .a = a, .b = b, .a_blocks = a_blocks});
}

void subtract_product(Dispatcher& gpu, const Matrix& c, const Matrix& a, const Matrix& b) {
  run(gpu, {.c = c, .a = a, .b = b, .subtracts = true});
}

void subtract_lower_product(Dispatcher& gpu, const Matrix& c, const Matrix& a, const Matrix& b) {
  run(gpu, {.c = c, .a = a, .b = b, .subtracts = true, .is_lower = true});
}

std::int64_t middle_of(std::int64_t count, std::int64_t block_side) {
  return round_up(count / 2, block_side);
}

void solve_lower(Dispatcher& gpu, const Matrix& square, const Matrix& sides, Diagonal diagonal) {
  const std::int64_t size = square.rows;
  const std::int64_t block_side = gpu.block_side(square.dtype);
  if (size <= block_side) {
    gpu.run(kSubstitution,
            {1, sides.columns, static_cast<int>(power_of_two_from(size)), size * size},
            {output("sides", sides), input("square", square), number("size", size),
             flag("divides", diagonal == Diagonal::stored),
             constant("RUN", gpu.limits().is_software ? 1 : kSubstitutionRun),
             constant("ROOM", gpu.limits().usual_threads())});
    return;
  }
  const std::int64_t middle = middle_of(size, block_side);
  solve_lower(gpu, square.block(0, 0, middle, middle), sides.top(middle), diagonal);
  subtract_product(gpu, sides.from(middle, 0), square.from(middle, 0).left(middle),
                   sides.top(middle));
  solve_lower(gpu, square.from(middle, middle), sides.from(middle, 0), diagonal);
}

void solve_upper(Dispatcher& gpu, const Matrix& square, const Matrix& sides, Diagonal diagonal) {
  solve_lower(gpu, square.reversed_rows().reversed_columns(), sides.reversed_rows(), diagonal);
}

}  // namespace plait::gpu::linalg

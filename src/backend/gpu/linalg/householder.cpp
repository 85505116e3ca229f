#include "backend/gpu/linalg/householder.h"

#include "backend/gpu/linalg/blas.h"
#include "base/arithmetic.h"

namespace plait::gpu::linalg {
namespace {

/// Each task finds the norm of one piece of a vector.
constexpr Routine kNorms{R"(
const i32 start = row * piece, stop = min(start + piece, size);
F largest = F(0), squares = F(0);
for (i32 i = start + lane; i < stop; i += team) largest = max(largest, largest_part(x[i]));
const F scale = unit_scale_F(team_max(largest));
for (i32 i = start + lane; i < stop; i += team) squares += squared_size(scaled_by(x[i], scale));
squares = team_sum(squares);
if (lane == 0) norms[row] = from_real(divide_F(sqrt_F(squares), scale));
)"};

/// `tail` has the norm of all but the first element. Each task finds the reflection, and writes one
/// piece of it. All is scaled, since what is left of a matrix of low rank can be of any smallness.
constexpr Routine kReflection{R"(
const E first = x[0];
F largest = F(0), squares = F(0);
for (i32 i = lane; i < tail_size; i += team) largest = max(largest, largest_part(tail[i]));
largest = team_max(largest);
const F scale = unit_scale_F(max(largest, largest_part(first)));
for (i32 i = lane; i < tail_size; i += team) squares += squared_size(scaled_by(tail[i], scale));
squares = team_sum(squares);

const bool is_needless =
    max(largest, abs_F(imaginary_part(first))) < least_normal_F() && squares == squares;
const E alpha = scaled_by(first, scale);
const F beta = -copysign_F(sqrt_F(squared_size(alpha) + squares), real_part(alpha));
const E tau = is_needless ? zero_element() : divided_by(from_real(beta) - alpha, beta);
const E factor = is_needless ? zero_element() : ratio_of(from_real(F(1)), alpha - from_real(beta));
if (row == 0 && lane == 0) image[0] = from_real(is_needless ? real_part(first) : divide_F(beta, scale));

for (i32 i = row * piece + lane; i < min(row * piece + piece, size); i += team) {
  const E element = i == 0 ? from_real(F(1)) : times(scaled_by(x[i], scale), factor);
  v[i] = element;
  w[i] = times(tau, element);
}
)"};

/// The most elements of a vector for one team, and so the fewest that save a launch.
constexpr std::int64_t kPiece = 1 << 15;

/// Finished reflections are applied so many blocks at a time. More make for deeper products, and a
/// larger triangle to solve.
constexpr std::int64_t kBlocksApplied = 4;

/// Multiplies `x` by I - out_j * adjoint(in_j) for each column j in turn. What each takes from `x`
/// depends on those before it, as in a triangular system.
void reflect(Dispatcher& gpu, const Matrix& out, const Matrix& in, const Matrix& x) {
  if (x.size() == 0) return;
  const Matrix taken = gpu.temporary(x, in.columns, x.columns);
  multiply(gpu, taken, in.adjoint(), x);
  if (in.columns > 1) {
    const Matrix overlaps = gpu.temporary(x, in.columns, in.columns);
    multiply(gpu, overlaps, in.adjoint(), out);
    solve_lower(gpu, overlaps, taken, Diagonal::ones);
  }
  subtract_product(gpu, x, out, taken);
}

}  // namespace

Reflections::Reflections(Dispatcher& gpu, const Matrix& like, std::int64_t rows, std::int64_t count)
    : gpu_(gpu), v_(gpu.temporary(like, rows, count)), w_(gpu.temporary(like, rows, count)) {
  set_zero(gpu, v_.top(count));
  set_zero(gpu, w_.top(count));
}

void Reflections::add(const Matrix& x, const Matrix& length) {
  ++count_;
  const std::int64_t pieces = ceil_div(x.rows, kPiece);
  const std::int64_t piece = std::min(x.rows, kPiece);
  const Grid grid{pieces, 1, gpu_.large_team_for(x.batch * pieces, piece), 4 * piece};
  Matrix tail = x.from(1, 0);
  if (pieces > 1) {
    const Matrix norms = gpu_.temporary(x, pieces, 1);
    gpu_.run(kNorms, grid,
             {output("norms", norms), input("x", tail), number("size", tail.rows),
              number("piece", piece)});
    tail = norms;
  }
  gpu_.run(kReflection, grid,
           {output("v", v()), output("w", w()), output("image", length), input("x", x),
            input("tail", tail), number("size", x.rows), number("tail_size", tail.rows),
            number("piece", piece)});
}

void Reflections::apply(const Matrix& x) const {
  const std::int64_t width = kBlocksApplied * gpu_.block_side(x.dtype);
  for (std::int64_t stop = count_; stop > 0; stop -= width) {
    const std::int64_t start = std::max<std::int64_t>(stop - width, 0);
    const auto last_first = [&](const Matrix& all) {
      return all.left(stop).from(start, start).reversed_columns();
    };
    reflect(gpu_, last_first(w_), last_first(v_), x.from(start, 0));
  }
}

void Reflections::apply_adjoint_of_latest(std::int64_t count, const Matrix& x) const {
  const std::int64_t start = count_ - count;
  reflect(gpu_, v_.from(start, start).left(count), w_.from(start, start).left(count), x);
}

Reflections factorise_qr(Dispatcher& gpu, const Matrix& a) {
  const std::int64_t count = std::min(a.rows, a.columns);
  const std::int64_t side = gpu.block_side(a.dtype);
  Reflections q(gpu, a, a.rows, count);
  const Matrix diagonal = gpu.temporary(a, count, 1);
  for (std::int64_t first = 0; first < count; first += side) {
    const std::int64_t width = std::min(side, count - first);
    const Matrix panel = a.from(first, first).left(width);
    for (std::int64_t j = 0; j < width; ++j) {
      q.add(panel.from(j, j).left(1), diagonal.from(first + j, 0));
      q.apply_adjoint_of_latest(1, panel.from(j, j + 1));
    }
    q.apply_adjoint_of_latest(width, a.from(first, first + width));
  }
  copy(gpu, a.diagonal(), diagonal);
  return q;
}

}  // namespace plait::gpu::linalg

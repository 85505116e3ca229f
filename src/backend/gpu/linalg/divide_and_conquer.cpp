// Eigenvectors, by Cuppen's divide and conquer. The matrix is torn into single elements, and
// neighbouring groups are joined, all those of one size at once. Joining two is the eigenproblem of
// diag(poles) + coupling * z * transpose(z), whose vectors are orthogonal if the weights z are
// first fitted to the roots that were found (Gu and Eisenstat, 1995).
//
// LAPACK deflates equal poles and small weights, one after another. Here they are moved instead, by
// less than a rounding in all: a weight has a least size, and each pole is a `nudge` further from
// the last than it is stored. No sum of the two is ever rounded, only differences of poles.
#include "backend/gpu/linalg/blas.h"
#include "backend/gpu/linalg/tridiagonal.h"

namespace plait::gpu::linalg {
namespace {

constexpr Routine kTear{R"(
const F above = row > 0 ? beside[row - 1] : F(0), below = row + 1 < rows ? beside[row] : F(0);
values[row] = diagonal[row] - abs_F(above) - abs_F(below);
)"};

/// A task has one row, of a group of `span` that is scaled to about one.
constexpr std::string_view kGroup = R"(
const i32 first = row & -span, last = min(first + span, rows) - 1;
const F nudge = divide_F(epsilon_F(), F(4 * span));
)";

/// Sorts the values of both halves into poles. Too weak a coupling becomes zero.
constexpr Routine kMerge{R"(
const i32 middle = first + span / 2;
const F own = values[row], link = middle <= last ? beside[middle - 1] : F(0);
F largest = abs_F(link), rank = F(0);
for (i32 i = first + lane; i <= last; i += team) {
  const F other = values[i];
  largest = max(largest, abs_F(other));
  if (other < own || (other == own && i < row)) rank += F(1);
}
const F scale = unit_scale_F(team_max(largest)), coupling = abs_F(link) * scale;
const i32 place = first + i32(team_sum(rank));
const F z = row < middle ? q[min(middle, rows) - 1, row] : times_sign_F(q[middle, row], link);
if (lane == 0) {
  places[row] = place;
  poles[place] = own * scale;
  weights[place] = copysign_F(max(abs_F(z), divide_F(epsilon_F(), sqrt_F(F(64 * span)))), z);
  couplings[row] = coupling > epsilon_F() * F(0.25) ? coupling : F(0);
  scales[row] = scale;
}
)",
                         kGroup};

/// Finds the root of the secular equation that follows this row's pole, as an offset from the
/// nearer pole. The first turn tells which that is, and the others bisect the offset's bits.
constexpr Routine kRoots{R"(
const F coupling = couplings[row], gap = poles[min(row + 1, last)] - poles[row] + nudge;
U low = bits_F(least_normal_F()), high = bits_F(row == last ? F(4) * coupling : gap * F(0.5));
i32 origin = row;
F direction = F(1);
for (i32 turn = 0; turn < WIDTH; ++turn) {
  const U trial = turn == 0 ? high : (low + high) >> 1;
  const F pole = poles[origin], offset = direction * from_bits_F(trial);
  F sum = F(0);
  for (i32 i = first + lane; i <= last; i += team) {
    const F z = weights[i];
    sum += divide_F(z * z, poles[i] - pole + F(i - origin) * nudge - offset);
  }
  const bool falls_short = direction * (F(1) + coupling * team_sum(sum)) < F(0);
  if (turn > 0) {
    if (falls_short) low = trial; else high = trial;
  } else if (falls_short && row < last) {
    origin = row + 1;
    direction = F(-1);
  }
}
const F found = direction * from_bits_F(high);
const F root = coupling > F(0) ? poles[origin] + (F(origin - first) * nudge + found) : poles[row];
if (lane == 0) {
  origins[row] = origin;
  offsets[row] = found;
  values[row] = divide_F(root, scales[row]);
}
)",
                         kGroup};

/// The weights of which those roots are the exact ones.
constexpr Routine kFitWeights{R"(
const F own = poles[row], coupling = couplings[row];
F product = F(1);
for (i32 j = first + lane; j <= last; j += team) {
  const i32 origin = origins[j];
  const F to_root = poles[origin] - own + F(origin - row) * nudge + offsets[j];
  product *= divide_F(to_root, j == row ? coupling : poles[j] - own + F(j - row) * nudge);
}
product = team_product(product);
if (lane == 0) weights[row] = copysign_F(sqrt_F(product), weights[row]);
)",
                              kGroup};

/// The vector of this row's root, in terms of the halves' vectors. Its terms are multiplied by the
/// least of their divisors, so that no square overflows.
constexpr Routine kVectors{R"(
const i32 origin = origins[row];
const F pole = poles[origin], offset = offsets[row];
const bool is_coupled = couplings[row] > F(0);
F squares = F(0);
for (i32 i = lane; i < rows; i += team) {
  F x = F(0);
  if (i >= first && i <= last) {
    const i32 place = places[i];
    const F distance = poles[place] - pole + F(place - origin) * nudge - offset;
    x = is_coupled ? weights[place] * divide_F(offset, distance) : F(place == row ? 1 : 0);
  }
  mixing[i, row] = x;
  squares += x * x;
}
const F size = sqrt_F(team_sum(squares));
for (i32 i = first + ((lane - first) & (team - 1)); i <= last; i += team)
  mixing[i, row] = divide_F(mixing[i, row], size);
)",
                           kGroup};

}  // namespace

Matrix find_eigenvectors(Dispatcher& gpu, const Tridiagonal& t) {
  const std::int64_t n = t.diagonal.rows;
  const std::int64_t batch = t.diagonal.batch;
  const Matrix reals = gpu.temporary(t.diagonal, n, 6);
  const Matrix values = reals.column(0);
  const Matrix integers = gpu.temporary(int32, batch, n, 2);
  const Matrix mixing = gpu.temporary(reals, n, n);
  Matrix q = gpu.temporary(reals, n, n);
  Matrix next = gpu.temporary(reals, n, n);
  gpu.run(kTear, {n},
          {output("values", values), input("diagonal", t.diagonal), input("beside", t.beside)});
  set_identity(gpu, q);

  for (std::int64_t span = 2; span / 2 < n; span *= 2) {
    const auto for_rows = [&](const Routine& routine, std::int64_t length, int passes = 1) {
      gpu.run(routine, {n, 1, gpu.team_for(batch * n, length), length * passes},
              {output("values", values), output("poles", reals.column(1)),
               output("weights", reals.column(2)), output("offsets", reals.column(3)),
               output("couplings", reals.column(4)), output("scales", reals.column(5)),
               output("places", integers.column(0)), output("origins", integers.column(1)),
               output("mixing", mixing), input("q", q), input("beside", t.beside),
               number("span", span)});
    };
    for_rows(kMerge, span);
    for_rows(kRoots, span, 8 * itemsize(reals.dtype));
    for_rows(kFitWeights, span);
    for_rows(kVectors, n);
    multiply(gpu, next, q, mixing, span / 2);
    std::swap(q, next);
  }
  return q;
}

}  // namespace plait::gpu::linalg

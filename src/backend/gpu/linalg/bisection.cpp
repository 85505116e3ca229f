// Eigenvalues, by counting those below a trial value (Sturm). Where the diagonal is zero, as it is
// for singular values, even the smallest are found to a few roundings of their own size.
#include "backend/gpu/linalg/tridiagonal.h"

namespace plait::gpu::linalg {
namespace {

/// A key is an unsigned integer in the order of the floats. A launch finds one more digit of each
/// value's key, with a lane to try each choice.
constexpr Routine kNextDigit{R"(
const U known = shift + digit_bits == WIDTH ? U(0) : keys[row];
const U trial = known + (U(lane + 1) << shift);
const U farthest = bits_F(power_of_two_F(BIAS - 2));
const F x = trial >= sign_bit_F() ? from_bits_F(min(trial - sign_bit_F(), farthest))
                                  : -from_bits_F(min(~trial - sign_bit_F(), farthest));
F pivot = F(1), link = F(0);
i32 below = 0;
for (i32 i = 0; i < size; ++i) {
  pivot = diagonal[i] - link * divide_F(link, pivot) - x;
  link = i + 1 < size ? beside[i] : F(0);
  if (pivot < F(0)) ++below;
  if (pivot == F(0)) pivot = least_normal_F();
}
const bool is_within = lane + 1 < (1 << digit_bits) && below <= size - rows + row;
const U key = known + (U(i32(team_sum(is_within ? F(1) : F(0)))) << shift);
const F value = from_bits_F(key >= sign_bit_F() ? key - sign_bit_F() : ~key);
if (lane == 0) {
  keys[row] = key;
  values[row] = abs_F(value) < least_normal_F() ? F(0) : value;
}
)"};

/// Digits of so many bits take a quarter of the time of single ones, if the device has the threads
/// to try every choice at once.
constexpr int kWideDigitBits = 4;

}  // namespace

void find_eigenvalues(Dispatcher& gpu, const Tridiagonal& t, const Matrix& values) {
  const std::int64_t size = t.diagonal.rows;
  const Limits& limits = gpu.limits();
  const bool has_idle_threads =
      !limits.is_software && (values.size() << kWideDigitBits) <= limits.resident_threads;
  const int digit_bits = has_idle_threads ? kWideDigitBits : 1;
  const int team = has_idle_threads ? 1 << digit_bits : 1;
  const Matrix keys =
      gpu.temporary(values.dtype == float64 ? uint64 : uint32, values.batch, values.rows, 1);
  for (int shift = 8 * itemsize(values.dtype) - digit_bits; shift >= 0; shift -= digit_bits) {
    gpu.run(kNextDigit, {values.rows, 1, team, size * team},
            {output("values", values), output("keys", keys), input("diagonal", t.diagonal),
             input("beside", t.beside), number("size", size), number("shift", shift),
             number("digit_bits", digit_bits)});
  }
}

}  // namespace plait::gpu::linalg

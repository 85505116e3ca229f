#include "fft/portable.h"

#include <bit>
#include <numbers>
#include <utility>

#include "base/dtypes.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/products.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait::fft {
namespace {

/// Each pass multiplies by a matrix of at most this side. A larger one saves passes over memory,
/// and costs multiplications.
constexpr std::int64_t kMaxRadix = 64;

Tensor counting(std::int64_t n, const Tensor& beside) {
  return arange(n, {index_dtype(beside), beside.device()});
}

/// exp(-2 pi i k / n), for integers from 0 to n. Whole quarter turns are taken out exactly.
Tensor roots_of_unity(const Tensor& k, std::int64_t n, DType dtype) {
  const DType part = real_type(dtype);
  const Tensor quarters =
      astype(round(astype(k, part) * (4.0 / static_cast<double>(n))), k.dtype());
  const Tensor angle =
      astype(k * 4 - quarters * n, part) * (std::numbers::pi / 2 / static_cast<double>(n));
  const Tensor is_odd = (quarters & 1) != 0;
  const Tensor sign = astype(1 - (quarters & 2), part);
  return primitive::complex(where(is_odd, -sin(angle), cos(angle)) * sign,
                            where(is_odd, -cos(angle), -sin(angle)) * sign);
}

/// The largest factor that is no larger than a radix may be.
std::int64_t radix_of(std::int64_t n) {
  std::int64_t radix = std::min(n, kMaxRadix);
  while (n % radix != 0) --radix;
  return radix;
}

bool is_smooth(std::int64_t n) {
  while (radix_of(n) > 1) n /= radix_of(n);
  return n == 1;
}

/// Stockham's passes over the rows of a matrix. Each takes the highest digit of what is left of the
/// input's position, and makes it the next digit of the output's.
Tensor in_passes(Tensor x) {
  const Shape shape = x.shape();
  const DType dtype = x.dtype();
  for (std::int64_t left = shape[1], done = 1; left > 1;) {
    const std::int64_t radix = radix_of(left);
    const Tensor digits = counting(radix, x);
    const Tensor butterfly = roots_of_unity(outer(digits, digits) % radix, radix, dtype);
    x = matmul(butterfly, reshape(std::move(x), {shape[0], radix, -1}));
    x = reshape(std::move(x), {shape[0], radix, left / radix, done});
    if (left > radix) {
      const Tensor turns = expand_dims(outer(digits, counting(left / radix, digits)), -1);
      x = permute_dims(std::move(x) * roots_of_unity(turns, left, dtype), {0, 2, 1, 3});
    }
    left /= radix;
    done *= radix;
  }
  return reshape(std::move(x), shape);
}

/// k * k modulo `modulus`, a bit of k at a time where integers are too narrow for the product.
Tensor squares(const Tensor& k, std::int64_t modulus) {
  if (k.dtype() == int64 || k.size() * k.size() < INT32_MAX) return k * k % modulus;
  Tensor total = zeros_like(k);
  for (int bit = std::bit_width<std::uint64_t>(k.size()) - 1; bit >= 0; --bit)
    total = (std::move(total) * 2 + ((k >> bit) & 1) * k) % modulus;
  return total;
}

/// Bluestein's: since 2jk is j^2 + k^2 - (k - j)^2, a transform is a convolution with a chirp.
Tensor by_convolution(Tensor x) {
  const std::int64_t n = x.shape(1);
  const auto m = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(2 * n - 1));
  const Tensor chirp = roots_of_unity(squares(counting(n, x), 2 * n), 2 * n, x.dtype());
  const Tensor filter =
      conj(concat({pad(chirp, {{0, m - 2 * n + 1}}), flip(chirp[Slice(1, n)])}))[newaxis];
  Tensor product = in_passes(pad(std::move(x) * chirp, {{0, 0}, {0, m - n}})) * in_passes(filter);
  const Tensor convolved = in_passes(conj(std::move(product)))[{Slice(), Slice(0, n)}];
  return conj(convolved) * (chirp * (1 / static_cast<double>(m)));
}

}  // namespace

Tensor portable_transform(Tensor x) {
  const Shape shape = x.shape();
  Tensor rows = reshape(std::move(x), {-1, shape.back()});
  return reshape(
      is_smooth(shape.back()) ? in_passes(std::move(rows)) : by_convolution(std::move(rows)),
      shape);
}

}  // namespace plait::fft

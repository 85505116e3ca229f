#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/small_products.cpp"
#include "backend/cpu/simd/small_products.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <complex>

#include "backend/cpu/simd/functors.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using kernel::SmallProduct;

/// A long sum is made of partial ones of this many steps, which bounds its error.
constexpr std::int64_t kSteps = 128;

/// Enough independent sums to hide the latency of an addition.
constexpr int kChains = 4;

template <class T>
struct Matrix {
  explicit Matrix(const kernel::HostMatrix& matrix)
      : first(reinterpret_cast<const T*>(matrix.first)),
        down(matrix.row_stride),
        across(matrix.column_stride) {}

  const T* first;
  std::int64_t down;
  std::int64_t across;
};

template <class T>
HWY_INLINE T plus_product(T sum, T a, T b) {
  return apply<kernel::Op::add>(sum, apply<kernel::Op::multiply>(a, b));
}

template <class T>
HWY_INLINE std::complex<T> plus_product(std::complex<T> sum, std::complex<T> a, std::complex<T> b) {
  return sum + std::complex(a.real() * b.real() - a.imag() * b.imag(),
                            a.real() * b.imag() + a.imag() * b.real());
}

template <class T>
HWY_INLINE T strided_dot(const T* a, std::int64_t a_step, const T* b, std::int64_t b_step,
                         std::int64_t length) {
  T total{};
  while (length >= kChains) {
    std::array<T, kChains> sums{};
    for (std::int64_t step = 0; step < kSteps && length >= kChains; ++step, length -= kChains) {
      for (int i = 0; i < kChains; ++i)
        sums[i] = plus_product(sums[i], a[i * a_step], b[i * b_step]);
      a += kChains * a_step;
      b += kChains * b_step;
    }
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  for (std::int64_t i = 0; i < length; ++i)
    total = plus_product(total, a[i * a_step], b[i * b_step]);
  return total;
}

template <class T>
HWY_INLINE T contiguous_dot(const T* a, const T* b, std::int64_t length) {
  const hn::ScalableTag<T> tag;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  const auto plus = [&](auto sum, std::int64_t at) {
    return MulAdd(LoadU(tag, a + at), LoadU(tag, b + at), sum);
  };
  auto total = Zero(tag);
  std::int64_t at = 0;
  while (at + kChains * kLanes <= length) {
    std::array<hn::Vec<decltype(tag)>, kChains> sums;
    sums.fill(Zero(tag));
    const std::int64_t end = std::min(length, at + kSteps * kChains * kLanes);
    for (; at + kChains * kLanes <= end; at += kChains * kLanes) {
      for (int i = 0; i < kChains; ++i) sums[i] = plus(sums[i], at + i * kLanes);
    }
    total = Add(total, Add(Add(sums[0], sums[1]), Add(sums[2], sums[3])));
  }
  for (; at + kLanes <= length; at += kLanes) total = plus(total, at);
  T sum = GetLane(SumOfLanes(tag, total));
  for (; at < length; ++at) sum += a[at] * b[at];
  return sum;
}

/// Each element of the result is a sum of its own.
template <class T>
void multiply_by_dots(const SmallProduct& product) {
  const Matrix<T> a(product.a);
  const Matrix<T> b(product.b);
  auto* c = reinterpret_cast<T*>(product.c);
  for (std::int64_t i = 0; i < product.m; ++i) {
    for (std::int64_t j = 0; j < product.n; ++j, ++c) {
      const T* row = a.first + i * a.down;
      const T* column = b.first + j * b.across;
      if constexpr (std::floating_point<T>) {
        if (a.across == 1 && b.down == 1) {
          *c = contiguous_dot(row, column, product.k);
          continue;
        }
      }
      *c = strided_dot(row, a.across, column, b.down, product.k);
    }
  }
}

/// A tile of the result, as a sum of rows of `b`. One that would pass the last column starts
/// earlier instead.
template <class T, int rows, int vectors>
HWY_INLINE void multiply_tile(const SmallProduct& product, std::int64_t top, std::int64_t left) {
  const hn::ScalableTag<T> tag;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  const Matrix<T> a(product.a);
  const Matrix<T> b(product.b);
  std::array<std::int64_t, vectors> columns;
  for (int v = 0; v < vectors; ++v) columns[v] = std::min(left + v * kLanes, product.n - kLanes);
  T* const c = reinterpret_cast<T*>(product.c) + top * product.n;

  for (std::int64_t start = 0; start < product.k; start += kSteps) {
    std::array<std::array<hn::Vec<decltype(tag)>, vectors>, rows> sums;
    for (auto& row : sums) row.fill(Zero(tag));
    for (std::int64_t k = start; k < std::min(start + kSteps, product.k); ++k) {
      for (int r = 0; r < rows; ++r) {
        const auto factor = Set(tag, a.first[(top + r) * a.down + k * a.across]);
        for (int v = 0; v < vectors; ++v)
          sums[r][v] = MulAdd(factor, LoadU(tag, b.first + k * b.down + columns[v]), sums[r][v]);
      }
    }
    for (int r = 0; r < rows; ++r) {
      for (int v = 0; v < vectors && start > 0; ++v)
        sums[r][v] = Add(sums[r][v], LoadU(tag, c + r * product.n + columns[v]));
      for (int v = 0; v < vectors; ++v) StoreU(sums[r][v], tag, c + r * product.n + columns[v]);
    }
  }
}

template <class T, int rows, int vectors>
void multiply_rows(const SmallProduct& product, std::int64_t top) {
  constexpr std::int64_t kWidth = vectors * hn::MaxLanes(hn::ScalableTag<T>());
  for (std::int64_t left = 0; left < product.n; left += kWidth)
    multiply_tile<T, rows, vectors>(product, top, left);
}

template <class T>
void multiply_floats(SmallProduct product) {
  constexpr std::int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  // A column lies as its transpose does.
  if (product.n == 1 && product.m > 1 && product.a.row_stride == 1) {
    const auto transposed = [](const kernel::HostMatrix& matrix) {
      return kernel::HostMatrix{matrix.first, matrix.column_stride, matrix.row_stride};
    };
    std::swap(product.m, product.n);
    product.a = transposed(std::exchange(product.b, transposed(product.a)));
  }
  if (product.n < kLanes || product.b.column_stride != 1) {
    multiply_by_dots<T>(product);
    return;
  }
  std::int64_t top = 0;
  for (; top + kChains <= product.m; top += kChains) multiply_rows<T, kChains, 2>(product, top);
  for (; top < product.m; ++top) multiply_rows<T, 1, kChains>(product, top);
}

void multiply(const SmallProduct& product) {
  switch (product.dtype) {
    case float32: multiply_floats<float>(product); break;
    case float64: multiply_floats<double>(product); break;
    case complex64: multiply_by_dots<std::complex<float>>(product); break;
    case complex128: multiply_by_dots<std::complex<double>>(product); break;
    case int8:
    case uint8: multiply_by_dots<std::uint8_t>(product); break;
    case int16:
    case uint16: multiply_by_dots<std::uint16_t>(product); break;
    case int32:
    case uint32: multiply_by_dots<std::uint32_t>(product); break;
    default: multiply_by_dots<std::uint64_t>(product);
  }
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(multiply);

void multiply_small(const kernel::SmallProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply)(product);
}

}  // namespace plait::cpu
#endif

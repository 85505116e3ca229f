// What a Fourier transform of some length can work out ahead.
#pragma once

#include <algorithm>
#include <bit>
#include <complex>
#include <cstdint>
#include <deque>
#include <memory>
#include <numbers>
#include <vector>

#include "backend/cpu/simd/butterflies.h"
#include "base/immortal.h"

namespace plait::cpu {

/// Without the care for infinities that makes `*` a call.
template <class T>
std::complex<T> times(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// exp(-2 pi i k / n), exact on the axes.
inline std::complex<double> root_of_unity(std::int64_t k, std::int64_t n) {
  const std::int64_t quarters = (8 * k + n) / (2 * n);
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(4 * k - quarters * n) / static_cast<double>(n);
  std::complex<double> root(std::cos(angle), -std::sin(angle));
  for (int i = 0; i < quarters; ++i) root = {root.imag(), -root.real()};
  return root;
}

/// All the roots of unity of an order, each as a product from two tables that stay in the cache.
class Roots {
 public:
  explicit Roots(std::int64_t n) : shift_(std::bit_width(static_cast<std::uint64_t>(n)) / 2) {
    for (std::int64_t k = 0; k < std::int64_t{1} << shift_; ++k)
      fine_.push_back(root_of_unity(k, n));
    for (std::int64_t k = 0; k < n; k += std::ssize(fine_)) coarse_.push_back(root_of_unity(k, n));
  }

  template <class T>
  std::complex<T> at(std::int64_t k) const {
    return std::complex<T>(times(coarse_[k >> shift_], fine_[k & (fine_.size() - 1)]));
  }

 private:
  int shift_;
  std::vector<std::complex<double>> fine_;
  std::vector<std::complex<double>> coarse_;
};

/// The radices of a length's passes. There are none if it has too large a prime factor.
inline std::vector<int> radices_of(std::int64_t n) {
  std::vector<int> radices;
  for (; n % 4 == 0; n /= 4) radices.push_back(4);
  for (int radix = 2; radix <= kMaxRadix && n > 1; ++radix) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  return n == 1 ? radices : std::vector<int>();
}

template <class T>
struct Passes {
  explicit Passes(std::int64_t n) : radices(radices_of(n)) {
    for (std::int64_t k = 0; k < n; ++k) roots.emplace_back(root_of_unity(k, n));
  }

  std::vector<int> radices;
  std::vector<std::complex<T>> roots;
};

/// The table for a length, which is made unless it is among the last few that were. From one
/// thread at a time.
template <class Table, std::size_t kKept = 16>
std::shared_ptr<const Table> table_for(std::int64_t n) {
  using Entry = std::pair<std::int64_t, std::shared_ptr<const Table>>;
  static const Immortal<std::deque<Entry>> kept;
  if (const auto found = std::ranges::find(*kept, n, &Entry::first); found != kept->end())
    return found->second;
  auto table = std::make_shared<const Table>(n);
  if (kept->size() == kKept) kept->pop_front();
  return kept->emplace_back(n, std::move(table)).second;
}

}  // namespace plait::cpu

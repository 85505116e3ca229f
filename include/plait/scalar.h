// A number that has a kind but no width.
#pragma once

#include <complex>
#include <cstdint>
#include <string>

#include "plait/dtype.h"

namespace plait {

/// A weak number: beside a tensor it takes the tensor's dtype, unless its kind is the higher one.
class Scalar {
 public:
  enum class Kind : std::uint8_t { boolean, integer, real, complex };

  template <Element T>
  Scalar(T value) {
    if constexpr (std::integral<T>) {
      kind_ = std::same_as<T, bool> ? Kind::boolean : Kind::integer;
      bits_ = static_cast<std::uint64_t>(+value);
      value_ = static_cast<double>(value);
    } else if constexpr (is_complex(dtype_of<T>)) {
      kind_ = Kind::complex;
      value_ = value;
    } else {
      value_ = static_cast<double>(value);
    }
  }

  Kind kind() const { return kind_; }
  bool is_integral() const { return kind_ <= Kind::integer; }
  double real() const { return value_.real(); }
  double imag() const { return value_.imag(); }

  /// The exact value of a boolean or an integer, modulo 2^64. `real()` has its sign.
  std::uint64_t bits() const { return bits_; }

 private:
  std::complex<double> value_;
  std::uint64_t bits_ = 0;
  Kind kind_ = Kind::real;
};

std::string to_string(const Scalar& value);

}  // namespace plait

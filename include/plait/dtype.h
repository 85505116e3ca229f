// Element types, and the C++ types that hold them.
#pragma once

#include <array>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <type_traits>

namespace plait {

/// The type of a tensor's elements.
enum class DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};
using enum DType;

inline constexpr std::array all_dtypes{bool_,    int8,    int16,   int32,     int64,
                                       uint8,    uint16,  uint32,  uint64,    float16,
                                       bfloat16, float32, float64, complex64, complex128};

constexpr bool is_signed_integer(DType t) { return t >= int8 && t <= int64; }
constexpr bool is_unsigned_integer(DType t) { return t >= uint8 && t <= uint64; }
constexpr bool is_integer(DType t) { return t >= int8 && t <= uint64; }
constexpr bool is_real_floating(DType t) { return t >= float16 && t <= float64; }
constexpr bool is_complex(DType t) { return t >= complex64; }

/// The bytes that one element takes.
constexpr int itemsize(DType t) {
  constexpr std::array sizes{1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return sizes[static_cast<std::size_t>(t)];
}

/// The dtype of an operation on tensors of dtypes `a` and `b`.
DType result_type(DType a, DType b);

/// NumPy's name for the dtype, such as "float32".
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

/// The dtype of this name. Throws DTypeError if there is none.
DType parse_dtype(std::string_view name);

/// An IEEE 754 binary16 number, for moving data in and out. Construction rounds to nearest even.
struct Float16 {
  Float16() = default;
  explicit Float16(double value);
  operator float() const;
  std::uint16_t bits = 0;
};

/// The upper half of a float, for moving data in and out. Construction rounds to nearest even.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(double value);
  operator float() const;
  std::uint16_t bits = 0;
};

/// A C++ type that matches a dtype. Plain `char` is left out, since it stands for text.
template <class T>
concept Element =
    (std::integral<T> && sizeof(T) <= 8 && !std::same_as<T, char>) || std::same_as<T, float> ||
    std::same_as<T, double> || std::same_as<T, Float16> || std::same_as<T, BFloat16> ||
    std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// The dtype that matches `T`.
template <Element T>
inline constexpr DType dtype_of = [] {
  if (std::same_as<T, bool>) return bool_;
  if (std::same_as<T, Float16>) return float16;
  if (std::same_as<T, BFloat16>) return bfloat16;
  DType dtype = std::floating_point<T>      ? float32
                : std::signed_integral<T>   ? int8
                : std::unsigned_integral<T> ? uint8
                                            : complex64;
  while (itemsize(dtype) != sizeof(T)) dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
  return dtype;
}();

}  // namespace plait

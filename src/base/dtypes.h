// What the library needs to know of dtypes beyond the public header.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "plait/dtype.h"
#include "plait/scalar.h"

namespace plait {

constexpr bool is_half(DType t) { return t == float16 || t == bfloat16; }
constexpr bool is_floating(DType t) { return t >= float16; }

/// The dtype of the parts of a complex dtype; any other is its own.
constexpr DType real_type(DType t) {
  if (t == complex64) return float32;
  return t == complex128 ? float64 : t;
}

/// Of int64, uint64, float64 or complex128.
constexpr DType half_as_wide(DType t) { return static_cast<DType>(static_cast<int>(t) - 1); }

/// How many real numbers make an element.
constexpr int part_count(DType t) { return is_complex(t) ? 2 : 1; }

/// The narrowest complex dtype that holds a floating dtype.
constexpr DType complex_type(DType t) { return real_type(t) == float64 ? complex128 : complex64; }

/// The dtype in which kernels hold a value and compute with it.
constexpr DType compute_type(DType t) { return is_half(t) ? float32 : t; }

constexpr Scalar::Kind kind_of(DType t) {
  if (t == bool_) return Scalar::Kind::boolean;
  if (is_integer(t)) return Scalar::Kind::integer;
  return is_complex(t) ? Scalar::Kind::complex : Scalar::Kind::real;
}

/// Calls `f.operator()<T>()` with the C++ type of `dtype`.
template <class F>
decltype(auto) with_type(DType dtype, const F& f) {
  switch (dtype) {
    case bool_: return f.template operator()<bool>();
    case int8: return f.template operator()<std::int8_t>();
    case int16: return f.template operator()<std::int16_t>();
    case int32: return f.template operator()<std::int32_t>();
    case int64: return f.template operator()<std::int64_t>();
    case uint8: return f.template operator()<std::uint8_t>();
    case uint16: return f.template operator()<std::uint16_t>();
    case uint32: return f.template operator()<std::uint32_t>();
    case uint64: return f.template operator()<std::uint64_t>();
    case float16: return f.template operator()<Float16>();
    case bfloat16: return f.template operator()<BFloat16>();
    case float32: return f.template operator()<float>();
    case float64: return f.template operator()<double>();
    case complex64: return f.template operator()<std::complex<float>>();
    case complex128: break;
  }
  return f.template operator()<std::complex<double>>();
}

/// Truncates a float to an integer, giving the nearest limit when out of range and 0 for NaN.
template <std::integral To, std::floating_point From>
To saturate(From value) {
  using Limits = std::numeric_limits<To>;
  constexpr auto lowest = static_cast<From>(Limits::min());
  const From clamped = value > lowest ? value : lowest;
  if constexpr (Limits::digits <= std::numeric_limits<From>::digits) {
    // The highest is exact, so no choice is left for after the cast, where lanes are narrower.
    constexpr auto highest = static_cast<From>(Limits::max());
    const From inside = clamped < highest ? clamped : highest;
    return static_cast<To>(std::isnan(value) ? From{0} : inside);
  } else {
    const bool too_high = value >= static_cast<From>(To{1} << (Limits::digits - 1)) * 2;
    const auto result = static_cast<To>(too_high || std::isnan(value) ? From{0} : clamped);
    return too_high ? Limits::max() : result;
  }
}

/// Whether `dtype` holds `value` without wrapping around.
bool fits(const Scalar& value, DType dtype);

/// Converts as a cast of a tensor would.
template <Element T>
T convert(const Scalar& value) {
  if constexpr (std::same_as<T, bool>) {
    return value.real() != 0 || value.imag() != 0;
  } else if constexpr (std::integral<T>) {
    return value.is_integral() ? static_cast<T>(value.bits()) : saturate<T>(value.real());
  } else if constexpr (is_complex(dtype_of<T>)) {
    using Part = typename T::value_type;
    return T(static_cast<Part>(value.real()), static_cast<Part>(value.imag()));
  } else if constexpr (std::same_as<T, float>) {
    // Through a double, a large integer would be rounded twice.
    if (!value.is_integral()) return static_cast<float>(value.real());
    return value.real() < 0 ? static_cast<float>(static_cast<std::int64_t>(value.bits()))
                            : static_cast<float>(value.bits());
  } else {
    return T(value.real());
  }
}

}  // namespace plait

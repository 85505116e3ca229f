// The scalar ops that need no library, written so that loops over them vectorise. A bool is a byte
// that holds 0 or 1.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "kernel/op.h"
#include "plait/dtype.h"

namespace plait::cpu {

/// Arithmetic in this type wraps around, where that of T could overflow.
template <class T>
using Wrapping =
    std::conditional_t<std::floating_point<T>, T,
                       std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>;

template <class T>
bool is_nan(T x) {
  if constexpr (std::floating_point<T>) return std::isnan(x);
  return false;
}

template <class T>
T wrapping_negative(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <std::integral T>
T integer_power(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
  }
  Wrapping<T> result = 1;
  auto square = static_cast<Wrapping<T>>(+base);
  for (auto bits = static_cast<std::make_unsigned_t<T>>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1U) != 0) result *= square;
    square *= square;
  }
  return static_cast<T>(result);
}

template <std::unsigned_integral T>
T upper_product(T a, T b) {
  __extension__ using Wide = std::conditional_t < sizeof(T) == 8, unsigned __int128,
                      std::uint64_t > ;
  return static_cast<T>(Wide{a} * b >> (8 * sizeof(T)));
}

inline std::uint64_t philox(std::uint64_t counter, std::uint64_t key) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto high = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); };
  std::uint32_t x0 = low(counter);
  std::uint32_t x1 = high(counter);
  std::uint32_t x2 = 0;
  std::uint32_t x3 = 0;
#pragma GCC unroll 10
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t p = std::uint64_t{0xD2511F53U} * x0;
    const std::uint64_t q = std::uint64_t{0xCD9E8D57U} * x2;
    x0 = high(q) ^ x1 ^ (low(key) + round * 0x9E3779B9U);
    x2 = high(p) ^ x3 ^ (high(key) + round * 0xBB67AE85U);
    x1 = low(q);
    x3 = low(p);
  }
  return (std::uint64_t{x1} << 32) | x0;
}

template <kernel::Op op, class T>
[[gnu::always_inline]] inline T apply(T x) {
  using enum kernel::Op;
  if constexpr (op == negative) return wrapping_negative(x);
  if constexpr (op == abs && std::signed_integral<T>) return x < 0 ? wrapping_negative(x) : x;
  if constexpr (op == abs && std::floating_point<T>) return std::abs(x);
  if constexpr (op == floor) return std::floor(x);
  if constexpr (op == ceil) return std::ceil(x);
  if constexpr (op == trunc) return std::trunc(x);
  if constexpr (op == round) return std::nearbyint(x);
  if constexpr (op == sqrt) return std::sqrt(x);
  if constexpr (op == zigzag) return static_cast<Wrapping<T>>(x) << 1U ^ (x < 0 ? ~T{0} : T{0});
}

/// Rounds down. A float with twice the digits gives the exact quotient, and unlike an integer's it
/// vectorises.
template <std::integral T>
T integer_quotient(T a, T b) {
  if constexpr (sizeof(T) == 8 || std::same_as<T, std::uint32_t>) {
    if (b == 0) return 0;
    if constexpr (std::is_signed_v<T>) {
      return b == -1 ? wrapping_negative(a) : a / b - ((a ^ b) < 0 && a % b != 0 ? 1 : 0);
    } else {
      return a / b;
    }
  } else {
    using Real = std::conditional_t<sizeof(T) == 4, double, float>;
    const bool is_plain = b != 0 && (sizeof(T) < 4 || b != static_cast<T>(-1));
    const Real exact = static_cast<Real>(a) / static_cast<Real>(is_plain ? b : T{1});
    const auto quotient =
        static_cast<std::int32_t>(std::is_signed_v<T> ? std::floor(exact) : exact);
    return is_plain ? static_cast<T>(quotient) : static_cast<T>(static_cast<Wrapping<T>>(a) * b);
  }
}

template <std::integral T>
T integer_remainder(T a, T b) {
  using W = Wrapping<T>;
  const W whole = static_cast<W>(integer_quotient(a, b)) * static_cast<W>(b);
  return b == 0 ? 0 : static_cast<T>(static_cast<W>(a) - whole);
}

template <kernel::Op op, std::integral T>
[[gnu::always_inline]] inline T apply_to_integers(T a, T b) {
  using enum kernel::Op;
  constexpr auto kBits = static_cast<T>(8 * sizeof(T));
  const bool shifts_out = static_cast<std::make_unsigned_t<T>>(b) >= 8 * sizeof(T);
  if constexpr (op == divide) return integer_quotient(a, b);
  if constexpr (op == remainder) return integer_remainder(a, b);
  if constexpr (op == pow) return integer_power(a, b);
  if constexpr (op == bitwise_and) return a & b;
  if constexpr (op == bitwise_or) return a | b;
  if constexpr (op == bitwise_xor) return a ^ b;
  if constexpr (op == shift_left) return shifts_out ? 0 : static_cast<Wrapping<T>>(a) << b;
  if constexpr (op == shift_right && std::is_signed_v<T>) return a >> (shifts_out ? kBits - 1 : b);
  if constexpr (op == shift_right && std::is_unsigned_v<T>) return shifts_out ? 0 : a >> b;
  if constexpr (op == multiply_high) return upper_product(a, b);
  if constexpr (op == philox) return cpu::philox(a, b);
  if constexpr (op == resolve_index) {
    const T counted = a + (a < 0 ? b : 0);
    const T inside = counted < b ? counted : b - 1;
    return inside < 0 ? 0 : inside;
  }
}

template <kernel::Op op, std::floating_point T>
[[gnu::always_inline]] inline T apply_to_floats(T a, T b) {
  using enum kernel::Op;
  if constexpr (op == divide) return a / b;
  if constexpr (op == remainder) return std::fmod(a, b);
  if constexpr (op == copysign) return std::copysign(a, b);
  if constexpr (op == nextafter) return std::nextafter(a, b);
}

template <kernel::Op op, class T>
[[gnu::always_inline]] inline auto apply(T a, T b) {
  using enum kernel::Op;
  using W = Wrapping<T>;
  if constexpr (op == add) {
    return static_cast<T>(static_cast<W>(a) + static_cast<W>(b));
  } else if constexpr (op == subtract) {
    return static_cast<T>(static_cast<W>(a) - static_cast<W>(b));
  } else if constexpr (op == multiply) {
    return static_cast<T>(static_cast<W>(a) * static_cast<W>(b));
  } else if constexpr (op == minimum || op == maximum) {
    const T best = (op == minimum ? a < b : a > b) ? a : b;
    return is_nan(a) ? a : best;
  } else if constexpr (op == equal || op == not_equal) {
    return static_cast<std::uint8_t>(op == equal ? a == b : a != b);
  } else if constexpr (op == less || op == less_equal) {
    return static_cast<std::uint8_t>(op == less ? a < b : a <= b);
  } else if constexpr (std::integral<T>) {
    return apply_to_integers<op>(a, b);
  } else {
    return apply_to_floats<op>(a, b);
  }
}

/// Calls `f.operator()<T>()` with the type that holds values of a compute type.
template <class F>
auto with_lane_type(DType dtype, const F& f) {
  switch (dtype) {
    case int8: return f.template operator()<std::int8_t>();
    case int16: return f.template operator()<std::int16_t>();
    case int32: return f.template operator()<std::int32_t>();
    case int64: return f.template operator()<std::int64_t>();
    case uint16: return f.template operator()<std::uint16_t>();
    case uint32: return f.template operator()<std::uint32_t>();
    case uint64: return f.template operator()<std::uint64_t>();
    case float32: return f.template operator()<float>();
    case float64: return f.template operator()<double>();
    default: return f.template operator()<std::uint8_t>();
  }
}

}  // namespace plait::cpu

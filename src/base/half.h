// Conversions of the 16-bit floats. They round to nearest even, and are free of branches so that
// loops over them vectorise.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace plait {

inline float widen_bfloat16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

inline std::uint16_t narrow_to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded = bits + 0x7fffU + ((bits >> 16) & 1U);
  const std::uint32_t quiet_nan = bits | 0x400000U;
  return static_cast<std::uint16_t>((std::isnan(value) ? quiet_nan : rounded) >> 16);
}

inline float widen_float16(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7fffU;
  const std::uint32_t normal = (magnitude << 13) + ((127U - 15U) << 23);
  const std::uint32_t special = (magnitude << 13) | 0x7f800000U;
  const auto subnormal =
      std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  std::uint32_t result = magnitude < 0x400U ? subnormal : normal;
  result = magnitude >= 0x7c00U ? special : result;
  return std::bit_cast<float>(result | ((bits & 0x8000U) << 16));
}

inline std::uint16_t narrow_to_float16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  const std::uint32_t normal =
      (magnitude - ((127U - 15U) << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
  // Floats in [0.5, 1) are 2^-24 apart, as float16 subnormals are: the addition does the rounding.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
  std::uint32_t result = magnitude < 0x38800000U ? subnormal : normal;
  result = magnitude >= 0x47800000U ? 0x7c00U : result;
  result = magnitude > 0x7f800000U ? 0x7e00U : result;
  return static_cast<std::uint16_t>(result | ((bits >> 16) & 0x8000U));
}

/// Narrows so that rounding the result to 16 bits equals rounding `value` itself: an inexact result
/// has an odd last bit, and so never looks like a tie.
inline float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const double error = std::abs(static_cast<double>(nearest)) - std::abs(value);
  const std::uint32_t toward_zero = std::bit_cast<std::uint32_t>(nearest) - (error > 0 ? 1U : 0U);
  return std::bit_cast<float>(toward_zero | (error > 0 || error < 0 ? 1U : 0U));
}

}  // namespace plait

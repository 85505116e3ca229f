// Numbers as files spell them, and as a tensor's elements.
#pragma once

#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "plait/dtype.h"

namespace plait::io {

/// A number that has yet to be given a dtype.
struct Number {
  /// A vast number is whole, but past 64 bits.
  enum class Kind : std::uint8_t { boolean, whole, vast, real };

  static Number boolean(bool truth) { return {Kind::boolean, truth ? 1.0 : 0.0, truth ? 1U : 0U}; }
  static Number whole(bool is_negative, std::uint64_t magnitude) {
    // Signs in data are random, so here and in the stores they are kept out of branches.
    const double sign = 1 - 2 * static_cast<int>(is_negative);
    return {Kind::whole, sign * static_cast<double>(magnitude), magnitude};
  }
  static Number real(double value) { return {Kind::real, value, 0}; }
  static Number nan() { return real(std::numeric_limits<double>::quiet_NaN()); }

  bool has_magnitude() const { return kind <= Kind::whole; }

  Kind kind;
  double value;
  std::uint64_t magnitude;  // Exact, where `value` may be rounded.
};

std::string to_string(const Number& number);

/// Writes an element, unless the number is out of range, or a fraction where there can be none.
using Store = bool (*)(const Number& number, char* element);

/// For a dtype that was asked for. Floats are rounded to it.
Store rounding_store(DType dtype);
/// For a dtype that is being tried: bool, int64, uint64 or float64. It takes no number of a higher
/// kind, and rounds no whole one.
Store lossless_store(DType dtype);

/// Whether a floating dtype holds it with no rounding.
bool is_exact_in(DType dtype, const Number& number);

/// Whether a float32 keeps all that was written: it is exact, or it is spelled with these digits,
/// as 0.1 is.
bool is_float32(const Number& number);

/// Reads the commonest spellings, such as -12 and 1.5e3, and moves `at` past them.
inline bool scan_plain_number(const char*& at, const char* end, Number& number) {
  constexpr int kSafeDigits = std::numeric_limits<std::uint64_t>::digits10;
  if (at == end) return false;
  const bool is_negative = *at == '-';
  const char* const first = at + static_cast<int>(is_negative);
  const char* last = first;
  std::uint64_t magnitude = 0;
  for (; last != end && *last >= '0' && *last <= '9'; ++last)
    magnitude = magnitude * 10 + (*last - '0');
  if (last == end || (*last != '.' && (*last | 0x20) != 'e')) {
    if (last == first || last - first > kSafeDigits) return false;
    number = Number::whole(is_negative, magnitude);
    at = last;
    return true;
  }
  number.kind = Number::Kind::real;
  const auto result = std::from_chars(at, end, number.value);
  if (result.ec == std::errc()) at = result.ptr;
  return result.ec == std::errc();
}

/// Any spelling that people and spreadsheets use. `decimal` is '.' or ',', and the other may stand
/// between thousands. One too large for a float64 is no number.
std::optional<Number> parse_number(std::string_view cell, char decimal);

/// The shortest spelling that reads back as the same element, and as the same kind of number.
void append_number(std::string& out, DType real_dtype, const char* element);

Number number_at(DType real_dtype, const char* element);

}  // namespace plait::io

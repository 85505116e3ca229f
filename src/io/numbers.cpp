#include "io/numbers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "base/ascii.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "io/encoding.h"

namespace plait::io {
namespace {

using Kind = Number::Kind;

template <std::integral T>
bool store_integer(const Number& number, char* element) {
  std::uint64_t magnitude = number.magnitude;
  if (!number.has_magnitude()) {
    const double size = std::abs(number.value);
    if (number.kind == Kind::vast || !(size < 0x1p64) || std::trunc(size) != size) return false;
    magnitude = static_cast<std::uint64_t>(size);
  }
  using Limits = std::numeric_limits<T>;
  const auto minus = static_cast<std::uint64_t>(number.value < 0);
  const auto most = static_cast<std::uint64_t>(Limits::max());
  if (magnitude > (Limits::is_signed ? most + minus : most * (1 - minus))) return false;
  const auto value = static_cast<T>((magnitude ^ -minus) + minus);
  std::memcpy(element, &value, sizeof value);
  return true;
}

template <class T>
bool store_float(const Number& number, char* element) {
  T value = convert<T>(number.value);
  if constexpr (std::same_as<T, float>) {
    // By way of its double, a large whole number would be rounded twice.
    if (number.has_magnitude()) value = std::copysign(static_cast<float>(number.magnitude), value);
  }
  std::memcpy(element, &value, sizeof value);
  return !std::isinf(Scalar(value).real()) || std::isinf(number.value);
}

template <class T>
bool store_losslessly(const Number& number, char* element) {
  if constexpr (std::same_as<T, double>) {
    std::memcpy(element, &number.value, sizeof number.value);
    if (!number.has_magnitude()) return number.kind == Kind::real;
    const double size = std::abs(number.value);
    return size < 0x1p64 && static_cast<std::uint64_t>(size) == number.magnitude;
  } else {
    constexpr Kind kHighest = std::same_as<T, bool> ? Kind::boolean : Kind::whole;
    return number.kind <= kHighest && store_integer<T>(number, element);
  }
}

/// Rewrites a number as `from_chars` reads it.
class Respeller {
 public:
  Respeller(std::string_view cell, char decimal) : rest_(cell), decimal_(decimal) {}

  std::optional<Number> parse() && {
    is_negative_ = take("-") || take("\u2212");
    if (!is_negative_) take("+");
    if (rest_ == "\u221e") rest_ = "inf";
    if (rest_.empty() || rest_[0] == '-') return std::nullopt;
    if (!is_digit(rest_[0]) && rest_[0] != decimal_)
      return rest_[0] == '.' ? std::nullopt : real(rest_);

    if (!take_whole_part()) return std::nullopt;
    if (rest_.empty()) return whole();
    if (take({&decimal_, 1})) {
      const bool has_whole_part = !digits_.empty();
      digits_ += '.';
      // A comma with nothing on one side is rather a delimiter.
      if ((take_digits() == 0 || !has_whole_part) && decimal_ == ',') return std::nullopt;
    }
    // Fortran writes a double's exponent with a D.
    if (take("e") || take("E") || take("d") || take("D")) digits_ += 'e';
    return real(digits_.append(rest_));
  }

 private:
  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::size_t take_digits() {
    const std::size_t count = std::ranges::find_if_not(rest_, is_digit) - rest_.begin();
    digits_ += rest_.substr(0, count);
    rest_.remove_prefix(count);
    return count;
  }

  bool take_whole_part() {
    const std::size_t leading = take_digits();
    if (rest_.empty() || rest_[0] == decimal_) return true;
    const std::array<std::string_view, 9> separators{decimal_ == '.' ? "," : ".",
                                                     " ",
                                                     "'",
                                                     "\u00a0",
                                                     "\u2007",
                                                     "\u2009",
                                                     "\u200a",
                                                     "\u202f",
                                                     "\u2019"};
    const auto* separator = std::ranges::find_if(
        separators, [&](std::string_view one) { return rest_.starts_with(one); });
    if (separator == separators.end()) return true;
    if (leading > 3 || digits_[0] == '0') return false;
    while (take(*separator)) {
      if (take_digits() != 3) return false;
    }
    return rest_.empty() || rest_[0] == decimal_;
  }

  std::optional<Number> whole() const {
    std::uint64_t magnitude = 0;
    if (std::from_chars(digits_.data(), digits_.data() + digits_.size(), magnitude).ec ==
        std::errc())
      return Number::whole(is_negative_, magnitude);
    std::optional<Number> vast = real(digits_);
    if (vast) vast->kind = Kind::vast;
    return vast;
  }

  std::optional<Number> real(std::string_view spelling) const {
    double value = 0;
    const auto [end, error] = std::from_chars(spelling.begin(), spelling.end(), value);
    // What is too small for a float64 rounds to zero.
    const bool is_tiny = error == std::errc::result_out_of_range &&
                         (spelling.find('e') == std::string_view::npos
                              ? spelling.starts_with("0.")
                              : spelling.find("e-") != std::string_view::npos);
    if (end != spelling.end() || (error != std::errc() && !is_tiny)) return std::nullopt;
    return Number::real(is_negative_ ? -value : value);
  }

  std::string_view rest_;
  char decimal_;
  bool is_negative_ = false;
  std::string digits_;
};

template <class T>
void append_shortest(std::string& out, T value) {
  std::array<char, 32> digits{};
  const std::string_view spelling(digits.data(),
                                  std::to_chars(digits.begin(), digits.end(), value).ptr);
  if constexpr (std::same_as<T, float>) {
    // Most readers go by way of a double, and rounding twice changes a rare float.
    double read = 0;
    std::from_chars(spelling.begin(), spelling.end(), read);
    if (std::isfinite(value) && static_cast<float>(read) != value) {
      append_shortest(out, static_cast<double>(value));
      return;
    }
  }
  out += spelling;
  if (std::floating_point<T> && spelling.find_first_of(".en") == std::string_view::npos)
    out += ".0";
}

}  // namespace

std::string to_string(const Number& number) {
  if (!number.has_magnitude()) return text("{}", number.value);
  return text("{}{}", number.value < 0 ? "-" : "", number.magnitude);
}

Store rounding_store(DType dtype) {
  return with_type(dtype, []<class T>() -> Store {
    if constexpr (std::integral<T>) {
      return store_integer<T>;
    } else {
      return store_float<T>;
    }
  });
}

Store lossless_store(DType dtype) {
  if (dtype == bool_) return store_losslessly<bool>;
  if (dtype == int64) return store_losslessly<std::int64_t>;
  return dtype == uint64 ? store_losslessly<std::uint64_t> : store_losslessly<double>;
}

bool is_exact_in(DType dtype, const Number& number) {
  std::array<char, sizeof(std::complex<double>)> element{};
  if (!rounding_store(real_type(dtype))(number, element.data())) return false;
  const double stored = number_at(real_type(dtype), element.data()).value;
  if (std::isnan(stored)) return true;
  return stored == number.value && store_losslessly<double>(number, element.data());
}

bool is_float32(const Number& number) {
  if (is_exact_in(float32, number)) return true;
  if (number.kind != Kind::real) return false;
  std::string spelling;
  append_shortest(spelling, static_cast<float>(number.value));
  double read = 0;
  std::from_chars(spelling.data(), spelling.data() + spelling.size(), read);
  return read == number.value;
}

std::optional<Number> parse_number(std::string_view cell, char decimal) {
  const char* at = cell.begin();
  Number number{};
  if (scan_plain_number(at, cell.end(), number) && at == cell.end() &&
      (decimal == '.' || number.has_magnitude())) {
    return number;
  }
  if (equal_in_any_case(cell, "true")) return Number::boolean(true);
  if (equal_in_any_case(cell, "false")) return Number::boolean(false);
  return Respeller(cell, decimal).parse();
}

Number number_at(DType real_dtype, const char* element) {
  return with_type(real_dtype, [&]<class T>() {
    T value{};
    std::memcpy(static_cast<void*>(&value), element, sizeof value);
    const Scalar scalar(value);
    if (!scalar.is_integral()) return Number::real(scalar.real());
    if (std::same_as<T, bool>) return Number::boolean(scalar.bits() != 0);
    const bool is_negative = scalar.real() < 0;
    return Number::whole(is_negative, is_negative ? -scalar.bits() : scalar.bits());
  });
}

void append_number(std::string& out, DType real_dtype, const char* element) {
  const Number number = number_at(real_dtype, element);
  if (number.has_magnitude()) {
    if (number.value < 0) out += '-';
    append_shortest(out, number.magnitude);
  } else if (std::isnan(number.value)) {
    out += "nan";
  } else if (real_dtype == float64) {
    append_shortest(out, number.value);
  } else {
    append_shortest(out, static_cast<float>(number.value));
  }
}

}  // namespace plait::io

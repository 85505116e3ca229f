#include "ops/number_format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <complex>
#include <limits>

#include "base/dtypes.h"
#include "base/fail.h"

namespace plait {
namespace {

/// The most digits after the point in an array.
constexpr int kPrecision = 8;

/// A finite number as text, cut at its point and its exponent.
struct Digits {
  std::string whole;
  std::string fraction;
  int exponent = 0;
};

Digits cut(std::string_view number) {
  const std::size_t e = std::min(number.find('e'), number.size());
  const std::size_t point = std::min(number.find('.'), e);
  Digits digits{std::string(number.substr(0, point)),
                std::string(point < e ? number.substr(point + 1, e - point - 1) : "")};
  if (e < number.size()) digits.exponent = std::stoi(std::string(number.substr(e + 1)));
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  return digits;
}

template <class... Format>
std::string chars_of(Format... format) {
  std::array<char, 400> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), format...).ptr};
}

/// The double with the fewest digits that still rounds to `value` in `dtype`.
double shortest(double value, DType dtype) {
  for (int precision = 0; dtype != float64; ++precision) {
    const std::string candidate = chars_of(value, std::chars_format::scientific, precision);
    double parsed = 0;
    std::from_chars(candidate.data(), std::to_address(candidate.end()), parsed);
    const auto rounded = [&]<class T>() { return Scalar(convert<T>(parsed)).real(); };
    if (with_type(dtype, rounded) == value) return parsed;
  }
  return value;
}

Digits digits_of(double value, DType dtype, std::chars_format format, int most) {
  Digits digits = cut(chars_of(shortest(value, dtype), format));
  return std::ssize(digits.fraction) <= most ? digits : cut(chars_of(value, format, most));
}

std::string special(double value) { return std::isnan(value) ? "nan" : value < 0 ? "-inf" : "inf"; }

std::string with_sign(const std::string& number) {
  return number[0] == '-' ? number : '+' + number;
}

/// From here on, a dtype's positional digits would claim more precision than it has.
double positional_limit(DType dtype, double for_double) {
  return dtype == float64 ? for_double : dtype == float32 ? 1e6 : 1e3;
}

bool needs_exponents(const std::vector<double>& values, DType dtype) {
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    least = std::min(least, shortest(std::abs(value), dtype));
    most = std::max(most, std::abs(value));
  }
  return most >= positional_limit(dtype, 1e8) || least < 1e-4 || most / least > 1e3;
}

/// Lines up the points. `is_signed` gives every number a sign.
std::vector<std::string> format_floats(const std::vector<double>& values, DType dtype,
                                       bool is_signed) {
  const bool scientific = needs_exponents(values, dtype);
  const auto format = scientific ? std::chars_format::scientific : std::chars_format::fixed;
  std::vector<Digits> numbers;
  std::size_t fraction = 0;
  std::size_t exponent = 2;
  for (const double value : values) {
    const Digits& digits =
        numbers.emplace_back(std::isfinite(value) ? digits_of(value, dtype, format, kPrecision)
                                                  : Digits{special(value)});
    fraction = std::max(fraction, digits.fraction.size());
    exponent = std::max(exponent, std::to_string(std::abs(digits.exponent)).size());
  }

  std::vector<std::string> words;
  for (std::size_t i = 0; i < values.size(); ++i) {
    Digits& digits = numbers[i];
    // Beside longer numbers, a short one in scientific notation shows its further digits too.
    if (scientific && std::isfinite(values[i])) {
      digits = cut(chars_of(values[i], format, static_cast<int>(fraction)));
    }
    std::string& word = words.emplace_back(is_signed ? with_sign(digits.whole) : digits.whole);
    if (!std::isfinite(values[i])) continue;
    digits.fraction.resize(fraction, scientific ? '0' : ' ');
    word += '.' + digits.fraction;
    if (scientific) word += text("e{:+0{}}", digits.exponent, exponent + 1);
  }
  return words;
}

std::vector<std::string> right_aligned(std::vector<std::string> words, std::size_t width = 0) {
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
  return words;
}

std::vector<std::string> format_integers(const Tensor& x) {
  std::vector<std::string> words;
  for (const std::int64_t value : x.to_vector<std::int64_t>()) {
    const Scalar typed = x.dtype() == bool_    ? Scalar(value != 0)
                         : x.dtype() == uint64 ? Scalar(static_cast<std::uint64_t>(value))
                                               : Scalar(value);
    words.push_back(to_string(typed));
  }
  return words;
}

std::vector<std::string> format_complex(const Tensor& x) {
  std::vector<double> real;
  std::vector<double> imag;
  for (const auto& value : x.to_vector<std::complex<double>>()) {
    real.push_back(value.real());
    imag.push_back(value.imag());
  }
  const DType part = real_type(x.dtype());
  std::vector<std::string> words = right_aligned(format_floats(real, part, false));
  std::vector<std::string> tails = right_aligned(format_floats(imag, part, true));
  for (std::size_t i = 0; i < words.size(); ++i) {
    words[i] += tails[i].insert(tails[i].find_last_not_of(' ') + 1, 1, 'j');
  }
  return words;
}

/// `whole_suffix` follows a number that would otherwise look like an integer.
std::string format_float(double value, DType dtype, std::string_view whole_suffix) {
  if (!std::isfinite(value)) return special(value);
  const double size = std::abs(value);
  if (size != 0 && (size < 1e-4 || size >= positional_limit(dtype, 1e16))) {
    return chars_of(shortest(value, dtype), std::chars_format::scientific);
  }
  std::string number = chars_of(shortest(value, dtype), std::chars_format::fixed);
  return number.find('.') == std::string::npos ? number.append(whole_suffix) : number;
}

}  // namespace

std::vector<std::string> format_elements(const Tensor& x) {
  if (is_complex(x.dtype())) return format_complex(x);
  if (is_floating(x.dtype()))
    return right_aligned(format_floats(x.to_vector<double>(), x.dtype(), false));
  return right_aligned(format_integers(x),
                       x.dtype() == bool_ ? std::string_view("False").size() : 0);
}

std::string format_scalar(const Tensor& x) {
  if (!is_floating(x.dtype())) return format_integers(x).front();
  if (!is_complex(x.dtype())) return format_float(x.item(), x.dtype(), ".0");
  const auto value = x.item<std::complex<double>>();
  const DType part = real_type(x.dtype());
  std::string imag = format_float(value.imag(), part, "") + 'j';
  if (value.real() == 0 && !std::signbit(value.real())) return imag;
  return '(' + format_float(value.real(), part, "") + with_sign(imag) + ')';
}

}  // namespace plait

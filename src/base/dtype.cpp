#include "plait/dtype.h"

#include <algorithm>
#include <ostream>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "base/half.h"

namespace plait {
namespace {

constexpr std::array<std::string_view, all_dtypes.size()> kNames{
    "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",     "uint16",    "uint32",
    "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};

DType mixed_sign_result(DType with_sign, DType without) {
  if (itemsize(with_sign) > itemsize(without)) return with_sign;
  switch (without) {
    case uint8: return int16;
    case uint16: return int32;
    case uint32: return int64;
    default: return float64;
  }
}

}  // namespace

DType result_type(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (is_signed_integer(a) && is_unsigned_integer(b)) return mixed_sign_result(a, b);
  if (a == float16 && b == bfloat16) return float32;
  if (a == float64 && b == complex64) return complex128;
  return b;
}

std::string to_string(DType dtype) { return std::string(kNames[static_cast<std::size_t>(dtype)]); }

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

DType parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) fail<DTypeError>("dtype: there is no dtype named '{}'", name);
  return static_cast<DType>(found - kNames.begin());
}

Float16::Float16(double value) : bits(narrow_to_float16(round_to_odd(value))) {}
Float16::operator float() const { return widen_float16(bits); }

BFloat16::BFloat16(double value) : bits(narrow_to_bfloat16(round_to_odd(value))) {}
BFloat16::operator float() const { return widen_bfloat16(bits); }

bool fits(const Scalar& value, DType dtype) {
  if (!value.is_integral() || !is_integer(dtype)) return true;
  const int digits = 8 * itemsize(dtype) - (is_signed_integer(dtype) ? 1 : 0);
  if (value.real() < 0) return is_signed_integer(dtype) && ~value.bits() >> digits == 0;
  return digits == 64 || value.bits() >> digits == 0;
}

std::string to_string(const Scalar& value) {
  switch (value.kind()) {
    case Scalar::Kind::boolean: return value.bits() != 0 ? "True" : "False";
    case Scalar::Kind::integer:
      return value.real() < 0 ? std::to_string(static_cast<std::int64_t>(value.bits()))
                              : std::to_string(value.bits());
    case Scalar::Kind::real: return text("{}", value.real());
    case Scalar::Kind::complex: break;
  }
  return text("({}{:+}j)", value.real(), value.imag());
}

}  // namespace plait

#include "expression/value.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <complex>
#include <limits>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"

namespace plait::expression {

template <class T>
const T& Value::get(std::string_view wanted) const {
  constexpr std::array kKinds{"None",     "a number", "a tensor", "a dtype",
                              "a string", "a slice",  "...",      "a list"};
  if (!is<T>()) fail<ParseError>("eval: expected {}, not {}", wanted, kKinds[content_.index()]);
  return std::get<T>(content_);
}

Tensor Value::tensor() { return tensor_for(std::nullopt); }

DType Value::tensor_dtype() const { return get<Tensor>("a tensor").dtype(); }

Tensor Value::tensor_for(std::optional<DType> dtype) {
  if (is_plain()) return asarray(nested(), {dtype, std::nullopt});
  get<Tensor>("a tensor");
  return std::get<Tensor>(std::move(content_));
}

Operand Value::operand() { return is<Scalar>() ? Operand(scalar()) : Operand(tensor()); }

Index Value::index() {
  if (is_none()) return newaxis;
  if (is<Ellipsis>()) return ellipsis;
  if (is<Slice>()) return std::get<Slice>(content_);
  return is<Scalar>() ? Index(integer()) : Index(tensor());
}

Scalar Value::scalar() const { return get<Scalar>("a number"); }

double Value::real() const {
  if (scalar().imag() != 0) fail<ParseError>("eval: expected a real number, not {}", scalar());
  return scalar().real();
}

std::int64_t Value::integer() const {
  const auto& number = get<Scalar>("an integer");
  if (number.kind() != Scalar::Kind::integer || !fits(number, int64)) {
    fail<ParseError>("eval: expected an integer of up to 64 bits, not {}", number);
  }
  return static_cast<std::int64_t>(number.bits());
}

int Value::axis() const {
  if (!std::in_range<int>(integer())) fail<ShapeError>("eval: there is no axis {}", integer());
  return static_cast<int>(integer());
}

Shape Value::shape() const {
  if (is<Scalar>()) return {integer()};
  Shape shape;
  for (const Value& item : get<List>("an integer or a tuple of them"))
    shape.push_back(item.integer());
  return shape;
}

std::optional<DType> Value::dtype() const {
  if (is_none()) return std::nullopt;
  return is<std::string>() ? parse_dtype(string()) : get<DType>("a dtype");
}

const std::string& Value::string() const { return get<std::string>("a string"); }

Value::List& Value::list() {
  get<List>("a list");
  return std::get<List>(content_);
}

const Value::List& Value::list() const { return get<List>("a list"); }

NestedList Value::nested() const {
  if (!is<List>()) return scalar();
  std::vector<NestedList> items;
  for (const Value& item : std::get<List>(content_)) items.push_back(item.nested());
  return items;
}

Scalar parse_number(std::string_view literal) {
  std::string digits(literal);
  std::erase(digits, '_');
  const auto read = [&](auto& value, std::size_t skip, auto... base) {
    const char* end = std::to_address(digits.end());
    const auto result = std::from_chars(digits.data() + skip, end, value, base...);
    if (result.ptr == end && result.ec == std::errc::result_out_of_range) {
      fail<ParseError>("eval: {} is out of the range of 64-bit numbers", literal);
    }
    return result.ptr == end && result.ec == std::errc();
  };

  std::uint64_t whole = 0;
  constexpr std::array<std::pair<std::string_view, int>, 4> kBases{
      {{"0x", 16}, {"0o", 8}, {"0b", 2}, {"", 10}}};
  for (const auto& [prefix, base] : kBases) {
    if (digits.starts_with(prefix) && read(whole, prefix.size(), base)) return whole;
  }
  const bool is_imaginary = digits.ends_with('j') || digits.ends_with('J');
  if (is_imaginary) digits.pop_back();
  double real = 0;
  if (!read(real, 0)) fail<ParseError>("eval: '{}' is not a number", literal);
  return is_imaginary ? Scalar(std::complex(0.0, real)) : Scalar(real);
}

}  // namespace plait::expression

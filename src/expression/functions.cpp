#include "expression/functions.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <numbers>
#include <utility>

#include "base/fail.h"
#include "expression/own_functions.h"
#include "expression/table_calls.h"
#include "plait/settings.h"

namespace plait::expression {
namespace {

struct Parameter {
  std::string_view name;
  bool is_optional;
};

/// A row of the function table, or one of `own_functions`.
struct Callee {
  std::string_view name;
  /// Whether it gives a number for numbers.
  bool is_elementwise;
  /// Gets a value for each parameter, and whether that was given.
  std::function<Tensor(Value::List&, const std::vector<bool>&)> run;
  std::vector<Parameter> parameters = {};
};

Callee callee_of(const detail::Function& row) {
  Callee callee{row.name, row.is_positional_only,
                [&](auto& values, const auto& given) { return call_row(row, values, given); }};
  for (const detail::Parameter& each : row.parameters)
    callee.parameters.push_back({each.name, !each.default_text.empty()});
  return callee;
}

Callee callee_of(const OwnFunction& function) {
  Callee callee{function.name, function.parameters == "x",
                [&](auto& values, const auto& /*given*/) { return function.run(values); }};
  for (std::string_view rest = function.parameters; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    callee.parameters.push_back({word.substr(0, word.find('?')), word.ends_with('?')});
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return callee;
}

Callee find_callee(std::string_view name) {
  if (const detail::Function* row = detail::find_function(name)) return callee_of(*row);
  const std::span<const OwnFunction> others = own_functions();
  const auto found = std::ranges::find(others, name, &OwnFunction::name);
  if (found == others.end()) fail<ParseError>("eval: there is no function named '{}'", name);
  return callee_of(*found);
}

/// A value for each parameter, which is None unless it was given.
struct Bound {
  Value::List values;
  std::vector<bool> given;
};

Bound bind(const Callee& function, Value::List arguments,
           std::span<const std::string_view> keywords) {
  const std::vector<Parameter>& parameters = function.parameters;
  const auto refuse = [&](std::string_view fault) {
    std::string list;
    for (const Parameter& each : parameters)
      list += text("{}{}", list.empty() ? "" : ", ", each.name);
    fail<ParseError>("eval: {}({}) {}", function.name, list, fault);
  };
  if (!parameters.empty() && parameters.back().name.starts_with('*')) {
    if (!keywords.empty()) refuse("takes no keywords");
    const auto rest = arguments.begin() + std::min(parameters.size() - 1, arguments.size());
    Value gathered(
        Value::List(std::make_move_iterator(rest), std::make_move_iterator(arguments.end())));
    arguments.erase(rest, arguments.end());
    arguments.push_back(std::move(gathered));
  }
  const std::size_t positional = arguments.size() - keywords.size();
  if (positional > parameters.size()) refuse(text("was given {} arguments", positional));

  Bound bound{Value::List(parameters.size()), std::vector<bool>(parameters.size())};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view name = i < positional ? parameters[i].name : keywords[i - positional];
    const auto parameter = std::ranges::find(parameters, name, &Parameter::name);
    if (parameter == parameters.end()) refuse(text("has no parameter '{}'", name));
    const auto position = parameter - parameters.begin();
    if (bound.given[position]) refuse(text("was given '{}' twice", name));
    bound.given[position] = true;
    bound.values[position] = std::move(arguments[i]);
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!bound.given[i] && !parameters[i].is_optional)
      refuse(text("needs '{}'", parameters[i].name));
  }
  return bound;
}

/// Arithmetic on plain numbers is Python's: in 64 bits, and with a result that is weak again.
Value compute_weakly(const Callee& function, Bound& bound) {
  Value::List& arguments = bound.values;
  const DeviceScope device("cpu");
  const FloatScope precision(float64);
  const bool has_fraction = function.name == "pow" && arguments[1].scalar().real() < 0;
  if (has_fraction && arguments[0].scalar().is_integral())
    arguments[0] = Value(Scalar(arguments[0].real()));
  Value::List as_floats = arguments;
  const Tensor result = function.run(arguments, bound.given);
  if (is_complex(result.dtype())) return Value(Scalar(result.item<std::complex<double>>()));
  if (result.dtype() == bool_) return Value(Scalar(result.item<bool>()));
  if (!is_integer(result.dtype())) return Value(Scalar(result.item()));

  // Python's integers do not wrap around, so where an int64 would, the result is a float.
  if (function.name == "add" || function.name == "subtract" || function.name == "multiply" ||
      function.name == "pow") {
    for (Value& each : as_floats) each = Value(Scalar(each.real()));
    const double estimate = function.run(as_floats, bound.given).item();
    if (std::abs(estimate - result.item()) >= 0x1p62) return Value(Scalar(estimate));
  }
  return Value(result.dtype() == uint64 ? Scalar(result.item<std::uint64_t>())
                                        : Scalar(result.item<std::int64_t>()));
}

using Spelling = std::pair<std::string_view, std::string_view>;

constexpr auto kBinaryOperators = std::to_array<Spelling>({
    {"+", "add"},
    {"-", "subtract"},
    {"*", "multiply"},
    {"/", "divide"},
    {"//", "floor_divide"},
    {"%", "remainder"},
    {"**", "pow"},
    {"@", "matmul"},
    {"&", "bitwise_and"},
    {"|", "bitwise_or"},
    {"^", "bitwise_xor"},
    {"<<", "bitwise_left_shift"},
    {">>", "bitwise_right_shift"},
    {"==", "equal"},
    {"!=", "not_equal"},
    {"<", "less"},
    {"<=", "less_equal"},
    {">", "greater"},
    {">=", "greater_equal"},
});

}  // namespace

Value call(std::string_view name, Value::List arguments,
           std::span<const std::string_view> keywords) {
  const Callee function = find_callee(name);
  Bound bound = bind(function, std::move(arguments), keywords);
  if (function.is_elementwise && std::ranges::all_of(bound.values, &Value::is<Scalar>))
    return compute_weakly(function, bound);
  return Value(function.run(bound.values, bound.given));
}

Value call_method(std::string_view name, Value::List arguments,
                  std::span<const std::string_view> keywords) {
  // As in NumPy, `x.reshape(2, 3)` is `x.reshape((2, 3))`.
  if (name == "reshape" && keywords.empty() && arguments.size() > 2) {
    Value::List extents(arguments.begin() + 1, arguments.end());
    arguments.resize(1);
    arguments.emplace_back(std::move(extents));
  }
  return call(name, std::move(arguments), keywords);
}

std::string_view unary_function(std::string_view symbol) {
  if (symbol == "~") return "bitwise_invert";
  return symbol == "-" ? "negative" : "positive";
}

std::string_view binary_function(std::string_view symbol) {
  return std::ranges::find(kBinaryOperators, symbol, &Spelling::first)->second;
}

std::optional<Value> builtin_constant(std::string_view name) {
  if (name == "None" || name == "newaxis") return Value();
  if (name == "True" || name == "False") return Value(Scalar(name == "True"));
  if (name == "pi") return Value(Scalar(std::numbers::pi));
  if (name == "e") return Value(Scalar(std::numbers::e));
  if (name == "inf") return Value(Scalar(std::numeric_limits<double>::infinity()));
  if (name == "nan") return Value(Scalar(std::numeric_limits<double>::quiet_NaN()));
  for (const DType dtype : all_dtypes) {
    if (name == to_string(dtype)) return Value(Value::Content(std::in_place_type<DType>, dtype));
  }
  return std::nullopt;
}

}  // namespace plait::expression

#include "expression/functions.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>
#include <utility>

#include "base/fail.h"
#include "expression/function_table.h"
#include "plait/settings.h"

namespace plait::expression {
namespace {

struct Parameter {
  std::string_view name;
  bool is_optional;
  bool is_given = false;
};

std::vector<Parameter> parameters_of(const Function& function) {
  std::vector<Parameter> parameters;
  for (std::string_view rest = function.parameters; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    parameters.push_back({word.substr(0, word.find('?')), word.ends_with('?')});
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return parameters;
}

/// A value for each of the function's parameters.
Value::List bind(const Function& function, Value::List arguments,
                 std::span<const std::string_view> keywords) {
  std::vector<Parameter> parameters = parameters_of(function);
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

  Value::List bound(parameters.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view name = i < positional ? parameters[i].name : keywords[i - positional];
    const auto parameter = std::ranges::find(parameters, name, &Parameter::name);
    if (parameter == parameters.end()) refuse(text("has no parameter '{}'", name));
    if (std::exchange(parameter->is_given, true)) refuse(text("was given '{}' twice", name));
    bound[parameter - parameters.begin()] = std::move(arguments[i]);
  }
  for (const Parameter& parameter : parameters) {
    if (!parameter.is_given && !parameter.is_optional) refuse(text("needs '{}'", parameter.name));
  }
  return bound;
}

/// Arithmetic on plain numbers is Python's: in 64 bits, and with a result that is weak again.
Value compute_weakly(const Function& function, Value::List& arguments) {
  const DeviceScope device("cpu");
  const FloatScope precision(float64);
  const bool has_fraction = function.name == "pow" && arguments[1].scalar().real() < 0;
  if (has_fraction && arguments[0].scalar().is_integral())
    arguments[0] = Value(Scalar(arguments[0].real()));
  Value::List as_floats = arguments;
  const Tensor result = function.run(arguments);
  if (is_complex(result.dtype())) return Value(Scalar(result.item<std::complex<double>>()));
  if (result.dtype() == bool_) return Value(Scalar(result.item<bool>()));
  if (!is_integer(result.dtype())) return Value(Scalar(result.item()));

  // Python's integers do not wrap around, so where an int64 would, the result is a float.
  if (function.name == "add" || function.name == "subtract" || function.name == "multiply" ||
      function.name == "pow") {
    for (Value& each : as_floats) each = Value(Scalar(each.real()));
    const double estimate = function.run(as_floats).item();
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
  const std::span<const Function> table = function_table();
  const auto function = std::ranges::find(table, name, &Function::name);
  if (function == table.end()) fail<ParseError>("eval: there is no function named '{}'", name);
  Value::List bound = bind(*function, std::move(arguments), keywords);
  const bool is_elementwise = function->parameters == "x" || function->parameters == "x1 x2";
  if (is_elementwise && std::ranges::all_of(bound, &Value::is<Scalar>))
    return compute_weakly(*function, bound);
  return Value(function->run(bound));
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

#include "function_table/row.h"

#include <algorithm>
#include <charconv>

#include "base/fail.h"

namespace plait::rows {
namespace {

template <class Number>
std::optional<Argument> parse_number(std::string_view literal) {
  Number number{};
  const char* end = std::to_address(literal.end());
  if (std::from_chars(std::to_address(literal.begin()), end, number).ptr != end)
    return std::nullopt;
  return number;
}

/// Nothing if the literal is no value of the parameter.
std::optional<Argument> parse_default(const Parameter& parameter, std::string_view literal) {
  if (literal == "None" && parameter.takes_none) return Argument();
  switch (parameter.type) {
    case Type::axes: {
      const std::optional<Argument> axis = parse_number<std::int64_t>(literal);
      return axis ? std::optional<Argument>(Axes{std::get<std::int64_t>(*axis)}) : std::nullopt;
    }
    case Type::axis:
    case Type::integer: return parse_number<std::int64_t>(literal);
    case Type::real: return parse_number<double>(literal);
    case Type::flag:
      if (literal != "True" && literal != "False") return std::nullopt;
      return literal == "True";
    case Type::choice: return parameter.position_of(literal.substr(1, literal.size() - 2));
    default: return std::nullopt;
  }
}

}  // namespace

Function describe(const char* signature, const char* doc, Traits traits,
                  std::vector<Parameter> parameters) {
  const auto check = [&](bool holds) {
    if (!holds) internal_error(text("the row {} does not fit its function", signature));
  };
  std::string_view rest = signature;
  const auto take_until = [&](const char* ends) {
    const std::string_view word = rest.substr(0, rest.find_first_of(ends));
    rest.remove_prefix(std::min(rest.find_first_not_of("(), ", word.size()), rest.size()));
    return word;
  };

  const auto takes = [&](std::initializer_list<Type> types) {
    return std::ranges::equal(parameters, types, {}, &Parameter::type);
  };
  Function function{traits, std::string(take_until("(")), signature, doc};
  function.positional = parameters.size();
  std::size_t count = 0;
  while (!rest.empty()) {
    const std::string_view word = take_until(",)");
    if (word == "*") {
      function.positional = count;
    } else if (word == "/") {
      function.is_positional_only = true;
      check(rest.empty() && (takes({Type::tensor}) || takes({Type::operand, Type::operand})));
    } else {
      check(count < parameters.size());
      Parameter& parameter = parameters[count++];
      parameter.name = word.substr(0, word.find('='));
      if (parameter.name.size() == word.size()) continue;
      parameter.default_text = word.substr(parameter.name.size() + 1);
      const std::optional<Argument> value = parse_default(parameter, parameter.default_text);
      check(value.has_value());
      parameter.default_value = value.value_or(Argument());
    }
  }
  check(count == parameters.size() && parameters.front().is_tensor());
  function.parameters = std::move(parameters);
  return function;
}

}  // namespace plait::rows

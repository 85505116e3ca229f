#include "expression/table_calls.h"

#include <algorithm>

#include "base/fail.h"
#include "expression/operands.h"

namespace plait::expression {
namespace {

using detail::Argument;
using detail::Parameter;
using Type = Parameter::Type;

/// `dtype` is the call's, if it has one. Numbers that are to be a tensor go straight to it.
Argument converted(const Parameter& parameter, Value& value, std::optional<DType> dtype) {
  if (parameter.takes_none && value.is_none()) return {};
  switch (parameter.type) {
    case Type::tensor: return value.tensor_for(dtype);
    case Type::operand: return value.is<Scalar>() ? Argument(value.scalar()) : value.tensor();
    case Type::axes: return value.axes();
    case Type::axis: return std::int64_t{value.axis()};
    case Type::integer: return value.integer();
    case Type::real: return value.real();
    case Type::flag: return value.truth();
    case Type::dtype:
      if (!dtype) fail<ParseError>("eval: expected a dtype, not None");
      return *dtype;
    case Type::choice: break;
  }
  return parameter.position_of(value.string());
}

}  // namespace

Tensor call_row(const detail::Function& function, Value::List& values,
                const std::vector<bool>& given) {
  const std::vector<Parameter>& parameters = function.parameters;
  std::vector<Value*> meeting;
  std::optional<DType> dtype;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (parameters[i].is_tensor() && !parameters[i].takes_none) meeting.push_back(&values[i]);
    if (parameters[i].type == Type::dtype) dtype = values[i].dtype();
  }
  const bool takes_numbers = std::ranges::count(parameters, Type::operand, &Parameter::type) > 0;
  if (!dtype) convert_lists(meeting, function.use, !takes_numbers);

  std::vector<Argument> arguments(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    arguments[i] =
        given[i] ? converted(parameters[i], values[i], dtype) : parameters[i].default_value;
  }
  return function.run(arguments);
}

}  // namespace plait::expression

#include <iterator>
#include <utility>

#include "base/fail.h"
#include "expression/functions.h"
#include "expression/lexer.h"
#include "expression/parser.h"
#include "plait/expression.h"
#include "plait/manipulation.h"

namespace plait {
namespace {

using expression::Step;
using expression::Value;

Value look_up(std::string_view name, const Variables& variables) {
  if (const auto found = variables.find(name); found != variables.end())
    return Value(found->second);
  if (auto constant = expression::builtin_constant(name)) return std::move(*constant);
  std::string known;
  for (const auto& variable : variables)
    known += (known.empty() ? "; there are " : ", ") + variable.first;
  fail<ParseError>("eval: there is no tensor named '{}'{}", name, known);
}

Value attribute(Tensor x, std::string_view name) {
  if (name == "T") return Value(std::move(x).T());
  if (name == "mT") return Value(matrix_transpose(std::move(x)));
  if (name == "ndim" || name == "size") return Value(Scalar(name == "size" ? x.size() : x.ndim()));
  if (name == "dtype") return Value(Value::Content(std::in_place_type<DType>, x.dtype()));
  if (name == "shape") {
    Value::List extents;
    for (const std::int64_t extent : x.shape()) extents.emplace_back(Scalar(extent));
    return Value(std::move(extents));
  }
  if (name != "real" && name != "imag")
    fail<ParseError>("eval: a tensor has no attribute '{}'", name);
  Value::List argument;
  argument.emplace_back(std::move(x));
  return expression::call(name, std::move(argument));
}

Value slice(const Value::List& bounds) {
  const auto bound = [&](std::size_t i) {
    return i < bounds.size() && !bounds[i].is_none() ? std::optional(bounds[i].integer())
                                                     : std::nullopt;
  };
  return Value(Slice(bound(0), bound(1), bound(2).value_or(1)));
}

Value index_into(Value::List& operands) {
  // An entry of a tuple, as in `x.shape[0]`, stays a plain number.
  if (operands[0].is<Value::List>() && operands.size() == 2 && operands[1].is<Scalar>()) {
    Value::List& items = operands[0].list();
    const std::int64_t position = operands[1].integer();
    if (position < -std::ssize(items) || position >= std::ssize(items)) {
      fail<IndexError>("eval: index {} is out of range for {} items", position, items.size());
    }
    return std::move(items[position < 0 ? position + std::ssize(items) : position]);
  }
  std::vector<Index> indices;
  for (Value& entry : std::span(operands).subspan(1)) indices.push_back(entry.index());
  return Value(subscript(operands[0].tensor(), indices));
}

/// `a < b < c` is `(a < b) & (b < c)`.
Value compare(const Step& step, const Value::List& operands) {
  Value all;
  for (std::size_t i = 0; i < step.names.size(); ++i) {
    Value one = expression::call(expression::binary_function(step.names[i]),
                                 {operands[i], operands[i + 1]});
    all = i == 0 ? std::move(one) : expression::call("logical_and", {all, one});
  }
  return all;
}

Value perform(const Step& step, Value::List operands, const Variables& variables) {
  using Kind = Step::Kind;
  switch (step.kind) {
    case Kind::number: return Value(expression::parse_number(step.token));
    case Kind::string: return Value(std::string(step.token.substr(1, step.token.size() - 2)));
    case Kind::name: return look_up(step.token, variables);
    case Kind::absent: return {};
    case Kind::ellipsis: return Value(ellipsis);
    case Kind::unary:
      return expression::call(expression::unary_function(step.token), std::move(operands));
    case Kind::binary:
      return expression::call(expression::binary_function(step.token), std::move(operands));
    case Kind::comparison: return compare(step, operands);
    case Kind::list: return Value(std::move(operands));
    case Kind::slice: return slice(operands);
    case Kind::subscript: return index_into(operands);
    case Kind::attribute: return attribute(operands[0].tensor(), step.token);
    case Kind::call: return expression::call(step.token, std::move(operands), step.names);
    case Kind::method: break;
  }
  return expression::call_method(step.token, std::move(operands), step.names);
}

/// Throws `message` as the same kind of error as `error`.
template <class Kind, class... Others>
[[noreturn]] void rethrow_as(const Error& error, const std::string& message) {
  if (dynamic_cast<const Kind*>(&error) != nullptr) throw Kind(message);
  if constexpr (sizeof...(Others) > 0) rethrow_as<Others...>(error, message);
  throw Error(message);
}

}  // namespace

Tensor evaluate_expression(std::string_view expression, const Variables& variables) {
  const std::vector<Step> steps = expression::parse(expression);
  // Tensors that the expression makes go where its variables are.
  const DeviceScope device(variables.empty() ? default_device()
                                             : variables.begin()->second.device());
  Value::List stack;
  std::string_view place;
  try {
    for (const Step& step : steps) {
      place = step.token;
      const auto first = stack.end() - step.count;
      Value::List operands(std::make_move_iterator(first), std::make_move_iterator(stack.end()));
      stack.erase(first, stack.end());
      stack.push_back(perform(step, std::move(operands), variables));
    }
    return stack.back().tensor();
  } catch (const Error& error) {
    rethrow_as<ParseError, AxisError, ShapeError, DTypeError, DeviceError, IndexError,
               OverflowError, ValueError, OutOfMemoryError>(
        error, point_at(expression, place, error.what()));
  }
}

}  // namespace plait

#include "table_arguments.h"

namespace plait::python {
namespace {

using detail::Argument;
using detail::Arguments;
using detail::Function;
using detail::Parameter;
using Type = Parameter::Type;

[[noreturn]] void fail_argument(const Function& function, const Parameter& parameter,
                                nb::handle object) {
  const std::string message = function.name + ": `" + parameter.name + "` must be " +
                              annotation_of(parameter) + ", not " + nb::repr(object).c_str();
  throw nb::type_error(message.c_str());
}

template <class T>
T cast_argument(const Function& function, const Parameter& parameter, nb::handle object) {
  T value{};
  if (!nb::try_cast(object, value)) fail_argument(function, parameter, object);
  return value;
}

const char* type_name(Type type) {
  switch (type) {
    case Type::tensor:
    case Type::operand: return "plait._types.TensorLike";
    case Type::axes: return "plait._types.ShapeLike";
    case Type::axis:
    case Type::integer: return "int";
    case Type::real: return "float";
    case Type::flag: return "bool";
    case Type::dtype: return "plait._types.DTypeLike";
    case Type::choice: break;
  }
  return "str";
}

}  // namespace

Argument convert_plain(const Function& function, const Parameter& parameter, nb::handle object) {
  switch (parameter.type) {
    case Type::axes: return convert<Axes>(object);
    case Type::axis: return std::int64_t{cast_argument<int>(function, parameter, object)};
    case Type::integer: return cast_argument<std::int64_t>(function, parameter, object);
    case Type::real: return cast_argument<double>(function, parameter, object);
    case Type::flag: return cast_argument<bool>(function, parameter, object);
    case Type::dtype: return convert<DType>(object);
    default:
      return parameter.position_of(cast_argument<std::string_view>(function, parameter, object));
  }
}

void convert_data(const Function& function, std::span<const nb::handle> objects,
                  Arguments arguments) {
  Options options;
  std::array<nb::handle, detail::kMaxParameters> meeting;
  std::size_t count = 0;
  for (std::size_t i = 0; i < objects.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    if (parameter.is_tensor() && !parameter.takes_none) meeting[count++] = objects[i];
    if (const auto* dtype = std::get_if<DType>(&arguments[i])) options.dtype = *dtype;
    const auto* tensor = std::get_if<Tensor>(&arguments[i]);
    if (tensor != nullptr && !options.device) options.device = tensor->device();
  }
  const Use use = function.use;
  const auto converted = [&](const Parameter& parameter, nb::handle object) -> Argument {
    if (parameter.takes_none)
      return Operands({objects[0], object}, options.device).tensor(object, Use::apart);
    if (options.dtype && is_plain(object)) return tensor_of(object, options);
    if (count == 1 && use == Use::computed) return tensor_of(object, {{}, options.device});
    const Operands all(std::span(meeting.data(), count), options.device);
    if (parameter.type == Type::tensor) return all.tensor(object, use);
    return argument_of(all.operand(object, use));
  };
  for (std::size_t i = 0; i < objects.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    const bool is_absent = parameter.takes_none && objects[i].is_none();
    if (std::holds_alternative<std::monostate>(arguments[i]) && !is_absent)
      arguments[i] = converted(parameter, objects[i]);
  }
}

Argument argument_of(Operand operand) {
  return operand.is_scalar() ? Argument(operand.scalar()) : Argument(std::move(operand).tensor());
}

std::string annotation_of(const Parameter& parameter) {
  return std::string(type_name(parameter.type)) + (parameter.takes_none ? " | None" : "");
}

}  // namespace plait::python

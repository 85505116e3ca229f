// Python's objects as the arguments of a row of the function table.
#pragma once

#include <plait/detail/function_table.h>

#include <span>

#include "arguments.h"

namespace plait::python {

/// Of a parameter that is no tensor. Raises TypeError for an object of the wrong type.
detail::Argument convert_plain(const detail::Function& function, const detail::Parameter& parameter,
                               nb::handle object);

/// Data that is no tensor yet is left as None, and sets `has_data`. The commonest cases come first,
/// and make no call.
[[gnu::always_inline]] inline detail::Argument convert_alone(const detail::Function& function,
                                                             std::size_t position,
                                                             nb::handle object, bool& has_data) {
  using Type = detail::Parameter::Type;
  const detail::Parameter& parameter = function.parameters[position];
  PyObject* const own = object.ptr();
  if (own == Py_None && parameter.takes_none) return {};
  if (parameter.type == Type::flag && PyBool_Check(own)) return own == Py_True;
  if (parameter.type == Type::real && PyFloat_CheckExact(own)) return PyFloat_AS_DOUBLE(own);
  if ((parameter.type == Type::axis || parameter.type == Type::integer) && PyLong_CheckExact(own)) {
    int overflow = 0;
    const std::int64_t value = PyLong_AsLongLongAndOverflow(own, &overflow);
    if (overflow == 0 && std::in_range<int>(value)) return value;
  }
  if (!parameter.is_tensor()) return convert_plain(function, parameter, object);
  if (const Alias* alias = alias_in(object)) return alias->value();
  has_data = true;
  return {};
}

/// Converts that data: numbers, lists and other libraries' arrays follow the tensors beside them.
void convert_data(const detail::Function& function, std::span<const nb::handle> objects,
                  detail::Arguments arguments);

/// From an object for each parameter. They are built in place, which shows in the time of small
/// calls.
template <std::same_as<nb::handle>... Objects>
[[gnu::always_inline]] inline auto arguments_of(const detail::Function& function,
                                                Objects... objects) {
  bool has_data = false;
  std::size_t position = 0;
  std::array arguments{convert_alone(function, position++, objects, has_data)...};
  if (has_data) convert_data(function, std::array{objects...}, arguments);
  return arguments;
}

detail::Argument argument_of(Operand operand);

/// The parameter's type, as the stubs spell it.
std::string annotation_of(const detail::Parameter& parameter);

}  // namespace plait::python

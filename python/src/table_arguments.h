// Python's objects as the arguments of a row of the function table.
#pragma once

#include <plait/detail/function_table.h>

#include <span>

#include "arguments.h"

namespace plait::python {

/// From an object for each parameter. Raises TypeError for one of the wrong type.
detail::Arguments arguments_of(const detail::Function& function,
                               std::span<const nb::handle> objects);

detail::Argument argument_of(Operand operand);

/// The parameter's type, as the stubs spell it.
std::string annotation_of(const detail::Parameter& parameter);

inline Use use_of(const detail::Function& function) {
  constexpr auto same = [](detail::Use use) { return static_cast<Use>(use); };
  static_assert(same(detail::Use::fractional) == Use::fractional &&
                same(detail::Use::compared) == Use::compared &&
                same(detail::Use::apart) == Use::apart);
  return same(function.use);
}

}  // namespace plait::python

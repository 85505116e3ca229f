// The functions that are not in the function table, since their arguments need handling of their
// own, here or in Python.
#pragma once

#include <span>
#include <string_view>

#include "expression/value.h"

namespace plait::expression {

struct OwnFunction {
  std::string_view name;

  /// Names between spaces. One that ends in `?` may be left out, and is then `None`. A last one
  /// that begins with `*` gets a list of all further arguments.
  std::string_view parameters;

  /// Gets a value for each parameter.
  Tensor (*run)(Value::List& arguments);
};

std::span<const OwnFunction> own_functions();

}  // namespace plait::expression

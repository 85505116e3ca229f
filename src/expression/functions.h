// The library's functions and operators, under the names that expressions know them by.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "expression/value.h"

namespace plait::expression {

/// The last arguments have the given keywords. Throws ParseError for an unknown function, or for
/// arguments that do not match its parameters.
Value call(std::string_view name, Value::List arguments,
           std::span<const std::string_view> keywords = {});

/// The same for `first.name(...)`.
Value call_method(std::string_view name, Value::List arguments,
                  std::span<const std::string_view> keywords);

/// The function that an operator stands for.
std::string_view unary_function(std::string_view symbol);
std::string_view binary_function(std::string_view symbol);

/// `True`, `pi`, `float32` and the like.
std::optional<Value> builtin_constant(std::string_view name);

}  // namespace plait::expression

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/einsum.h"

namespace plait::ein {

/// The labels of each operand as they were given, ellipses and repeats included.
struct Equation {
  std::vector<Labels> inputs;
  std::optional<Labels> output;
  bool has_letters = false;

  /// A label as its writer knows it.
  std::string name_of(std::int64_t label) const;
};

/// Throws ParseError, pointing at the place.
Equation parse(std::string_view equation);

}  // namespace plait::ein

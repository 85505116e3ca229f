#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace plait::expression {

/// One step of an expression in postfix order. It takes `count` values off a stack, and puts one
/// on.
struct Step {
  enum class Kind : std::uint8_t {
    number,
    string,
    name,
    absent,  // A part of a slice that was left out.
    ellipsis,
    unary,
    binary,
    comparison,  // A chain, with its operators in `names`.
    list,        // Or a tuple.
    slice,
    subscript,
    attribute,
    call,    // The last arguments have the keywords in `names`.
    method,  // A call whose first argument stood before a dot.
  };

  Kind kind;
  std::string_view token;  // Its operator, name or literal, and the place to blame.
  int count = 0;
  std::vector<std::string_view> names = {};
};

/// Parses one of Python's expressions. Throws ParseError.
std::vector<Step> parse(std::string_view source);

}  // namespace plait::expression

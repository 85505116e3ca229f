#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/pointing.h"

namespace plait::expression {

struct Token {
  enum class Kind : std::uint8_t { number, name, string, symbol, end };

  Kind kind;
  std::string_view text;  // A part of the source. That of a string includes its quotes.
};

/// The last token is the end. Throws ParseError.
std::vector<Token> tokenise(std::string_view source);

}  // namespace plait::expression

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace plait::expression {

struct Token {
  enum class Kind : std::uint8_t { number, name, string, symbol, end };

  Kind kind;
  std::string_view text;  // A part of the source. That of a string includes its quotes.
};

/// `message`, then the line of `source` that `place` is part of, then carets under `place`.
std::string point_at(std::string_view source, std::string_view place, std::string_view message);

/// The last token is the end. Throws ParseError.
std::vector<Token> tokenise(std::string_view source);

}  // namespace plait::expression

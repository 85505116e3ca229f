#include "expression/lexer.h"

#include <algorithm>
#include <array>

#include "base/ascii.h"
#include "base/fail.h"

namespace plait::expression {
namespace {

/// Longer ones come first.
constexpr auto kSymbols = std::to_array<std::string_view>(
    {"...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+", "-", "*", "/", "%", "@",
     "&",   "|",  "^",  "~",  "<",  ">",  "(",  ")",  "[",  "]", ",", ":", ".", "="});

/// Any character past ASCII counts as a letter.
bool is_word(char c) { return is_digit(c) || c == '_' || is_ascii_letter(c) || (c & 0x80) != 0; }

/// Letters are taken along, so that `1x` is one bad number rather than two tokens.
std::size_t number_length(std::string_view rest) {
  const bool is_hexadecimal = rest.starts_with("0x") || rest.starts_with("0X");
  std::size_t end = 1;
  const auto is_exponent_sign = [&] {
    return !is_hexadecimal && (rest[end] == '+' || rest[end] == '-') &&
           (rest[end - 1] | 0x20) == 'e';
  };
  while (end < rest.size() && (is_word(rest[end]) || rest[end] == '.' || is_exponent_sign())) ++end;
  return end;
}

Token next_token(std::string_view source, std::string_view rest) {
  using Kind = Token::Kind;
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    return {Kind::number, rest.substr(0, number_length(rest))};
  }
  if (is_word(rest[0]))
    return {Kind::name, {rest.begin(), std::ranges::find_if_not(rest, is_word)}};
  if (rest[0] == '\'' || rest[0] == '"') {
    const std::size_t close = rest.find(rest[0], 1);
    if (close == std::string_view::npos)
      throw ParseError(point_at(source, rest, "eval: this string is never closed"));
    return {Kind::string, rest.substr(0, close + 1)};
  }
  for (const std::string_view symbol : kSymbols) {
    if (rest.starts_with(symbol)) return {Kind::symbol, rest.substr(0, symbol.size())};
  }
  throw ParseError(point_at(source, rest.substr(0, 1), "eval: this character has no meaning here"));
}

}  // namespace

std::vector<Token> tokenise(std::string_view source) {
  std::vector<Token> tokens;
  std::string_view rest = source;
  while (true) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
    if (rest.empty()) break;
    tokens.push_back(next_token(source, rest));
    rest.remove_prefix(tokens.back().text.size());
  }
  tokens.push_back({Token::Kind::end, rest});
  return tokens;
}

}  // namespace plait::expression

#include "backend/gpu/tokens.h"

#include <algorithm>
#include <array>

#include "base/ascii.h"
#include "base/fail.h"

namespace plait::gpu {
namespace {

constexpr auto kLongOperators =
    std::to_array<std::string_view>({"<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--",
                                     "+=", "-=", "*=", "/=", "&=", "|=", "^=", "<<=", ">>="});

}  // namespace

bool is_in_name(char c) { return is_digit(c) || c == '_' || is_ascii_letter(c); }

void for_tokens(std::string_view code, FunctionRef<void(std::string_view)> each) {
  while (!code.empty()) {
    const auto continues = [&](std::size_t at) {
      const bool is_sign = code[at] == '-' || code[at] == '+';
      const bool is_in_number = code[at] == '.' || (is_sign && code[at - 1] == 'e');
      return is_in_name(code[at]) || (is_digit(code[0]) && is_in_number);
    };
    std::size_t length = 1;
    while (is_in_name(code[0]) && length < code.size() && continues(length)) ++length;
    each(code.substr(0, length));
    code.remove_prefix(length);
  }
}

Tokens::Tokens(std::string_view code) {
  bool is_in_comment = false;
  for_tokens(code, [&](std::string_view token) {
    const bool opens_comment = code.substr(token.begin() - code.begin()).starts_with("//");
    is_in_comment = opens_comment || (is_in_comment && token != "\n");
    if (is_in_comment || token == " " || token == "\n") return;
    if (!tokens_.empty() && !is_in_name(token[0])) {
      const std::string_view longer(tokens_.back().begin(), token.end());
      if (std::ranges::count(kLongOperators, longer) > 0) {
        tokens_.back() = longer;
        return;
      }
    }
    tokens_.push_back(token);
  });
}

std::string_view Tokens::next() {
  if (!are_left()) internal_error("generated code ends too soon");
  return tokens_[place++];
}

bool Tokens::accept(std::string_view token) {
  if (peek() != token) return false;
  ++place;
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) internal_error(text("generated code has '{}' for '{}'", peek(), token));
}

}  // namespace plait::gpu

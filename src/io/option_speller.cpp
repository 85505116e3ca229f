#include "io/option_speller.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/fail.h"
#include "io/encoding.h"

namespace plait::io {

using Syntax = TableOptions::Syntax;

std::string OptionSpeller::name(std::string_view option) const {
  if (syntax_ == Syntax::cpp) return text(".{}", option);
  if (syntax_ == Syntax::python) return text("{}=", option);
  std::string dashed = text("--{}", option);
  std::ranges::replace(dashed, '_', '-');
  return dashed;
}

std::string OptionSpeller::flag(std::string_view option, bool value) const {
  if (syntax_ == Syntax::cpp) return with_value(option, value ? "true" : "false");
  if (syntax_ == Syntax::python) return with_value(option, value ? "True" : "False");
  return name(text("{}{}", value ? "" : "no_", option));
}

std::string OptionSpeller::character(std::string_view option, char value) const {
  if (syntax_ != Syntax::command_line) return with_value(option, text("'{}'", value));
  return with_value(option, value == ' ' ? "space" : std::string(1, value));
}

std::string OptionSpeller::missing(std::string_view word) const {
  return with_list("missing", string_literal(word));
}

std::string OptionSpeller::skip_lines(std::span<const std::int64_t> lines) const {
  const char* separator = syntax_ == Syntax::command_line ? "," : ", ";
  std::string items;
  for (const std::int64_t line : lines) items += text("{}{}", items.empty() ? "" : separator, line);
  return with_list("skip_lines", items);
}

std::string OptionSpeller::dtype(DType value) const {
  if (syntax_ == Syntax::cpp) return text("Options({})", value);
  return with_value("dtype", string_literal(to_string(value)));
}

std::string OptionSpeller::encoding_advice(std::string_view example) const {
  return text("name the file's encoding, such as {}",
              with_value("encoding", string_literal(example)));
}

std::string OptionSpeller::with_value(std::string_view option, std::string_view value) const {
  const char* link = syntax_ == Syntax::cpp ? " = " : syntax_ == Syntax::python ? "" : " ";
  return text("{}{}{}", name(option), link, value);
}

std::string OptionSpeller::with_list(std::string_view option, std::string_view items) const {
  if (syntax_ == Syntax::cpp) return with_value(option, text("{{{}}}", items));
  return with_value(option, syntax_ == Syntax::python ? text("[{}]", items) : std::string(items));
}

std::string OptionSpeller::string_literal(std::string_view value) const {
  std::string literal = quoted_excerpt(value);
  if (syntax_ == Syntax::cpp) literal.front() = literal.back() = '"';
  const bool is_safe_in_shell = std::ranges::all_of(
      value, [](char c) { return is_ascii_letter(c) || is_digit(c) || c == '-'; });
  return syntax_ == Syntax::command_line && is_safe_in_shell ? std::string(value) : literal;
}

}  // namespace plait::io

#include "backend/gpu/prelude.h"

#include <algorithm>
#include <array>
#include <set>

#include "backend/gpu/prelude/polynomials.h"
#include "backend/gpu/tokens.h"
#include "base/ascii.h"

namespace plait::gpu {
namespace {

constexpr auto kPortable = std::to_array<std::string_view>({
#include "backend/gpu/prelude/bytes.inc"
#include "backend/gpu/prelude/exponentials.inc"
#include "backend/gpu/prelude/floats.inc"
#include "backend/gpu/prelude/halves.inc"
#include "backend/gpu/prelude/integers.inc"
#include "backend/gpu/prelude/trigonometry.inc"
});

/// What the placeholders of a generic definition stand for.
struct Type {
  std::string_view name;
  std::string_view kind;
  std::string_view as_unsigned;
  std::string_view as_signed;
  std::string_view width;
  std::string_view fraction;
  std::string_view bias;

  /// Any other word is its own meaning.
  std::string_view meaning(std::string_view word) const {
    if (word == kind || word == "T") return name;
    if (word == "U") return as_unsigned;
    if (word == "S") return as_signed;
    if (word == "WIDTH") return width;
    if (word == "FRACTION") return fraction;
    return word == "BIAS" ? bias : word;
  }
};

constexpr std::array<Type, 6> kTypes{{
    {"f32", "F", "u32", "i32", "32", "23", "127"},
    {"f64", "F", "u64", "i64", "64", "52", "1023"},
    {"i32", "I", "u32", "i32", "32"},
    {"u32", "I", "u32", "i32", "32"},
    {"i64", "I", "u64", "i64", "64"},
    {"u64", "I", "u64", "i64", "64"},
}};

/// The name that stands before the first bracket.
std::string_view name_defined_by(std::string_view line) {
  line = line.substr(0, line.find('('));
  return line.substr(line.rfind(' ') + 1);
}

}  // namespace

Prelude::Prelude(std::string_view double_suffix) : double_suffix_(double_suffix) {
  for (const std::string_view text : kPortable) add(text);
  add(polynomials());
}

void Prelude::add(std::string_view text) {
  ++additions_;
  std::string preamble;
  Definition* open = nullptr;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::size_t indent = line.find_first_not_of(' ');
    if (indent == std::string_view::npos || line.substr(indent).starts_with("//")) continue;
    if (line.starts_with("layout")) {
      preamble.append(line) += '\n';  // GLSL's declaration of what the next function uses.
      continue;
    }
    if (open == nullptr || is_in_name(line[0])) {
      open = &definitions_[std::string(name_defined_by(line))];
      *open = {std::exchange(preamble, {}), additions_};
    }
    open->text.append(line) += '\n';
  }
}

std::string Prelude::instance(std::string_view name) const {
  const Definition* best = nullptr;
  const auto consider = [&](std::string_view key) {
    const auto found = definitions_.find(key);
    if (found == definitions_.end()) return;
    if (best == nullptr || found->second.precedence > best->precedence) best = &found->second;
  };
  consider(name);
  const std::string stem(name.substr(0, name.rfind('_') + 1));
  const auto* type = std::ranges::find(kTypes, name.substr(stem.size()), &Type::name);
  if (stem.empty() || type == kTypes.end()) return best == nullptr ? "" : best->text;
  consider(stem + std::string(type->kind));
  consider(stem + 'T');
  if (best == nullptr) return "";

  std::string text;
  for_tokens(best->text, [&](std::string_view token) {
    if (is_digit(token[0]) && token.find('.') != std::string_view::npos) {
      text.append(token).append(type->name == "f64" ? double_suffix_ : "f");
    } else if (token == "Fx2") {
      text.append(type->name).append("x2");
    } else {
      const std::size_t last = token.rfind('_') + 1;
      text.append(token.substr(0, last)).append(type->meaning(token.substr(last)));
    }
  });
  return text;
}

std::string Prelude::needed_by(std::string_view code) const {
  std::set<std::string, std::less<>> seen;
  std::string needed;
  const auto link = [&](const auto& self, std::string_view user) -> void {
    for_tokens(user, [&](std::string_view token) {
      if (token.size() < 3 || seen.contains(token)) return;
      seen.emplace(token);
      const std::string definition = instance(token);
      self(self, definition);
      needed += definition;
    });
  };
  link(link, code);
  return needed;
}

}  // namespace plait::gpu

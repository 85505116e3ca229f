#include "einsum/equation.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/fail.h"
#include "base/pointing.h"

namespace plait::ein {
namespace {

/// Past ASCII all is a label, as it is to opt_einsum, but for what is easily pasted in by mistake:
/// spaces, dashes, quotes, ellipses, arrows, and full-width punctuation.
constexpr std::array<std::pair<std::int64_t, std::int64_t>, 8> kNoLetters{{{0x80, 0xa9},
                                                                           {0x2000, 0x206f},
                                                                           {0x2190, 0x21ff},
                                                                           {0x2212, 0x2212},
                                                                           {0x27f0, 0x27ff},
                                                                           {0x3000, 0x3003},
                                                                           {0xfeff, 0xfeff},
                                                                           {0xff01, 0xff20}}};

bool is_letter(std::int64_t point) {
  if (point < 0x80) return (point | 0x20) >= 'a' && (point | 0x20) <= 'z';
  return std::ranges::none_of(
      kNoLetters, [&](auto range) { return point >= range.first && point <= range.second; });
}

class Parser {
 public:
  explicit Parser(std::string_view source) : source_(source), rest_(source) {}

  Equation parse() && {
    equation_.inputs.emplace_back();
    while (!rest_.empty()) {
      if (take(" ") || take("\t") || take("\n")) continue;
      if (take(",")) {
        if (equation_.output) refuse("there is only one output");
        equation_.inputs.emplace_back();
      } else if (take("->")) {
        if (equation_.output) refuse("there is an arrow already");
        equation_.output.emplace();
      } else if (take("...")) {
        if (std::ranges::count(term(), ellipsis_label) > 0)
          refuse("a term may have only one ellipsis");
        term().push_back(ellipsis_label);
      } else {
        add_letter();
      }
    }
    return std::move(equation_);
  }

 private:
  Labels& term() { return equation_.output ? *equation_.output : equation_.inputs.back(); }

  bool take(std::string_view symbol) {
    if (!rest_.starts_with(symbol)) return false;
    advance(symbol.size());
    return true;
  }

  void advance(std::size_t bytes) {
    token_ = rest_.substr(0, bytes);
    rest_.remove_prefix(token_.size());
  }

  [[noreturn]] void refuse(std::string_view fault) const {
    throw ParseError(point_at(source_, token_, text("einsum: {}", fault)));
  }

  std::int64_t take_code_point() {
    const auto lead = static_cast<unsigned char>(rest_[0]);
    const int ones = std::countl_one(lead);
    advance(std::max(ones, 1));
    std::int64_t point = lead & (0x7f >> ones);
    bool is_valid = ones == 0 || (ones >= 2 && ones <= 4 && std::ssize(token_) == ones);
    for (const char byte : token_.substr(1)) {
      is_valid &= (byte & 0xc0) == 0x80;
      point = point << 6 | (byte & 0x3f);
    }
    if (!is_valid)
      fail<ParseError>("einsum: the equation is not UTF-8, at byte {}",
                       token_.data() - source_.data());
    return point;
  }

  void add_letter() {
    const std::int64_t label = take_code_point();
    if (label == '.') refuse("an ellipsis is three dots");
    if (label == '-' || label == '>') refuse("an arrow is written ->");
    if (!is_letter(label)) refuse("a label must be a letter");
    if (equation_.output) {
      const auto has = [&](const Labels& labels) { return std::ranges::count(labels, label) > 0; };
      if (has(term())) refuse("this label is in the output already");
      if (std::ranges::none_of(equation_.inputs, has)) refuse("no operand has this label");
    }
    term().push_back(label);
  }

  std::string_view source_;
  std::string_view rest_;
  std::string_view token_;
  Equation equation_{.has_letters = true};
};

}  // namespace

std::string Equation::name_of(std::int64_t label) const {
  if (label < 0) return "the ellipsis";
  if (!has_letters) return text("label {}", label);
  const int tail = label < 0x80 ? 0 : label < 0x800 ? 1 : label < 0x10000 ? 2 : 3;
  std::string letter(1, static_cast<char>((tail == 0 ? 0 : 0xff80 >> tail) | label >> (6 * tail)));
  for (int i = tail - 1; i >= 0; --i) letter += static_cast<char>(0x80 | (label >> (6 * i) & 0x3f));
  return text("label '{}'", letter);
}

Equation parse(std::string_view equation) { return Parser(equation).parse(); }

}  // namespace plait::ein

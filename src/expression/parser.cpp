#include "expression/parser.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "expression/lexer.h"

namespace plait::expression {
namespace {

using Kind = Step::Kind;

/// The parser recurses, so nesting is bounded well within a small stack.
constexpr int kMaxDepth = 100;

struct Operator {
  std::string_view symbol;
  int precedence;
};

constexpr int kComparison = 1;
constexpr auto kOperators = std::to_array<Operator>({
    {"<", 1},
    {"<=", 1},
    {">", 1},
    {">=", 1},
    {"==", 1},
    {"!=", 1},
    {"|", 2},
    {"^", 3},
    {"&", 4},
    {"<<", 5},
    {">>", 5},
    {"+", 6},
    {"-", 6},
    {"*", 7},
    {"/", 7},
    {"//", 7},
    {"%", 7},
    {"@", 7},
});

class Parser {
 public:
  explicit Parser(std::string_view source) : source_(source), tokens_(tokenise(source)) {}

  std::vector<Step> parse() && {
    expression();
    if (peek().kind != Token::Kind::end) unexpected("an operator");
    return std::move(steps_);
  }

 private:
  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  std::string_view take() { return tokens_[at_++].text; }
  bool at(std::string_view symbol) const { return peek().text == symbol; }

  bool accept(std::string_view symbol) {
    if (!at(symbol)) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void refuse(std::string_view place, std::string_view fault) const {
    throw ParseError(point_at(source_, place, text("eval: {}", fault)));
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    if (at("and") || at("or") || at("not") || at("if")) {
      refuse(peek().text,
             text("'{}' does not work on tensors; use &, |, ~ or where()", peek().text));
    }
    refuse(peek().text, peek().kind == Token::Kind::end
                            ? text("expected {}, but the expression ends", wanted)
                            : text("expected {}, not '{}'", wanted, peek().text));
  }

  int precedence() const {
    const auto* found = std::ranges::find(kOperators, peek().text, &Operator::symbol);
    return found == kOperators.end() ? 0 : found->precedence;
  }

  void expression() {
    operators_above(kComparison);
    Step chain{Kind::comparison, peek().text, 1};
    for (; precedence() == kComparison; ++chain.count) {
      chain.names.push_back(take());
      operators_above(kComparison);
    }
    if (chain.count > 1) steps_.push_back(std::move(chain));
  }

  void operators_above(int floor) {
    factor();
    while (precedence() > floor) {
      const int own = precedence();
      const std::string_view symbol = take();
      operators_above(own);
      steps_.push_back({Kind::binary, symbol, 2});
    }
  }

  /// A power binds more tightly than a sign on its left, and less than one on its right.
  void factor() {
    if (++depth_ > kMaxDepth)
      refuse(peek().text, text("this is nested more than {} deep", kMaxDepth));
    if (at("-") || at("+") || at("~")) {
      const std::string_view sign = take();
      factor();
      steps_.push_back({Kind::unary, sign, 1});
    } else {
      atom();
      while (at("[") || at(".")) trailer();
      if (at("**")) {
        const std::string_view symbol = take();
        factor();
        steps_.push_back({Kind::binary, symbol, 2});
      }
    }
    --depth_;
  }

  void atom() {
    const Token token = peek();
    if (token.kind == Token::Kind::number || token.kind == Token::Kind::string) {
      steps_.push_back({token.kind == Token::Kind::number ? Kind::number : Kind::string, take()});
    } else if (token.kind == Token::Kind::name && !at("not")) {
      take();
      steps_.push_back(at("(") ? arguments({Kind::call, token.text})
                               : Step{Kind::name, token.text});
    } else if (accept("...")) {
      steps_.push_back({Kind::ellipsis, token.text});
    } else if (accept("[")) {
      steps_.push_back({Kind::list, token.text, items("]", [&] { expression(); })});
    } else if (accept("(")) {
      const int count = items(")", [&] { expression(); });
      if (count != 1 || tokens_[at_ - 2].text == ",")
        steps_.push_back({Kind::list, token.text, count});
    } else {
      unexpected("a value");
    }
  }

  /// Parses items between commas, and the bracket that closes them. Returns how many there were.
  template <class Item>
  int items(std::string_view close, const Item& item) {
    int count = 0;
    for (; !accept(close); ++count) {
      item();
      if (!at(close) && !accept(",")) unexpected(text("',' or '{}'", close));
    }
    return count;
  }

  Step arguments(Step call) {
    take();
    call.count += items(")", [&] {
      if (peek().kind == Token::Kind::name && peek(1).text == "=") {
        call.names.push_back(take());
        take();
      } else if (!call.names.empty()) {
        refuse(peek().text, "an argument without a keyword cannot follow one with a keyword");
      }
      expression();
    });
    return call;
  }

  void trailer() {
    const std::string_view opener = take();
    if (opener == "[") {
      if (at("]")) unexpected("an index");
      steps_.push_back({Kind::subscript, opener, 1 + items("]", [&] { index(); })});
      return;
    }
    if (peek().kind != Token::Kind::name) unexpected("a name");
    const std::string_view name = take();
    steps_.push_back(at("(") ? arguments({Kind::method, name, 1}) : Step{Kind::attribute, name, 1});
  }

  void index() {
    const auto bound = [&] {
      if (at(":") || at(",") || at("]")) {
        steps_.push_back({Kind::absent, peek().text});
      } else {
        expression();
      }
    };
    if (at(",")) unexpected("an index");
    bound();
    if (!at(":")) return;
    Step slice{Kind::slice, peek().text, 1};
    for (; slice.count < 3 && accept(":"); ++slice.count) bound();
    steps_.push_back(std::move(slice));
  }

  std::string_view source_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  int depth_ = 0;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Step> parse(std::string_view source) { return Parser(source).parse(); }

}  // namespace plait::expression

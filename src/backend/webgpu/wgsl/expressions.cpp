#include "backend/webgpu/wgsl/expressions.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/ascii.h"
#include "base/fail.h"

namespace plait::webgpu::wgsl {
namespace {

/// Of two numbers, the one that comes earlier here is converted to the other's type.
constexpr auto kTypes = std::to_array<std::string_view>(
    {"bool", "i32", "u32", "i64", "u64", "f32", "f64", "void", "address", "u32x2", "f32x2", "f64x2",
     "u32x4", "u64x4", "f32x4", "f64x4"});

struct Operator {
  std::string_view symbol;
  int precedence;
};

constexpr int kEquality = 6;
constexpr int kOrder = 7;
constexpr auto kOperators = std::to_array<Operator>({{"||", 1},
                                                     {"&&", 2},
                                                     {"|", 3},
                                                     {"^", 4},
                                                     {"&", 5},
                                                     {"==", kEquality},
                                                     {"!=", kEquality},
                                                     {"<", kOrder},
                                                     {"<=", kOrder},
                                                     {">", kOrder},
                                                     {">=", kOrder},
                                                     {"<<", 8},
                                                     {">>", 8},
                                                     {"+", 9},
                                                     {"-", 9},
                                                     {"*", 10},
                                                     {"/", 10},
                                                     {"%", 10}});

/// Zero for any other token.
int precedence_of(std::string_view token) {
  const auto* found = std::ranges::find(kOperators, token, &Operator::symbol);
  return found == kOperators.end() ? 0 : found->precedence;
}

bool is_float(std::string_view type) { return type == "f32" || type == "f64"; }
bool is_whole(std::string_view type) { return type.size() == 3 && !is_float(type); }
std::string_view part_type(std::string_view vector) { return vector.substr(0, 3); }

std::string_view common_type(std::string_view a, std::string_view b) {
  return *std::max(std::ranges::find(kTypes, a), std::ranges::find(kTypes, b));
}

Expression number(std::string_view token) {
  if (token.find('.') != std::string_view::npos) {
    if (token.ends_with("lf")) return {std::string(token), "f64"};
    return {text("{}{}", token, token.ends_with('f') ? "" : "f"), "f32"};
  }
  if (token.ends_with("ul")) return {text("{}lu", token.substr(0, token.size() - 2)), "u64"};
  if (token.ends_with('u')) return {std::string(token), "u32"};
  return integer(std::stoll(std::string(token), nullptr, 0));
}

/// An unrolled loop's counter is a constant, and with this so are the indices made from it.
std::optional<std::int64_t> folded(std::string_view op, const Expression& x, const Expression& y) {
  if (!x.constant || !y.constant) return std::nullopt;
  const std::int64_t a = *x.constant;
  const std::int64_t b = *y.constant;
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "/" && b != 0) return a / b;
  if (op == "%" && b != 0) return a % b;
  return std::nullopt;
}

}  // namespace

/// Threads write the parts of a shared quad apart, which WGSL allows for an array and not for a
/// vector.
std::string type_name(std::string_view type) {
  if (type.ends_with("x2")) return text("vec2<{}>", part_type(type));
  if (type.ends_with("x4")) return text("array<{}, 4>", part_type(type));
  return std::string(type == "address" ? "u32" : type);
}

std::string_view accessed_type(std::string_view function) {
  const auto* found = std::ranges::find(kTypes, function.substr(function.rfind('_') + 1));
  return found == kTypes.end() ? "u32" : *found;
}

Expression integer(std::int64_t value) {
  return {.text = value < 0 ? text("({}i)", value) : text("{}i", value),
          .type = "i32",
          .constant = value};
}

void ExpressionWriter::define(std::string_view name, Expression meaning) {
  scopes_.back().insert_or_assign(std::string(name), std::move(meaning));
}

const Expression* ExpressionWriter::find(std::string_view name) const {
  for (const Names& scope : scopes_ | std::views::reverse) {
    if (const auto found = scope.find(name); found != scope.end()) return &found->second;
  }
  return nullptr;
}

std::optional<std::string_view> ExpressionWriter::accept_type() {
  const auto alias = aliases_.find(tokens_.peek());
  const auto* type =
      std::ranges::find(kTypes, alias == aliases_.end() ? tokens_.peek() : alias->second);
  if (type == kTypes.end()) return std::nullopt;
  tokens_.next();
  return *type;
}

std::string ExpressionWriter::hide(std::string_view value, std::string_view type) {
  if (!is_float(type)) return std::string(value);
  float_types_.insert(type);
  return text("hide_{}({})", type, value);
}

std::string ExpressionWriter::support() const {
  std::string all;
  for (const std::string_view type : float_types_) {
    const bool is_single = type == "f32";
    all += text(
        "fn hide_{0}(x: {0}) -> {0} {{ return bitcast<{0}>(bitcast<{1}>(x) ^ {1}(arguments.zero)); "
        "}}\n"
        "fn is_number_{0}(x: {0}) -> bool {{ return (bitcast<{1}>(x) << 1u) <= {2}; }}\n",
        type, is_single ? "u32" : "u64", is_single ? "0xff000000u" : "0xffe0000000000000lu");
    for (const auto& [name, op] : {std::pair{"equal", "=="}, {"less", "<"}, {"at_most", "<="}}) {
      all += text(
          "fn is_{1}_{0}(a: {0}, b: {0}) -> bool {{ return is_number_{0}(a) & is_number_{0}(b) & "
          "(a {2} b); }}\n",
          type, name, op);
    }
  }
  return all;
}

std::string ExpressionWriter::convert(const Expression& value, std::string_view type) {
  const std::string_view from = value.type;
  if (from == type) return value.text;
  if (value.constant >= 0 && type == "u32") return text("{}u", value.constant.value_or(0));
  if (from == "f64" && type == "f32") return hide(text("f32({})", value.text), type);
  // naga folds constants, but cannot make a float of a 64-bit one.
  if (is_whole(from) && from.ends_with("64") && is_float(type)) {
    return text("{}({} | {}(arguments.zero))", type, value.text, from);
  }
  // The source's sign decides how a number is widened.
  if (is_whole(from) && is_whole(type) && from[0] != type[0] && from[1] != type[1]) {
    return text("{}({}{}({}))", type, from.substr(0, 1), type.substr(1), value.text);
  }
  return text("{}({})", type, value.text);
}

Expression ExpressionWriter::compare(std::string_view op, const Expression& a,
                                     const Expression& b) {
  const std::string_view type = common_type(a.type, b.type);
  std::string left = convert(a, type);
  std::string right = convert(b, type);
  if (!is_float(type)) return {text("({} {} {})", left, op, right), "bool"};
  float_types_.insert(type);
  if (op[0] == '>') std::swap(left, right);
  const std::string_view relation = precedence_of(op) == kEquality ? "equal"
                                    : op.ends_with('=')            ? "at_most"
                                                                   : "less";
  return {text("({}is_{}_{}({}, {}))", op == "!=" ? "!" : "", relation, type, left, right), "bool"};
}

Expression ExpressionWriter::binary(std::string_view op, const Expression& a, const Expression& b) {
  if (const auto value = folded(op, a, b)) return integer(*value);
  if (precedence_of(op) == kEquality || precedence_of(op) == kOrder) return compare(op, a, b);
  if (op == "<<" || op == ">>") return {text("({} {} {})", a.text, op, convert(b, "u32")), a.type};
  const std::string_view type = common_type(a.type, b.type);
  return {hide(text("({} {} {})", convert(a, type), op, convert(b, type)), type), type};
}

/// Both sides of a choice are computed. None has effects, and WebGPU allows any load.
Expression ExpressionWriter::read() {
  Expression condition = read_binary(1);
  if (!tokens_.accept("?")) return condition;
  const Expression yes = read();
  tokens_.expect(":");
  const Expression no = read();
  const std::string_view type = common_type(yes.type, no.type);
  return {text("select({}, {}, {})", convert(no, type), convert(yes, type), condition.text), type};
}

Expression ExpressionWriter::read_binary(int least_precedence) {
  Expression value = read_unary();
  while (precedence_of(tokens_.peek()) >= least_precedence) {
    const std::string_view op = tokens_.next();
    value = binary(op, value, read_binary(precedence_of(op) + 1));
  }
  return value;
}

Expression ExpressionWriter::read_unary() {
  const std::string_view op = tokens_.peek();
  if (op != "-" && op != "!" && op != "~") return read_postfix();
  tokens_.next();
  const Expression value = read_unary();
  if (op == "-" && value.constant) return integer(-*value.constant);
  return {text("({}{})", op, value.text), value.type};
}

Expression ExpressionWriter::read_postfix() {
  Expression value = read_primary();
  while (tokens_.peek() == "[" || tokens_.peek() == ".") {
    std::string index;
    if (tokens_.next() == ".") {
      index = std::to_string(std::string_view("xyzw").find(tokens_.next()));
    } else {
      index = read_as("i32");
      tokens_.expect("]");
    }
    value = {text("{}[{}]", value.text, index),
             value.is_array ? value.type : part_type(value.type)};
  }
  return value;
}

Expression ExpressionWriter::read_primary() {
  if (const auto type = accept_type()) return construct(*type, read_arguments());
  const std::string_view token = tokens_.next();
  if (token == "(") {
    Expression inner = read();
    tokens_.expect(")");
    return inner;
  }
  if (is_digit(token[0])) return number(token);
  if (token == "true" || token == "false") return {std::string(token), "bool"};
  if (tokens_.peek() == "(") return call(token, read_arguments());
  const Expression* meaning = find(token);
  if (meaning == nullptr) internal_error(text("generated code has not declared '{}'", token));
  return *meaning;
}

std::vector<Expression> ExpressionWriter::read_arguments() {
  std::vector<Expression> arguments;
  tokens_.expect("(");
  while (!tokens_.accept(")")) {
    if (!arguments.empty()) tokens_.expect(",");
    arguments.push_back(read());
  }
  return arguments;
}

std::string ExpressionWriter::listed(const std::vector<Expression>& values,
                                     FunctionRef<std::string_view(std::size_t)> type_of) {
  std::string list;
  for (std::size_t i = 0; i < values.size(); ++i) {
    list += (i > 0 ? ", " : "") + convert(values[i], type_of(i));
  }
  return list;
}

Expression ExpressionWriter::construct(std::string_view type,
                                       const std::vector<Expression>& parts) {
  if (parts.size() == 1)
    return parts[0].type == type ? parts[0] : Expression{convert(parts[0], type), type};
  const auto each = [&](std::size_t /*i*/) { return part_type(type); };
  return {text("{}({})", type_name(type), listed(parts, each)), type};
}

Expression ExpressionWriter::call(std::string_view name, const std::vector<Expression>& arguments) {
  if (const Expression* function = find(name)) {
    const auto declared = [&](std::size_t i) { return function->parameters.at(i); };
    return {text("{}({})", function->text, listed(arguments, declared)), function->type};
  }
  if (name == "barrier") return {"workgroupBarrier()", "void"};
  const Expression& first = arguments.at(0);
  if (name == "advance") {
    return {.text = text("({} + {} * {})", first.text, convert(arguments[1], "u32"),
                         convert(arguments[2], "u32")),
            .type = "address",
            .binding = first.binding};
  }
  if (first.type == "address") {
    const std::string_view word = accessed_type(name);
    const auto types = [&](std::size_t i) { return i == 0 ? "address" : word; };
    return {text("{}({})", buffers_.accessor(name, first.binding), listed(arguments, types)), word};
  }
  if (name.starts_with("bits_") || name.starts_with("from_bits_")) {
    const std::string_view real = name.ends_with("f32") ? "f32" : "f64";
    const std::string_view word = real == "f32" ? "u32" : "u64";
    const auto [from, to] = name[0] == 'b' ? std::pair(real, word) : std::pair(word, real);
    // A driver that knew a constant to be the negative zero might drop its sign.
    const bool hides = to == real && is_digit(first.text[0]);
    return {text("bitcast<{}>({}{})", to, convert(first, from),
                 hides ? text(" ^ {}(arguments.zero)", word) : ""),
            to};
  }
  if (name == "subgroupShuffleXor") {
    return {text("{}({}, {})", name, first.text, arguments[1].text), first.type};
  }
  // What is left are WGSL's own maths functions.
  std::string_view type = first.type;
  for (const Expression& argument : arguments) type = common_type(type, argument.type);
  return {text("{}({})", name == "inversesqrt" ? "inverseSqrt" : name,
               listed(arguments, [&](std::size_t /*i*/) { return type; })),
          type};
}

}  // namespace plait::webgpu::wgsl

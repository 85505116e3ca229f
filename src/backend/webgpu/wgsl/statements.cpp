#include "backend/webgpu/wgsl/statements.h"

#include <algorithm>

#include "base/fail.h"

namespace plait::webgpu::wgsl {
namespace {

class StatementWriter {
 public:
  StatementWriter(std::string_view code, Names globals, Buffers& buffers)
      : tokens_(code), expressions_(tokens_, std::move(globals), buffers) {}

  std::string program() {
    while (tokens_.are_left()) {
      if (tokens_.accept("#")) {
        tokens_.expect("define");
        const std::string_view name = tokens_.next();
        expressions_.define_type(name, type());
      } else if (tokens_.accept("SHARED")) {
        out_ += declarator(type(), "var<workgroup>") + ";\n";
        tokens_.expect(";");
      } else {
        function();
      }
    }
    return expressions_.support() + out_;
  }

 private:
  std::string_view type() {
    if (const auto found = expressions_.accept_type()) return *found;
    internal_error(text("generated code has '{}' for a type", tokens_.peek()));
  }

  static Expression variable(std::string_view name, std::string_view type) {
    return {text("{}_", name), type};
  }

  void function() {
    result_ = type();
    const std::string_view name = tokens_.next();
    Expression self = variable(name, result_);
    out_ += text("fn {}(", self.text);
    expressions_.open_scope();
    tokens_.expect("(");
    while (!tokens_.accept(")")) {
      if (tokens_.accept(",")) out_ += ", ";
      const std::string_view own_type = self.parameters.emplace_back(type());
      const std::string_view parameter = tokens_.next();
      out_ += text("{}_: {}", parameter, type_name(own_type));
      expressions_.define(parameter, variable(parameter, own_type));
    }
    out_ += result_ == "void" ? ") " : text(") -> {} ", type_name(result_));
    block();
    expressions_.close_scope();
    expressions_.define(name, std::move(self));
  }

  /// WGSL wants braces round a lone statement too.
  void block(std::string_view opening = "") {
    out_.append("{\n").append(opening);
    expressions_.open_scope();
    if (tokens_.accept("{")) {
      while (!tokens_.accept("}")) statement();
    } else {
      statement();
    }
    expressions_.close_scope();
    out_ += "}\n";
  }

  std::string condition() {
    tokens_.expect("(");
    std::string test = expressions_.read_as("bool");
    tokens_.expect(")");
    return test;
  }

  void statement() {
    if (tokens_.peek() == "{") {
      block();
    } else if (tokens_.accept("if")) {
      out_ += text("if {} ", condition());
      block();
      if (!tokens_.accept("else")) return;
      out_ += "else ";
      block();
    } else if (tokens_.accept("while")) {
      out_ += text("while {} ", condition());
      block();
    } else if (tokens_.accept("for")) {
      loop();
    } else if (tokens_.accept("UNROLL")) {
      unrolled_loop();
    } else {
      out_ += simple_statement() + ";\n";
      tokens_.expect(";");
    }
  }

  void loop() {
    expressions_.open_scope();
    tokens_.expect("(");
    const std::string start = simple_statement();
    tokens_.expect(";");
    const std::string test = expressions_.read_as("bool");
    tokens_.expect(";");
    out_ += text("for ({}; {}; {}) ", start, test, simple_statement());
    tokens_.expect(")");
    block();
    expressions_.close_scope();
  }

  /// WGSL cannot ask for unrolling, without which a thread's arrays would not be in registers.
  void unrolled_loop() {
    for (const std::string_view token : {"for", "("}) tokens_.expect(token);
    const std::string_view own_type = type();
    const std::string_view counter = tokens_.next();
    tokens_.expect("=");
    const int first = std::stoi(std::string(tokens_.next()));
    for (const std::string_view token :
         std::initializer_list<std::string_view>{";", counter, "<"}) {
      tokens_.expect(token);
    }
    const int end = std::stoi(std::string(tokens_.next()));
    while (!tokens_.accept(")")) tokens_.next();

    const std::size_t body = tokens_.place;
    const std::size_t written = out_.size();
    expressions_.open_scope();
    // A body that never runs is still read once, to find its end.
    for (int turn = first; turn < std::max(end, first + 1); ++turn) {
      tokens_.place = body;
      // Unsigned arithmetic may wrap, which WGSL does not allow of constants.
      const bool is_constant = own_type == "i32";
      expressions_.define(counter, is_constant ? integer(turn) : variable(counter, own_type));
      block(is_constant ? "" : text("let {}_ = {}({});\n", counter, own_type, turn));
    }
    expressions_.close_scope();
    if (first >= end) out_.resize(written);
  }

  /// One that needs no braces, up to its semicolon.
  std::string simple_statement() {
    if (tokens_.accept("continue")) return "continue";
    if (tokens_.accept("break")) return "break";
    if (tokens_.accept("return")) {
      return result_ == "void" ? "return" : "return " + expressions_.read_as(result_);
    }
    const std::string_view keyword = tokens_.accept("const") ? "let" : "var";
    if (const auto own_type = expressions_.accept_type()) {
      std::string all = declarator(*own_type, keyword);
      while (tokens_.accept(",")) all += "; " + declarator(*own_type, keyword);
      return all;
    }
    const bool increments = tokens_.accept("++");
    const Expression target = expressions_.read();
    if (!increments && !tokens_.peek().ends_with('=')) return target.text;
    std::string_view op = increments ? "+=" : tokens_.next();
    op.remove_suffix(1);
    Expression value = increments ? integer(1) : expressions_.read();
    if (!op.empty()) value = expressions_.binary(op, target, value);
    return text("{} = {}", target.text, expressions_.convert(value, target.type));
  }

  std::string declarator(std::string_view own_type, std::string_view keyword) {
    const std::string_view name = tokens_.next();
    Expression meaning = variable(name, own_type);
    std::string declaration = text("{} {}", keyword, meaning.text);
    if (tokens_.accept("[")) {
      declaration += text(": array<{}, {}>", type_name(own_type), tokens_.next());
      tokens_.expect("]");
      meaning.is_array = true;
    } else {
      tokens_.expect("=");
      const bool is_fma = tokens_.peek() == "fma";
      const Expression value = expressions_.read();
      const std::string converted = expressions_.convert(value, own_type);
      // Only a named result of `fma` is hidden, so that polynomials and products pay nothing.
      declaration += " = " + (is_fma ? expressions_.hide(converted, own_type) : converted);
      meaning.binding = value.binding;
    }
    expressions_.define(name, std::move(meaning));
    return declaration;
  }

  gpu::Tokens tokens_;
  ExpressionWriter expressions_;
  std::string_view result_;  // The type of the function that is being written.
  std::string out_;
};

}  // namespace

std::string translate(std::string_view code, Names globals, Buffers& buffers) {
  return StatementWriter(code, std::move(globals), buffers).program();
}

}  // namespace plait::webgpu::wgsl

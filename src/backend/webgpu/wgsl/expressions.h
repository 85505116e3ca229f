// The expressions of the emitter's C, in WGSL, which has no implicit conversions and no `?:`.
//
// A WGSL compiler may also rearrange float arithmetic, and assume that nothing is NaN. So each
// float result passes through an integer operation with a zero that it cannot know, and
// comparisons look for NaN by its bits.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backend/gpu/tokens.h"
#include "backend/webgpu/wgsl/buffers.h"

namespace plait::webgpu::wgsl {

/// Also what a name stands for. An array's type is that of its elements, and a function's that of
/// its result.
struct Expression {
  std::string text;
  std::string_view type;  // As the C has it.
  bool is_array = false;
  int binding = -1;                          // That of an address, whose text is its offset there.
  std::optional<std::int64_t> constant;      // Of an i32 that is known.
  std::vector<std::string_view> parameters;  // Those of a function.
};

using Names = std::map<std::string, Expression, std::less<>>;

/// WGSL's name for a type.
std::string type_name(std::string_view type);

/// The type that `load_<word>` gives, or that `store_<word>` or `atomic_max` takes.
std::string_view accessed_type(std::string_view function);

Expression integer(std::int64_t value);

/// Reads expressions from the tokens, and keeps the names that they may use.
class ExpressionWriter {
 public:
  ExpressionWriter(gpu::Tokens& tokens, Names globals, Buffers& buffers)
      : tokens_(tokens), buffers_(buffers), scopes_{std::move(globals)} {}

  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }
  void define(std::string_view name, Expression meaning);
  void define_type(std::string_view name, std::string_view type) { aliases_[name] = type; }

  /// Reads a type's name, if that is next.
  std::optional<std::string_view> accept_type();

  Expression read();
  std::string read_as(std::string_view type) { return convert(read(), type); }

  Expression binary(std::string_view op, const Expression& a, const Expression& b);
  std::string convert(const Expression& value, std::string_view type);
  /// The same value, which the compiler cannot trace to how it came about.
  std::string hide(std::string_view value, std::string_view type);

  /// The functions that expressions have called on for floats.
  std::string support() const;

 private:
  Expression read_binary(int least_precedence);
  Expression read_unary();
  Expression read_postfix();
  Expression read_primary();
  std::vector<Expression> read_arguments();

  Expression construct(std::string_view type, const std::vector<Expression>& parts);
  Expression call(std::string_view name, const std::vector<Expression>& arguments);
  Expression compare(std::string_view op, const Expression& a, const Expression& b);
  std::string listed(const std::vector<Expression>& values,
                     FunctionRef<std::string_view(std::size_t)> type_of);
  const Expression* find(std::string_view name) const;

  gpu::Tokens& tokens_;
  Buffers& buffers_;
  std::vector<Names> scopes_;
  std::map<std::string_view, std::string_view> aliases_;
  std::set<std::string_view> float_types_;
};

}  // namespace plait::webgpu::wgsl

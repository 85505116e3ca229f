// The functions with plain parameters, as data. Python's module, `plait eval` and the manual's list
// are all made from it. The rows are in src/function_table/.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "plait/detail/use.h"
#include "plait/tensor.h"

namespace plait::detail {

/// A converted argument. `monostate` is Python's `None`.
using Argument =
    std::variant<std::monostate, Tensor, Scalar, Axes, std::int64_t, double, bool, DType>;
using Arguments = std::span<Argument>;

/// Python's bindings are compiled for each count up to this.
inline constexpr std::size_t kMaxParameters = 5;

struct Parameter {
  /// Which alternative of `Argument` it takes.
  enum class Type : std::uint8_t {
    tensor,
    operand,  ///< A Tensor, or a Scalar.
    axes,
    axis,  ///< An int64 that an `int` holds.
    integer,
    real,
    flag,
    dtype,
    choice,  ///< An int64: the position among `choices`.
  };

  Type type;
  bool takes_none = false;
  std::span<const std::string_view> choices = {};

  std::string name = {};
  /// As Python spells it, or empty if the argument must be given.
  std::string default_text = {};
  Argument default_value = {};

  bool is_tensor() const { return type == Type::tensor || type == Type::operand; }
  /// Throws ValueError if it is none of `choices`.
  std::int64_t position_of(std::string_view choice) const;
};

/// When a function's work is done, which tells Python whether to let other threads run meanwhile.
enum class Timing : std::uint8_t {
  recorded,
  /// It may start at once, but a GPU only queues it.
  started,
  awaited,
};

struct Traits {
  /// That of the tensors and operands, which meet in one operation. One that may be None is
  /// `apart`. If there is a dtype among the arguments, numbers go straight to that.
  Use use = Use::computed;
  Timing timing = Timing::recorded;
  /// Whether Python's tensors have it as a method too.
  bool is_method = false;
};

struct Function : Traits {
  std::string name;
  /// As in Python: "sum(x, axis=None, dtype=None, *, keepdims=False)".
  const char* signature;
  const char* doc;

  std::vector<Parameter> parameters;
  /// How many come before the `*`.
  std::size_t positional;
  /// Whether they end with a `/`, which only a `unary` or a `binary` function's may.
  bool is_positional_only;

  /// Takes the tensors out of the arguments, so that they do not look held.
  std::function<Tensor(Arguments)> run;
  /// The function itself if it has one of these types, for callers that need no `Arguments`.
  Tensor (*unary)(Tensor);
  Tensor (*binary)(Operand, Operand);
};

std::span<const Function> function_table();

/// Null if the table has none of that name.
const Function* find_function(std::string_view name);

}  // namespace plait::detail

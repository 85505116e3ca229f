#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "plait/creation.h"
#include "plait/indexing.h"

namespace plait::expression {

/// What a part of an expression stands for. Each conversion throws ParseError if it makes no sense.
class Value {
 public:
  using List = std::vector<Value>;
  using Content =
      std::variant<std::monostate, Scalar, Tensor, DType, std::string, Slice, Ellipsis, List>;

  /// Python's `None`.
  Value() = default;
  explicit Value(Content content) : content_(std::move(content)) {}

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(content_);
  }
  /// Whether it is a number or a list, which have no dtype of their own.
  bool is_plain() const { return is<Scalar>() || is<List>(); }
  bool is_none() const { return is<std::monostate>(); }

  // A tensor is moved out, so that it does not look held.
  Tensor tensor();
  /// For an operation that will cast it to `dtype`. Numbers go straight there.
  Tensor tensor_for(std::optional<DType> dtype);
  Operand operand();
  DType tensor_dtype() const;
  Index index();

  Scalar scalar() const;
  double real() const;
  std::int64_t integer() const;
  int axis() const;
  bool truth() const { return scalar().real() != 0; }
  Shape shape() const;
  Axes axes() const { return is_none() ? Axes() : Axes(shape()); }
  std::optional<DType> dtype() const;
  const std::string& string() const;
  List& list();
  const List& list() const;
  NestedList nested() const;

 private:
  template <class T>
  const T& get(std::string_view wanted) const;

  Content content_;
};

/// A number as Python writes it.
Scalar parse_number(std::string_view literal);

}  // namespace plait::expression

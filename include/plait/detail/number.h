// Not part of the API: single elements that the Python package holds and computes with in place of
// tensors.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "plait/scalar.h"

namespace plait::detail {

/// A bool, an integer, a float32 or a float64.
struct Number {
  static constexpr bool holds(DType dtype) {
    return dtype <= uint64 || dtype == float32 || dtype == float64;
  }

  template <Element T>
  static Number of(T value, bool is_weak = false) {
    Number number{0, dtype_of<T>, is_weak};
    std::memcpy(&number.bits, &value, sizeof value);
    return number;
  }

  /// `T` has the dtype's size.
  template <class T>
  T as() const {
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }

  Scalar scalar() const;

  std::uint64_t bits;  // The bytes of the value, and then zeros.
  DType dtype;
  bool is_weak = false;  // Whether it stands for a Scalar.
  /// Zero on the CPU, and otherwise a code for the device of the tensor that it stands for. An
  /// optional Device would be passed through memory, which takes longer than the arithmetic.
  std::uint16_t gpu = 0;
};

// Each of these gives what the same operation on tensors with no axes does, to the bit. Where that
// would throw, or follows a rule for rare cases, or a GPU might round otherwise, they give nothing.

/// The element that writing `value` to a tensor of `dtype` on its device leaves there.
std::optional<Number> stored_as(DType dtype, Number value);

using UnaryOnNumber = std::optional<Number> (*)(Number);
using BinaryOnNumbers = std::optional<Number> (*)(Number, Number);

/// The counterpart of the function of this name in plait/elementwise.h, or null.
UnaryOnNumber unary_on_number(std::string_view name);
BinaryOnNumbers binary_on_numbers(std::string_view name);

}  // namespace plait::detail

// A row of the table. Its parameters' types are read off the C++ function, and their names and
// defaults off the signature.
#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "plait/activation.h"
#include "plait/detail/function_table.h"
#include "plait/reduction.h"
#include "plait/sorting.h"

namespace plait::rows {

using detail::Argument;
using detail::Arguments;
using detail::Function;
using detail::Parameter;
using detail::Timing;
using detail::Traits;
using detail::Use;
using Type = Parameter::Type;

/// How a C++ parameter of type T is described, and taken from an `Argument`.
template <class T>
struct Passing;

/// For a type that is one of the alternatives, or is made of one.
template <class T, Type type, class Stored = T>
struct PassingAs {
  static Parameter parameter() { return {type}; }
  static T take(Argument& given) { return T(std::get<Stored>(std::move(given))); }
};

// clang-format off
template <> struct Passing<Tensor> : PassingAs<Tensor, Type::tensor> {};
template <> struct Passing<int> : PassingAs<int, Type::axis, std::int64_t> {};
template <> struct Passing<std::int64_t> : PassingAs<std::int64_t, Type::integer> {};
template <> struct Passing<double> : PassingAs<double, Type::real> {};
template <> struct Passing<bool> : PassingAs<bool, Type::flag> {};
template <> struct Passing<DType> : PassingAs<DType, Type::dtype> {};
// clang-format on

template <>
struct Passing<KeepDims> : Passing<bool> {
  static KeepDims take(Argument& given) { return {std::get<bool>(given)}; }
};

template <>
struct Passing<Operand> {
  static Parameter parameter() { return {Type::operand}; }
  static Operand take(Argument& given) {
    if (const auto* scalar = std::get_if<Scalar>(&given)) return *scalar;
    return Passing<Tensor>::take(given);
  }
};

/// None stands for all axes.
template <>
struct Passing<Axes> {
  static Parameter parameter() { return {Type::axes, true}; }
  static Axes take(Argument& given) {
    auto* const axes = std::get_if<Axes>(&given);
    return axes != nullptr ? std::move(*axes) : Axes();
  }
};

template <class T>
struct Passing<std::optional<T>> {
  static Parameter parameter() { return {Passing<T>::parameter().type, true}; }
  static std::optional<T> take(Argument& given) {
    if (std::holds_alternative<std::monostate>(given)) return std::nullopt;
    return Passing<T>::take(given);
  }
};

/// The strings that stand for an enumeration's values, in their order.
template <class Enum>
inline constexpr auto kChoices = nullptr;
template <>
inline constexpr auto kChoices<Gelu> = std::to_array<std::string_view>({"none", "tanh"});
template <>
inline constexpr auto kChoices<Side> = std::to_array<std::string_view>({"left", "right"});

template <class Enum>
  requires(std::is_enum_v<Enum> && !std::same_as<Enum, DType>)
struct Passing<Enum> : PassingAs<Enum, Type::choice, std::int64_t> {
  static Parameter parameter() { return {Type::choice, false, kChoices<Enum>}; }
};

/// A row with nothing to run yet. It fails if the signature does not fit the parameters.
Function describe(const char* signature, const char* doc, Traits traits,
                  std::vector<Parameter> parameters);

template <class... Types>
Function row(Tensor (*function)(Types...), const char* signature, const char* doc,
             Traits traits = {}) {
  static_assert(sizeof...(Types) <= detail::kMaxParameters);
  Function result =
      describe(signature, doc, traits, {Passing<std::remove_cvref_t<Types>>::parameter()...});
  result.run = [function](Arguments given) {
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      return function(Passing<std::remove_cvref_t<Types>>::take(given[i])...);
    }(std::index_sequence_for<Types...>());
  };
  if constexpr (std::same_as<decltype(function), decltype(result.unary)>) result.unary = function;
  if constexpr (std::same_as<decltype(function), decltype(result.binary)>) result.binary = function;
  return result;
}

}  // namespace plait::rows

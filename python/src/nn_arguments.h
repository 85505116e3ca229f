// What the bindings of nn's functions share.
#pragma once

#include <array>
#include <string>
#include <tuple>

#include "arguments.h"

namespace plait::python {

// `bind_nn_functions` calls these.
void bind_nn_losses(nb::module_& m);
void bind_nn_sequences(nb::module_& m);

/// A function's `Operands` as tensors. None becomes a tensor with no value.
template <class... Arguments>
std::array<Tensor, sizeof...(Arguments)> gathered(Arguments... arguments) {
  const Operands all{arguments.object...};
  const auto tensor = [&]<class Argument>(Argument argument) {
    const bool is_absent = std::same_as<Argument, MaybeTensor> && argument.object.is_none();
    return is_absent ? Tensor() : all.tensor(argument.object, Use::apart);
  };
  return {tensor(arguments)...};
}

/// Calls `function(tensors..., rest...)` without the GIL.
template <class Function, std::size_t count, class... Rest>
auto call(const Function& function, const std::array<Tensor, count>& tensors, const Rest&... rest) {
  const auto unpacked = [&](const auto&... x) { return function(x..., rest...); };
  return blocking([&] { return std::apply(unpacked, tensors); }, watch_for(tensors[0].device()));
}

using Real = Like<double, "float">;
using MaybeReal = Like<std::optional<double>, "float | None">;
using MaybeOffset = Like<std::optional<std::int64_t>, "int | None">;

/// Raises TypeError, blamed on the operation `name`, if it is of another type.
template <class Number, TypeName type>
Number number(std::string_view name, Like<Number, type> given) {
  Number value{};
  if (nb::try_cast(given.object, value)) return value;
  const std::string message =
      std::string(name) + ": expected " + type.text + ", not " + nb::repr(given.object).c_str();
  throw nb::type_error(message.c_str());
}

inline random::Generator& or_default(random::Generator* generator) {
  return generator != nullptr ? *generator : random::default_generator();
}

}  // namespace plait::python

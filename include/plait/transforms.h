// `vmap`, forward mode, and Jacobians. They nest with each other and with `grad`, in any order.
// Where they take or give a tensor, vectors, maps and pairs of tensors serve too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "plait/autograd.h"
#include "plait/detail/trees.h"

namespace plait {

/// Where the examples lie: along one axis in all, or along one for each in turn. `std::nullopt` is
/// for what all examples share.
struct MappedAxes {
  MappedAxes(int axis) : list{axis} {}
  MappedAxes(std::initializer_list<std::optional<int>> axes) : list(axes) {}

  std::vector<std::optional<int>> list;
};

namespace detail {

/// Tensors, each with the axis of its examples.
using AlongAxes = std::vector<std::pair<Tensor, std::optional<int>>>;

Tensors call_mapped(const std::function<AlongAxes(const Tensors&)>& function,
                    const AlongAxes& inputs, std::optional<std::int64_t> size);

/// That of one of `count` arguments or results. Throws ValueError if there are not as many.
std::optional<int> axis_for(const MappedAxes& axes, std::size_t position, std::size_t count,
                            std::string_view what);

/// Whether it stands for one example under `vmap`.
bool has_examples(const Tensor& x);

std::pair<Tensors, Tensors> outputs_and_tangents(const TensorFunction& function,
                                                 const Tensors& primals, Tensors tangents);

struct Jacobians {
  std::vector<Tensors> blocks;  // By output, and then by input.
  Tensors auxiliary;
};

/// The function gives the outputs to differentiate, and others that are only passed on.
Jacobians jacobians(const std::function<std::pair<Tensors, Tensors>(const Tensors&)>& function,
                    const Tensors& inputs);

}  // namespace detail

/// A function that gives `function` of each example in its arguments, stacked. It calls `function`
/// once, with tensors that have the shape of one example. There are `in_axes` for the arguments,
/// and `out_axes` for the tensors of the result. `size` counts the examples if no argument does.
///
/// Throws ValueError if a mapped tensor is read, written to a tensor from outside the function, or
/// used after the call; and ShapeError if the arguments differ in their number of examples.
template <class Function>
auto vmap(Function function, MappedAxes in_axes = 0, MappedAxes out_axes = 0,
          std::optional<std::int64_t> size = {}) {
  return [function = std::move(function), in_axes = std::move(in_axes),
          out_axes = std::move(out_axes), size]<class... Arguments>(const Arguments&... arguments) {
    detail::AlongAxes inputs;
    std::size_t position = 0;
    [[maybe_unused]] const auto add = [&](const Tensors& tensors) {
      const auto axis = detail::axis_for(in_axes, position++, sizeof...(arguments), "arguments");
      for (const Tensor& x : tensors) inputs.emplace_back(x, axis);
    };
    (add(detail::tensors_in(arguments)), ...);

    std::decay_t<std::invoke_result_t<const Function&, const Arguments&...>> result;
    const auto call = [&](const Tensors& examples) {
      auto next = examples.begin();
      [[maybe_unused]] const auto example = [&](const Tensor& /*all*/) { return *next++; };
      // Braces keep the order.
      using Given = std::tuple<decltype(detail::tree_map(arguments, example))...>;
      const Given given{detail::tree_map(arguments, example)...};
      result = std::apply(function, given);
      const Tensors tensors = detail::tensors_in(result);
      detail::AlongAxes outputs;
      for (const Tensor& x : tensors)
        outputs.emplace_back(x,
                             detail::axis_for(out_axes, outputs.size(), tensors.size(), "results"));
      return outputs;
    };
    const Tensors stacked = detail::call_mapped(call, inputs, size);
    return detail::filled(result, stacked);
  };
}

/// Forward mode: `function(primals)`, and its derivative in the direction of `tangents`, which have
/// the primals' shapes. It nests as `vjp` does. Throws DTypeError for a primal that is not
/// floating.
template <class Function, class Primals>
auto jvp(const Function& function, const Primals& primals, const Primals& tangents) {
  std::decay_t<std::invoke_result_t<const Function&, const Primals&>> result;
  const auto call = [&](const Tensors& given) {
    return detail::tensors_in(result = function(detail::filled(primals, given)));
  };
  const auto [values, slopes] =
      detail::outputs_and_tangents(call, detail::tensors_in(primals), detail::tensors_in(tangents));
  return std::pair(detail::filled(result, values), detail::filled(result, slopes));
}

/// A function that gives the derivative of each element of `function(x, rest...)` by each of `x`,
/// with the axes of the result and then those of `x`. Containers nest in the same order. It takes
/// forward or reverse mode, whichever has fewer passes, and makes them all at once.
template <class Function>
auto jacobian(Function function) {
  return [function = std::move(function)](const auto& x, const auto&... rest) {
    std::decay_t<decltype(function(x, rest...))> result;
    const auto call = [&](const Tensors& given) {
      result = function(detail::filled(x, given), rest...);
      return std::pair(detail::tensors_in(result), Tensors());
    };
    const detail::Jacobians found = detail::jacobians(call, detail::tensors_in(x));
    std::vector<std::decay_t<decltype(x)>> rows;
    rows.reserve(found.blocks.size());
    for (const Tensors& blocks : found.blocks) rows.push_back(detail::filled(x, blocks));
    return detail::filled(result, rows);
  };
}

/// The same for the second derivatives, which have the axes of `x` twice.
template <class Function>
auto hessian(Function function) {
  return jacobian(jacobian(std::move(function)));
}

}  // namespace plait

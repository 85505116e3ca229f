// `vmap`, forward mode, and the Jacobians that are made of them.
#include "plait/transforms.h"

#include <algorithm>
#include <utility>

#include "autograd/call.h"
#include "autograd/forward_walk.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/creation.h"
#include "plait/manipulation.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait::detail {
namespace {

using autograd::Call;

/// `what` is "an argument" or "a result".
int mapped_axis(int axis, int rank, std::string_view what, const Shape& shape) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  fail<ShapeError>("vmap: the examples of {} of shape {} cannot lie along axis {}", what, shape,
                   axis);
}

std::int64_t count_examples(const AlongAxes& inputs, std::optional<std::int64_t> size) {
  if (size && *size < 0) fail<ValueError>("vmap: there cannot be {} examples", *size);
  for (const auto& [x, axis] : inputs) {
    if (!axis) continue;
    const std::int64_t own = x.shape(mapped_axis(*axis, x.ndim(), "an argument", x.shape()));
    if (size && *size != own) {
      fail<ShapeError>(
          "vmap: there are {} examples, but an argument of shape {} has {} along axis {}", *size,
          x.shape(), own, *axis);
    }
    size = own;
  }
  if (!size) fail<ValueError>("vmap: no tensor is mapped, so the number of examples must be given");
  return *size;
}

Tensor gathered(Tensor x, std::optional<int> axis, mapping::Level level) {
  mapping::check_open(node_of(x));
  if (axis) {
    const int place = mapped_axis(*axis, x.ndim() + 1, "a result", x.shape());
    Tensor all = primitive::unmapped(std::move(x), level);
    return place == 0 ? all : moveaxis(std::move(all), 0, place);
  }
  if (!mapping::is_at(*node_of(x), level)) return x;
  fail<ValueError>("vmap: a result of shape {} has a value for each example, and so needs an axis",
                   x.shape());
}

/// What `linear` gives for each tensor like `x` that has a single one, with the axes of `x` first.
Tensors at_each_unit(const Tensor& x, FunctionRef<Tensors(Tensor)> linear) {
  const std::int64_t size = x.size();
  const Tensor units = reshape(eye(size, {x.dtype(), x.device()}), joined({size}, x.shape()));
  if (x.ndim() == 0) return linear(reshape(units, {}));
  const mapping::MappedCall call(size);
  Tensors results = linear(primitive::mapped(units, call.level()));
  for (Tensor& result : results) {
    const Shape shape = joined(x.shape(), result.shape());
    result = reshape(primitive::unmapped(std::move(result), call.level()), shape);
  }
  return results;
}

/// Reverse mode takes a pass for each element of the results, and forward mode for each of the
/// arguments. Only real numbers have a single slope.
bool goes_forward(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  const auto has_complex = [](std::span<const Tensor> tensors) {
    return std::ranges::any_of(tensors, [](const Tensor& x) { return is_complex(x.dtype()); });
  };
  if (has_complex(inputs) && has_complex(outputs)) {
    fail<DTypeError>(
        "jacobian: the arguments and the results cannot both be complex; take real() of the "
        "results");
  }
  if (has_complex(inputs) || has_complex(outputs)) return has_complex(outputs);
  std::int64_t excess = 0;
  for (const Tensor& x : outputs) excess += x.size();
  for (const Tensor& x : inputs) excess -= x.size();
  return excess > 0;
}

}  // namespace

Tensors call_mapped(const std::function<AlongAxes(const Tensors&)>& function,
                    const AlongAxes& inputs, std::optional<std::int64_t> size) {
  const mapping::MappedCall call(count_examples(inputs, size));
  Tensors examples;
  for (const auto& [x, axis] : inputs) {
    examples.push_back(axis ? primitive::mapped(axis == 0 ? x : moveaxis(x, *axis, 0), call.level())
                            : x);
  }
  Tensors results;
  for (auto& [x, axis] : function(examples))
    results.push_back(gathered(std::move(x), axis, call.level()));
  return results;
}

std::optional<int> axis_for(const MappedAxes& axes, std::size_t position, std::size_t count,
                            std::string_view what) {
  if (axes.list.size() == 1) return axes.list[0];
  if (axes.list.size() == count) return axes.list[position];
  fail<ValueError>("vmap: there are {} axes for {} {}", axes.list.size(), count, what);
}

bool has_examples(const Tensor& x) { return is_mapped(x); }

std::pair<Tensors, Tensors> outputs_and_tangents(const TensorFunction& function,
                                                 const Tensors& primals, Tensors tangents) {
  if (tangents.size() != primals.size())
    fail<ValueError>("jvp: there are {} tangents for {} primals", tangents.size(), primals.size());
  bool is_nested = false;
  for (std::size_t i = 0; i < primals.size(); ++i) {
    const Tensor& x = primals[i];
    Tensor& tangent = tangents[i];
    if (!tangent.has_value()) tangent = zeros_like(x);
    if (tangent.shape() != x.shape()) {
      fail<ShapeError>("jvp: a tangent of shape {} does not fit a primal of shape {}",
                       tangent.shape(), x.shape());
    }
    if (is_complex(tangent.dtype()) && !is_complex(x.dtype()))
      fail<DTypeError>("jvp: a tangent of {} does not fit a primal of {}", tangent.dtype(),
                       x.dtype());
    check_same_device("jvp", *node_of(x), *node_of(tangent));
    tangent = astype(tape::mode().records ? tangent : detach(tangent), x.dtype());
    is_nested |= tape::mode().records && (x.requires_grad() || tangent.requires_grad());
  }
  const Call call("jvp", function, primals, is_nested ? nullptr : autograd::start_forward(),
                  tangents);
  Tensors results = call.results(autograd::Walk(call.outputs, call.inputs));
  return {std::move(results), call.push_forward(tangents, call.outputs.size(), true)};
}

Jacobians jacobians(const std::function<std::pair<Tensors, Tensors>(const Tensors&)>& function,
                    const Tensors& inputs) {
  std::size_t count = 0;
  const auto all_outputs = [&](const Tensors& given) {
    auto [outputs, auxiliary] = function(given);
    count = outputs.size();
    outputs.insert(outputs.end(), auxiliary.begin(), auxiliary.end());
    return outputs;
  };
  const Call call("jacobian", all_outputs, inputs);
  const std::span outputs = std::span(call.outputs).first(count);
  for (const Tensor& y : outputs) {
    if (!is_floating(y.dtype()))
      fail<DTypeError>("jacobian: a result of {} has no derivative", y.dtype());
  }

  Jacobians found{.blocks = std::vector<Tensors>(count)};
  if (goes_forward(inputs, outputs)) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Tensors columns = at_each_unit(inputs[i], [&](Tensor unit) {
        Tensors tangents(inputs.size());
        tangents[i] = std::move(unit);
        return call.push_forward(tangents, count, false);
      });
      for (std::size_t k = 0; k < count; ++k) {
        Shape order;
        for (int axis = 0; axis < columns[k].ndim(); ++axis)
          order.push_back((axis + inputs[i].ndim()) % columns[k].ndim());
        found.blocks[k].push_back(permute_dims(columns[k], order));
      }
    }
  } else {
    for (std::size_t k = 0; k < count; ++k) {
      found.blocks[k] = at_each_unit(outputs[k], [&](Tensor unit) {
        Tensors gradients(call.outputs.size());
        gradients[k] = std::move(unit);
        return call.pull_back(gradients);
      });
    }
  }
  const Tensors results = call.results(autograd::Walk(call.outputs, call.inputs));
  found.auxiliary.assign(results.begin() + std::ssize(outputs), results.end());
  return found;
}

}  // namespace plait::detail

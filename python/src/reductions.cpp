// The running totals, differences and sums of products that are not in the function table.
#include "bindings.h"

namespace plait::python {
namespace {

void bind_running(nb::module_& m, TensorClass& tensor) {
  for (const auto& [name, running] :
       {std::pair("cumsum", &cumulative_sum), {"cumprod", &cumulative_prod}}) {
    tensor.def(
        name,
        [function = running](TensorLike x, std::optional<int> axis, DTypeLike dtype) {
          return blocking([&, value = axis ? *x : reshape(*x, {-1}), asked = dtype.optional()] {
            return function(value, axis, asked, false);
          });
        },
        "axis"_a = nb::none(), "dtype"_a = nb::none(),
        "Running totals along an axis, or of the flattened tensor.");
  }
  m.def(
      "diff",
      [](TensorLike x, int n, int axis, TensorLike prepend, TensorLike append) {
        if (n == 0 || (prepend.object.is_none() && append.object.is_none()))
          return blocking([&, value = *x] { return diff(value, axis, n); });
        const Operands all{x.object, prepend.object, append.object};
        const Tensor value = all.tensor(x.object);
        const DType dtype = result_dtype({x.object, prepend.object, append.object});
        // Floats that join integers are rounded after the subtraction.
        const bool is_mixed = is_integer(value.dtype()) && is_real_floating(dtype);
        const auto end_of = [&](TensorLike given) -> std::optional<Tensor> {
          if (given.object.is_none()) return std::nullopt;
          if (!is_mixed || !is_plain(given.object)) return all.tensor(given.object);
          return tensor_of(given.object, {widest(float64, value.device()), value.device()});
        };
        return blocking([&, first = end_of(prepend), last = end_of(append)] {
          Tensor result = diff(value, axis, n, first, last);
          return is_mixed ? astype(std::move(result), dtype) : result;
        });
      },
      "x"_a, "n"_a = 1, "axis"_a = -1, "prepend"_a = nb::none(), "append"_a = nb::none(),
      "Each element less the one before it, taken `n` times.");
}

Tensor contracted(TensorLike x1, TensorLike x2,
                  Like<int, "int | collections.abc.Sequence[plait._types.ShapeLike]"> axes) {
  const auto operands = tensors_of(x1, x2);
  if (PySequence_Check(axes.object.ptr()) == 0) {
    return blocking([&, count = nb::cast<int>(axes.object)] {
      return tensordot(operands.first, operands.second, count);
    });
  }
  if (nb::len(axes.object) != 2)
    throw ValueError("tensordot: `axes` is a count, or the axes of each of the two tensors");
  return blocking([&, left = convert<Axes>(axes.object[0]), right = convert<Axes>(axes.object[1])] {
    return tensordot(operands.first, operands.second, left, right);
  });
}

}  // namespace

void bind_reductions(nb::module_& m, TensorClass& tensor) {
  bind_running(m, tensor);
  m.def("tensordot", contracted, "x1"_a, "x2"_a, "axes"_a = 2,
        "Sums products over the last axes of x1 and the first of x2, or over those listed.");
}

}  // namespace plait::python

// Reductions, running totals and sums of products.
#include "bindings.h"

namespace plait::python {
namespace {

void bind_plain(nb::module_& m, TensorClass& tensor) {
  // As in NumPy, those that leave NaNs out are not methods.
  const auto def_reduction = [&](const char* name, auto function, const auto&... extra) {
    if (std::string_view(name).starts_with("nan")) {
      m.def(name, function, "x"_a, "axis"_a = nb::none(), extra...);
    } else {
      def_with_method(m, tensor, name, function, "axis"_a = nb::none(), extra...);
    }
  };
  const auto def = [&](const char* name, decltype(&mean) function, const char* doc,
                       Use use = Use::apart) {
    def_reduction(
        name,
        [function, use](TensorLike x, AxesLike axis, bool keep) {
          return function(Operands{x.object}.tensor(x.object, use), *axis, {keep});
        },
        nb::kw_only(), "keepdims"_a = false, doc);
  };
  def("mean", mean, "The mean over the given axes, or all. Integers give the default float.");
  def("min", min, "The least element over the given axes, or all. Any NaN gives NaN.");
  def("max", max, "The greatest element over the given axes, or all. Any NaN gives NaN.");
  def("argmin", argmin, "The position of the first least element or NaN.", Use::compared);
  def("argmax", argmax, "The position of the first greatest element or NaN.", Use::compared);
  def("any", any, "Whether any element is not zero.", Use::compared);
  def("all", all, "Whether no element is zero.", Use::compared);
  def("count_nonzero", count_nonzero, "How many elements are not zero.", Use::compared);
  def("logsumexp", logsumexp, "`log(sum(exp(x)))`, without overflow.");
  def("nanmean", nanmean, "`mean`, without the NaNs.");
  def("nanmin", nanmin, "`min`, without the NaNs.");
  def("nanmax", nanmax, "`max`, without the NaNs.");
  def("nanargmin", nanargmin, "`argmin`, without the NaNs. Reading one of only NaNs raises.",
      Use::compared);
  def("nanargmax", nanargmax, "`argmax`, without the NaNs. Reading one of only NaNs raises.",
      Use::compared);

  const auto def_total = [&](const char* name, decltype(&sum) function, const char* doc) {
    def_reduction(
        name,
        [function](TensorLike x, AxesLike axis, DTypeLike dtype, bool keep) {
          return function(tensor_for(x, dtype), *axis, {keep}, dtype.optional());
        },
        "dtype"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, doc);
  };
  def_total("sum", sum,
            "The sum over the given axes, or all. Bools and integers give 64-bit integers.");
  def_total("prod", prod,
            "The product over the given axes, or all. Bools and integers give 64-bit integers.");
  def_total("nansum", nansum, "`sum`, without the NaNs.");
  def_total("nanprod", nanprod, "`prod`, without the NaNs.");

  const auto def_spread = [&](const char* name, decltype(&var) function, const char* doc) {
    def_reduction(
        name,
        [function](TensorLike x, AxesLike axis, double correction, bool keep, double ddof) {
          if (correction != 0 && ddof != 0)
            throw nb::type_error("give ddof or correction, not both");
          return function(*x, *axis, {keep}, correction + ddof);
        },
        nb::kw_only(), "correction"_a = 0.0, "keepdims"_a = false, "ddof"_a = 0.0, doc);
  };
  def_spread("var", var, "The variance. The divisor is the count less `correction`, or `ddof`.");
  def_spread("std", plait::std, "The standard deviation: the root of `var`.");
  def_spread("nanvar", nanvar, "`var`, without the NaNs.");
  def_spread("nanstd", nanstd, "`std`, without the NaNs.");
}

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
  const auto def = [&](const char* name, decltype(&cumulative_sum) function, const char* doc) {
    m.def(
        name,
        [function](TensorLike x, std::optional<int> axis, DTypeLike dtype, bool initial) {
          return blocking([&, value = tensor_for(x, dtype), asked = dtype.optional()] {
            return function(value, axis, asked, initial);
          });
        },
        "x"_a, "axis"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none(),
        "include_initial"_a = false, doc);
  };
  def("cumulative_sum", cumulative_sum,
      "Running sums along an axis, which may be left out for a vector.");
  def("cumulative_prod", cumulative_prod,
      "Running products along an axis, which may be left out for a vector.");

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
  bind_plain(m, tensor);
  bind_running(m, tensor);
  m.def("tensordot", contracted, "x1"_a, "x2"_a, "axes"_a = 2,
        "Sums products over the last axes of x1 and the first of x2, or over those listed.");
  m.def(
      "vecdot",
      [](TensorLike x1, TensorLike x2, int axis) {
        auto [a, b] = tensors_of(x1, x2);
        return vecdot(std::move(a), std::move(b), axis);
      },
      "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1, "The sum of `conj(x1) * x2` along an axis.");
}

}  // namespace plait::python

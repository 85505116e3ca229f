// NumPy's everyday functions beyond the standard. Their reductions are in reductions.cpp.
#include "bindings.h"

#include <nanobind/stl/pair.h>

namespace plait::python {
namespace {

/// No value for None. Anything else goes to the device of `beside`, unless it is a tensor.
Tensor tensor_beside(nb::handle object, const Tensor& beside) {
  return object.is_none() ? Tensor() : tensor_of(object, beside.device());
}

/// Numbers in lists that say where to look, such as edges, take the dtype of floating data, so
/// that 0.1 among them is the data's 0.1.
Tensor marks_beside(nb::handle object, const Tensor& data) {
  const bool is_plain = nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object) ||
                        is_weak_number(object);
  const bool follows = is_plain && is_real_floating(data.dtype()) && itemsize(data.dtype()) >= 4;
  return tensor_of(object, {follows ? std::optional(data.dtype()) : std::nullopt, data.device()});
}

void bind_quantiles(nb::module_& m) {
  using Several = Tensor (*)(Tensor, const std::vector<double>&, const Axes&, KeepDims, Between);
  const auto def = [&](const char* name, Several function, const char* doc) {
    m.def(
        name,
        [function](TensorLike x, TensorLike q, AxesLike axis, std::string_view method, bool keep) {
          const Tensor fractions = tensor_of(q.object, {float64, "cpu"});
          const auto between =
              choice<Between>(method, {"linear", "lower", "higher", "midpoint", "nearest"});
          return blocking([&, value = *x, axes = *axis] {
            Tensor result = function(value, fractions.to_vector<double>(), axes, {keep}, between);
            Shape shape = fractions.shape();
            for (int i = 1; i < result.ndim(); ++i) shape.push_back(result.shape(i));
            return reshape(std::move(result), shape);
          });
        },
        "x"_a, "q"_a, "axis"_a = nb::none(), nb::kw_only(), "method"_a = "linear",
        "keepdims"_a = false, doc);
  };
  def("quantile", quantile, "The value below which each fraction `q` of the elements lies.");
  def("nanquantile", nanquantile, "`quantile`, without the NaNs.");

  const auto def_median = [&](const char* name, decltype(&median) function, const char* doc) {
    m.def(
        name,
        [function](TensorLike x, AxesLike axis, bool keep) {
          return blocking([&, value = *x, axes = *axis] { return function(value, axes, {keep}); });
        },
        "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, doc);
  };
  def_median("median", median, "The middle element, or the mean of the middle two.");
  def_median("nanmedian", nanmedian, "`median`, without the NaNs.");
}

void bind_binning(nb::module_& m) {
  m.def(
      "bincount",
      [](TensorLike x, MaybeTensor weights, std::int64_t minlength) {
        const Tensor keys = tensor_of(x.object, device_among({x.object, weights.object}));
        return blocking([&, each = tensor_beside(weights.object, keys)] {
          return bincount(keys, each, minlength);
        });
      },
      "x"_a, "weights"_a = nb::none(), "minlength"_a = 0,
      "How often each of 0, 1, 2 and so on is in a vector, or the sum of its weights.");
  m.def(
      "histogram",
      [](TensorLike x, TensorLike bins, std::optional<std::pair<double, double>> range,
         bool density, MaybeTensor weights) {
        const Tensor values = *x;
        const HistogramOptions options{range, tensor_beside(weights.object, values), density};
        const Tensor edges = marks_beside(bins.object, values);
        const std::int64_t count = edges.ndim() == 0 ? *Offset{bins.object} : 0;
        Histogram result = blocking([&] {
          return edges.ndim() == 0 ? histogram(values, count, options)
                                   : histogram(values, edges, options);
        });
        return tensor_tuple(std::array{std::move(result.counts), std::move(result.edges)});
      },
      "x"_a, "bins"_a = 10, "range"_a = nb::none(), "density"_a = false, "weights"_a = nb::none(),
      "The counts and the edges. `bins` is a number of equal ones, or their edges.");
}

nb::object slopes(TensorLike f, const nb::args& spacings, AxesLike axis, int edge_order) {
  const Tensor samples = *f;
  Shape axes = (*axis).list();
  for (int i = 0; axis.object.is_none() && i < samples.ndim(); ++i) axes.push_back(i);
  if (spacings.size() > 1 && std::cmp_not_equal(spacings.size(), axes.size()))
    throw nb::type_error("gradient: give one spacing, or one for each axis");
  Tensors results;
  for (const int along : axes) {
    const Operand spacing = spacings.empty()
                                ? Operand(1)
                                : marks_beside(spacings[results.size() % spacings.size()], samples);
    results.push_back(blocking([&] { return gradient(samples, along, spacing, edge_order); }));
  }
  return results.size() == 1 ? nb::cast(results[0]) : tensor_tuple(results);
}

/// A row for each variable of `x`, and then of `y`.
Tensor variables_of(TensorLike x, MaybeTensor y, bool are_rows) {
  const auto rows = [&](Tensor t) {
    const std::int64_t size = t.size();
    return t.ndim() < 2 ? reshape(std::move(t), {1, size})
           : are_rows   ? std::move(t)
                        : std::move(t).T();
  };
  if (y.object.is_none()) return rows(*x);
  const auto both = tensors_of(x, {y.object});
  return blocking([&] { return concat({rows(both.first), rows(both.second)}); });
}

void bind_samples(nb::module_& m) {
  m.def(
      "interp",
      [](TensorLike x, TensorLike xp, TensorLike fp, ScalarLike left, ScalarLike right) {
        const Options options = device_among({x.object, xp.object, fp.object});
        const Tensor first =
            tensor_of(alias_in(x.object) != nullptr ? x.object : xp.object, options);
        return interp(marks_beside(x.object, first), marks_beside(xp.object, first),
                      tensor_of(fp.object, options), left.optional(), right.optional());
      },
      "x"_a, "xp"_a, "fp"_a, "left"_a = nb::none(), "right"_a = nb::none(),
      "The broken line through the points (xp, fp), where `xp` rises, at `x`.");
  m.def(
      "gradient", slopes, "f"_a, "spacings"_a, "axis"_a = nb::none(), "edge_order"_a = 1,
      nb::sig("def gradient(f: plait._types.TensorLike, *spacings: plait._types.TensorLike, axis: "
              "plait._types.ShapeLike | None = None, edge_order: int = 1) -> typing.Any"),
      "The slope of samples along an axis, or a tuple for several. A spacing is a number, or the "
      "samples' coordinates. For derivatives of functions see `grad`.");
  m.def(
      "cov",
      [](TensorLike x, MaybeTensor y, bool are_rows, bool bias, std::optional<double> ddof) {
        return blocking([&, rows = variables_of(x, y, are_rows)] {
          return cov(rows, ddof.value_or(bias ? 0 : 1));
        });
      },
      "x"_a, "y"_a = nb::none(), "rowvar"_a = true, "bias"_a = false, "ddof"_a = nb::none(),
      "The covariances of variables that are rows, or columns.");
  m.def(
      "corrcoef",
      [](TensorLike x, MaybeTensor y, bool are_rows) {
        return blocking([rows = variables_of(x, y, are_rows)] { return corrcoef(rows); });
      },
      "x"_a, "y"_a = nb::none(), "rowvar"_a = true,
      "The correlations of variables that are rows, or columns.");
}

void bind_closeness(nb::module_& m) {
  const auto def = [&](const char* name, auto function, const char* doc) {
    m.def(
        name,
        [function](TensorLike a, TensorLike b, double rtol, double atol, bool equal_nan) {
          const auto both = operands_of(a.object, b.object, {});
          return blocking(
              [&] { return function(both.first, both.second, {rtol, atol, equal_nan}); });
        },
        "a"_a, "b"_a, "rtol"_a = Tolerance().rtol, "atol"_a = Tolerance().atol,
        "equal_nan"_a = false, doc);
  };
  def("isclose", isclose, "Whether `abs(a - b) <= atol + rtol * abs(b)`, for each pair.");
  def("allclose", allclose, "Whether `isclose` holds everywhere.");
  m.def(
      "nan_to_num",
      [](TensorLike x, double nan, std::optional<double> posinf, std::optional<double> neginf) {
        return nan_to_num(*x, nan, posinf, neginf);
      },
      "x"_a, nb::kw_only(), "nan"_a = 0.0, "posinf"_a = nb::none(), "neginf"_a = nb::none(),
      "A copy without NaNs or infinities. By default those become 0, and the dtype's limits.");
}

}  // namespace

void bind_statistics(nb::module_& m) {
  bind_quantiles(m);
  bind_binning(m);
  bind_samples(m);
  bind_closeness(m);
}

}  // namespace plait::python

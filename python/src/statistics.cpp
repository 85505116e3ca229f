// NumPy's everyday functions beyond the standard, except those in the function table.
#include "bindings.h"

#include <nanobind/stl/pair.h>

namespace plait::python {
namespace {

/// No value for None.
Tensor weights_beside(TensorLike x, MaybeTensor weights) {
  if (weights.object.is_none()) return {};
  return Operands{x.object, weights.object}.tensor(weights.object, Use::apart);
}

/// The floating dtype of a result that is computed from these.
DType floating_dtype(std::initializer_list<nb::handle> objects) {
  return result_type(result_dtype(objects), 0.0);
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
}

void bind_binning(nb::module_& m) {
  m.def(
      "histogram",
      [](TensorLike x, TensorLike bins, std::optional<std::pair<double, double>> range,
         bool density, MaybeTensor weights) {
        const Operands both({x.object, bins.object},
                            device_among({x.object, bins.object, weights.object}).device);
        const Tensor values = both.tensor(x.object, Use::compared);
        const HistogramOptions options{range, weights_beside(x, weights), density};
        // 16 bits would run edges together.
        const bool is_half = is_real_floating(values.dtype()) && itemsize(values.dtype()) == 2;
        const Tensor edges = both.tensor(bins.object, is_half ? Use::apart : Use::compared);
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
  std::vector<nb::handle> arguments{f.object};
  for (const nb::handle spacing : spacings) arguments.push_back(spacing);
  const Tensor samples = Operands(arguments).tensor(f.object, Use::apart);
  Shape axes = (*axis).list();
  for (int i = 0; axis.object.is_none() && i < samples.ndim(); ++i) axes.push_back(i);
  if (spacings.size() > 1 && std::cmp_not_equal(spacings.size(), axes.size()))
    throw nb::type_error("gradient: give one spacing, or one for each axis");
  Tensors results;
  for (const int along : axes) {
    // Coordinates are subtracted before they are rounded to the samples' dtype.
    const auto exact = [&](nb::handle given) {
      return Operands({given}, samples.device()).operand(given, Use::compared);
    };
    const Operand spacing =
        spacings.empty() ? Operand(1) : exact(spacings[results.size() % spacings.size()]);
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
  const auto both = tensors_of(x, {y.object}, Use::apart);
  const DType dtype = result_type(both.first.dtype(), both.second.dtype());
  // Joining floats would round large integers, but an offset changes no covariance.
  const auto part = [&](const Tensor& given) {
    Tensor t = rows(given);
    if (is_integer(dtype) || !is_integer(t.dtype()) || itemsize(t.dtype()) < 4 || t.size() == 0)
      return t;
    return astype(astype(t - min(t, 1, keepdims), itemsize(t.dtype()) == 8 ? uint64 : uint32),
                  dtype);
  };
  return blocking([&] { return concat({part(both.first), part(both.second)}); });
}

void bind_samples(nb::module_& m) {
  m.def(
      "interp",
      [](TensorLike x, TensorLike xp, TensorLike fp, ScalarLike left, ScalarLike right) {
        // Only the result is rounded. Places that are listed follow tensors of places, so that
        // 0.1 among them is those tensors' 0.1.
        const auto device = device_among({x.object, xp.object, fp.object}).device;
        const Operands places({x.object, xp.object}, device);
        const DType dtype = floating_dtype({x.object, xp.object, fp.object});
        const Operands all({x.object, xp.object, fp.object}, device);
        const auto place = [&](TensorLike given) {
          const bool is_wider = dtype == float64 || dtype == complex128;
          return (is_wider ? all : places).tensor(given.object, Use::compared);
        };
        return astype(interp(place(x), place(xp), all.tensor(fp.object, Use::apart),
                             left.optional(), right.optional()),
                      dtype);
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

bool are_close(TensorLike a, TensorLike b, double rtol, double atol, bool equal_nan) {
  const auto both = operands_of(a.object, b.object, Use::compared);
  return blocking([&] { return allclose(both.first, both.second, {rtol, atol, equal_nan}); });
}

}  // namespace

void bind_statistics(nb::module_& m) {
  bind_quantiles(m);
  bind_binning(m);
  bind_samples(m);
  m.def("allclose", are_close, "a"_a, "b"_a, "rtol"_a = Tolerance().rtol,
        "atol"_a = Tolerance().atol, "equal_nan"_a = false, "Whether `isclose` holds everywhere.");
}

}  // namespace plait::python

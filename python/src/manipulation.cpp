// Views, which alias their source, and the rearrangements that copy.
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace plait::python {
namespace {

using Rearrange = std::function<Tensor(Tensor)>;

/// `x` as a `plait.Tensor`, for views to refer to.
nb::object tensor_object(TensorLike x) {
  return alias_in(x.object) != nullptr ? nb::borrow(x.object) : nb::cast(*x);
}

/// A view if there can be one, and otherwise a copy.
Alias view_of(TensorLike x, const Rearrange& rearrange) {
  const nb::object owner = tensor_object(x);
  Alias& source = *alias_in(owner);
  std::optional<Alias> view = source.view(rearrange);
  return view ? std::move(*view) : Alias(rearrange(source.value()));
}

/// The arguments are converted first, since Python's code must not run while an alias is changed.
template <class Function, class... Arguments>
Alias view_by(TensorLike x, Function function, const Arguments&... arguments) {
  return view_of(x, [&](Tensor source) { return function(std::move(source), arguments...); });
}

Alias read_only(Alias alias) {
  alias.forbid_writes(
      "it is a broadcast, a diagonal or a part of complex numbers; write to a copy");
  return alias;
}

Alias reshaped(TensorLike x, ShapeLike extents, std::optional<bool> must_copy) {
  const Shape shape = *extents;
  if (must_copy == true) return array_of(detail::compacted(reshape(*x, shape)));
  const nb::object owner = tensor_object(x);
  Alias& source = *alias_in(owner);
  std::optional<Alias> view = source.reshaped(shape);
  Alias result = view ? std::move(*view) : Alias(reshape(source.value(), shape));
  if (must_copy == false && !result.is_view() && result.value().size() > 0) {
    throw ValueError("reshape: strides cannot express shape " + to_string(shape) +
                     ", so it needs a copy");
  }
  return result;
}

/// NumPy's methods take `(2, 3)` or `2, 3`.
ShapeLike spread(const nb::args& extents) { return {extents.size() == 1 ? extents[0] : extents}; }

Alias reversed_axes(TensorLike x) { return alias_in(tensor_object(x))->transposed(); }

Alias real_part(TensorLike x) {
  const nb::object owner = tensor_object(x);
  const Alias& source = *alias_in(owner);
  return is_complex(source.dtype()) ? read_only(Alias(real(source.value())))
                                    : view_by({owner}, real);
}
Alias imaginary_part(TensorLike x) { return read_only(Alias(imag(*x))); }

/// Cuts a view for each of the parts that `split` makes along an axis.
TensorTuple split_views(TensorLike x, ShapeLike where, int axis) {
  const nb::object owner = tensor_object(x);
  const Tensor value = tensor_of(owner);
  const Shape positions = *where;
  const bool is_count = PySequence_Check(where.object.ptr()) == 0;
  const std::vector<Tensor> parts =
      is_count ? split(value, positions[0], axis)
               : split(value, std::vector(positions.begin(), positions.end()), axis);
  std::vector<Index> indices(axis < 0 ? axis + value.ndim() + 1 : axis + 1, Slice());
  std::vector<Alias> views;
  for (int i = 0; i < std::ssize(parts); ++i) {
    const std::int64_t extent = parts[i].shape(axis);
    const std::int64_t start = i == 0 ? 0 : is_count ? i * extent : positions[i - 1];
    const std::int64_t first =
        start < 0 ? std::max<std::int64_t>(start + value.shape(axis), 0) : start;
    indices.back() = Slice(first, first + extent);
    views.push_back((*alias_in(owner))[indices]);
  }
  return tensor_tuple(views);
}

/// As in NumPy: a width, a pair of them, or a pair for each axis.
std::vector<Padding> paddings_of(nb::handle widths) {
  const Tensor given = tensor_of(widths, "cpu");
  if (!is_integer(given.dtype())) fail_type("whole numbers as widths", widths);
  const auto ends =
      broadcast_to(given, {given.ndim() == 2 ? given.shape(0) : 1, 2}).to_vector<std::int64_t>();
  std::vector<Padding> paddings;
  for (std::size_t i = 0; i < ends.size(); i += 2) paddings.push_back({ends[i], ends[i + 1]});
  return paddings;
}

Tensor joined(Tensor (*join)(Tensors, int), Tensors parts, int axis) {
  constexpr std::size_t kFewParts = 8;
  if (parts.size() <= kFewParts && std::ranges::all_of(parts, detail::is_small_and_ready))
    return join(std::move(parts), axis);
  return blocking([&] { return join(parts, axis); });
}

void bind_views(nb::module_& m, TensorClass& tensor) {
  m.def("reshape", reshaped, "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none(),
        "The same elements in another shape, of which one extent may be -1. It is a view if "
        "strides allow.");
  m.def(
      "permute_dims", [](TensorLike x, ShapeLike axes) { return view_by(x, permute_dims, *axes); },
      "x"_a, "axes"_a, "A view whose axis `i` is axis `axes[i]` of `x`.");
  m.def(
      "moveaxis",
      [](TensorLike x, AxesLike source, AxesLike destination) {
        return view_by(x, moveaxis, *source, *destination);
      },
      "x"_a, "source"_a, "destination"_a,
      "A view with some axes moved. The others keep their order.");
  const auto swap_last = [](TensorLike x) { return view_by(x, matrix_transpose); };
  m.def("matrix_transpose", swap_last, "x"_a, "A view with the last two axes exchanged.");
  def_with_method(
      m, tensor, "squeeze", [](TensorLike x, AxesLike axis) { return view_by(x, squeeze, *axis); },
      "axis"_a = nb::none(), "A view without axes of extent one: those given, or all.");
  m.def(
      "expand_dims", [](TensorLike x, AxesLike axis) { return view_by(x, expand_dims, *axis); },
      "x"_a, "axis"_a = 0, "A view with axes of extent one at these positions.");
  m.def(
      "flip", [](TensorLike x, AxesLike axis) { return view_by(x, flip, *axis); }, "x"_a,
      "axis"_a = nb::none(), "A view in which the given axes, or all, run backwards.");
  m.def("real", real_part, "x"_a, "The real part of each element.");
  m.def("imag", imaginary_part, "x"_a, "The imaginary part of each element.");

  tensor
      .def(
          "reshape",
          [](TensorLike self, const nb::args& shape, std::optional<bool> copy) {
            return reshaped(self, spread(shape), copy);
          },
          "shape"_a, "copy"_a = nb::none(), "The same elements in another shape.")
      .def(
          "transpose",
          [](TensorLike self, const nb::args& axes) {
            return axes.empty() ? reversed_axes(self) : view_by(self, permute_dims, *spread(axes));
          },
          "A view with the axes in the given order, or reversed.")
      .def(
          "ravel", [](TensorLike self) { return view_by(self, reshape, Shape{-1}); },
          "The elements along one axis: a view if strides allow.")
      .def(
          "flatten", [](TensorLike self) { return reshape(*self, {-1}); },
          "A copy with the elements along one axis.")
      .def_prop_ro("T", reversed_axes, "A view with the axes reversed.")
      .def_prop_ro("mT", swap_last, "A view with the last two axes exchanged.")
      .def_prop_ro("real", real_part, "The real part of each element.")
      .def_prop_ro("imag", imaginary_part, "The imaginary part of each element.");

  m.def("split", split_views, "x"_a, "indices_or_sections"_a, "axis"_a = 0,
        "Views that cut an axis into equal parts, or before each position.");
  m.def(
      "unstack",
      [](TensorLike x, int axis) {
        const nb::object owner = tensor_object(x);
        std::vector<Alias> views;
        const std::int64_t count = std::ssize(unstack(tensor_of(owner), axis));
        views.reserve(count);
        for (std::int64_t i = 0; i < count; ++i)
          views.push_back(view_by({owner}, plait::select, axis, i));
        return tensor_tuple(views);
      },
      "x"_a, "axis"_a = 0, "The view at each position of an axis.");
}

void bind_read_only_views(nb::module_& m, TensorClass& tensor) {
  def_with_method(
      m, tensor, "diagonal",
      [](TensorLike x, std::int64_t offset, int axis1, int axis2) {
        return read_only(view_by(x, diagonal, offset, axis1, axis2));
      },
      "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1,
      "A read-only view in which two axes give way to a last one along a diagonal.");
  m.def(
      "broadcast_to",
      [](TensorLike x, ShapeLike shape) { return read_only(view_by(x, broadcast_to, *shape)); },
      "x"_a, "shape"_a, "A read-only view that repeats `x` to fill a shape.");
  m.def(
      "broadcast_arrays",
      [](const nb::args& arrays) {
        const std::vector<Tensor> values = broadcast_arrays(tensors_in(arrays, Use::apart));
        std::vector<Alias> views;
        for (std::size_t i = 0; i < values.size(); ++i) {
          const bool is_tensor = alias_in(arrays[i]) != nullptr;
          views.push_back(read_only(is_tensor
                                        ? view_by({arrays[i]}, broadcast_to, values[i].shape())
                                        : Alias(values[i])));
        }
        return tensor_tuple(views);
      },
      "Read-only views of the tensors, in the shape that all broadcast to.");
  m.def(
      "broadcast_shapes",
      [](const nb::args& shapes) -> nb::typed<nb::tuple, int, nb::ellipsis> {
        Shape result;
        for (const nb::handle shape : shapes)
          result = broadcast_shapes(result, convert<Shape>(shape));
        return tuple_of(result);
      },
      "The shape that all of these broadcast to.");
}

void bind_copies(nb::module_& m, TensorClass& tensor) {
  def_with_method(
      m, tensor, "copy", [](TensorLike x) { return like(x, copy(*x)); },
      "The same values, in memory of their own.");
  m.def(
      "contiguous", [](TensorLike x) { return contiguous(*x); }, "x"_a,
      "A tensor of the same values, row-major in memory.");
  m.def(
      "concat",
      [](TensorsLike arrays, std::optional<int> axis) {
        std::vector<Tensor> parts = *arrays;
        for (Tensor& part : parts) {
          if (!axis) part = reshape(std::move(part), {-1});
        }
        return joined(concat, std::move(parts), axis.value_or(0));
      },
      "arrays"_a, "axis"_a.none() = 0, "Joins tensors along an axis; with None, flattened.");
  m.def(
      "stack", [](TensorsLike arrays, int axis) { return joined(stack, *arrays, axis); },
      "arrays"_a, "axis"_a = 0, "Joins tensors of one shape along a new axis.");
  def_with_method(
      m, tensor, "repeat",
      [](TensorLike x, TensorLike repeats, std::optional<int> axis) {
        return blocking(
            [&, value = *x, counts = operands_of(x.object, repeats.object, Use::apart).second] {
              return repeat(value, counts, axis);
            });
      },
      "repeats"_a, "axis"_a = nb::none(),
      "Repeats each element along an axis, or of the flattened tensor.");
  m.def(
      "tile", [](TensorLike x, ShapeLike repetitions) { return tile(*x, *repetitions); }, "x"_a,
      "repetitions"_a, "Repeats the whole tensor along each axis.");
  m.def(
      "roll",
      [](TensorLike x, ShapeLike shift, AxesLike axis) {
        return blocking(
            [value = *x, shifts = *shift, axes = *axis] { return roll(value, shifts, axes); });
      },
      "x"_a, "shift"_a, "axis"_a = nb::none(),
      "Moves elements on along axes, and round from the end to the front.");
  m.def(
      "pad",
      [](TensorLike x, TensorLike widths, std::string_view mode, ScalarLike fill) {
        const auto how = choice<PadMode>(mode, {"constant", "edge", "reflect", "wrap"});
        return blocking([how, value = *x, paddings = paddings_of(widths.object), number = *fill] {
          return pad(value, paddings, how, number);
        });
      },
      "x"_a, "pad_width"_a, "mode"_a = "constant", "constant_values"_a = 0,
      "Adds elements at both ends of each axis. The mode is 'constant', 'edge', 'reflect' or "
      "'wrap'.");
}

}  // namespace

void bind_manipulation(nb::module_& m, TensorClass& tensor) {
  bind_views(m, tensor);
  bind_read_only_views(m, tensor);
  bind_copies(m, tensor);
}

}  // namespace plait::python

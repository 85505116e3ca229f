// Short ways through the functions of `plait.numpy` that loops call most, for plain arguments.
// Each gives None where it does not apply, or fails, and the function then goes on in Python.
#include "numpy_arrays.h"
#include "shortcuts.h"

namespace plait::python {
namespace {

Alias* array_in(nb::handle object) {
  return object.type().is(ndarray_type) ? unshared_alias(object.ptr()) : nullptr;
}

/// One whose copies are row-major, as NumPy lays them out.
const Alias* row_major_array_in(nb::handle object) {
  const Alias* x = array_in(object);
  return x != nullptr && (!x->is_view() || x->shape().size() < 2) ? x : nullptr;
}

/// An integer, or a tuple of them.
std::optional<Shape> shape_in(nb::handle object) {
  const auto is_integer = [](nb::handle item) -> bool { return PyLong_CheckExact(item.ptr()); };
  const bool is_tuple = PyTuple_CheckExact(object.ptr());
  const bool is_plain =
      is_tuple ? std::ranges::all_of(
                     std::span(PySequence_Fast_ITEMS(object.ptr()), nb::len(object)), is_integer)
               : is_integer(object);
  return is_plain ? std::optional(convert<Shape>(object)) : std::nullopt;
}

std::optional<DType> dtype_or(nb::handle object, DType otherwise) {
  return object.is_none() ? otherwise : dtype_named_by(object.ptr());
}

nb::object view_of(nb::handle source, Alias&& view) {
  nb::object array = numpy_array(std::move(view));
  set_base(array, source);
  return array;
}

nb::object filled(nb::handle extents, int value, nb::handle dtype) {
  const std::optional<Shape> shape = shape_in(extents);
  const std::optional<DType> wanted = dtype_or(dtype, float64);
  return shape && wanted ? numpy_array(Alias(full(*shape, value, *wanted))) : nb::object();
}

nb::object filled_like(nb::handle array, int value, nb::handle dtype) {
  const Alias* x = row_major_array_in(array);
  const std::optional<DType> wanted = x != nullptr ? dtype_or(dtype, x->dtype()) : std::nullopt;
  if (!wanted) return {};
  return numpy_array(Alias(full(x->shape(), value, {wanted, x->device()})));
}

/// A copy. The casts that NumPy does otherwise than plait are left out.
nb::object converted(nb::handle array, nb::handle dtype) {
  const Alias* x = row_major_array_in(array);
  const std::optional<DType> to = dtype_named_by(dtype.ptr());
  if (x == nullptr || !to || x->requires_grad()) return {};
  const bool may_wrap = is_real_floating(x->dtype()) && is_integer(*to) && itemsize(*to) < 4;
  if (may_wrap || (is_complex(x->dtype()) && !is_complex(*to))) return {};
  return numpy_array(Alias(astype(detail::compacted(x->value()), *to)));
}

nb::object copied(nb::handle array) {
  const Alias* x = array_in(array);
  if (x == nullptr || x->requires_grad()) return {};
  return numpy_array(Alias(detail::compacted(x->value())));
}

nb::object reshaped(nb::handle array, nb::handle extents) {
  Alias* x = array_in(array);
  const std::optional<Shape> shape = shape_in(extents);
  std::optional<Alias> view = x != nullptr && shape ? x->reshaped(*shape) : std::nullopt;
  return view ? view_of(array, std::move(*view)) : nb::object();
}

/// For vectors and matrices of one dtype, `dot` is `matmul`.
nb::object dotted(nb::handle a, nb::handle b) {
  static const Operation matmul(*detail::find_function("matmul"));
  const Alias* x = array_in(a);
  const Alias* y = array_in(b);
  if (x == nullptr || y == nullptr || x->dtype() != y->dtype() || x->shape().size() > 2 ||
      y->shape().size() > 2)
    return {};
  return nb::steal(try_apply(matmul, a.ptr(), b.ptr(), {Guise::numpy}));
}

/// Of a few small arrays of one dtype, in a list or a tuple.
nb::object joined(nb::handle arrays, nb::handle axis, bool is_on_new_axis) {
  constexpr std::size_t kFewArrays = 16;
  const bool is_listed = PyList_CheckExact(arrays.ptr()) || PyTuple_CheckExact(arrays.ptr());
  if (!is_listed || nb::len(arrays) > kFewArrays || !PyLong_CheckExact(axis.ptr())) return {};
  Tensors parts;
  for (const nb::handle item : arrays) {
    const Alias* x = array_in(item);
    if (x == nullptr || (!parts.empty() && x->dtype() != parts[0].dtype())) return {};
    if (!detail::is_small_and_ready(parts.emplace_back(x->value()))) return {};
  }
  const int along = nb::cast<int>(axis);
  return numpy_array(
      Alias(is_on_new_axis ? stack(std::move(parts), along) : concat(std::move(parts), along)));
}

template <class... Parameters, class... Extra>
void define(nb::module_& m, const char* name, nb::object (*shortcut)(Parameters...),
            const Extra&... extra) {
  m.def(
      name,
      [shortcut](Parameters... arguments) -> nb::typed<nb::object, nb::any> {
        nb::object result = attempt([&] { return shortcut(arguments...); });
        return result.is_valid() ? result : nb::none();
      },
      extra...);
}

}  // namespace

void bind_numpy_shortcuts(nb::module_& m) {
  const auto any = nb::arg().none();
  define(m, "try_full", filled, any, any, any);
  define(m, "try_full_like", filled_like, any, any, any);
  define(m, "try_astype", converted, any, any);
  define(m, "try_copy", copied, any);
  define(m, "try_reshape", reshaped, any, any);
  define(m, "try_dot", dotted, any, any);
  define(m, "try_join", joined, any, any, any);
  m.def("transposed", [](nb::pointer_and_handle<Alias> x) -> nb::typed<nb::object, nb::any> {
    await_writer();
    return view_of(x.h, x.p->transposed());
  });
}

}  // namespace plait::python

// The dtypes, and questions about them.
#include <array>

#include "bindings.h"

namespace plait::python {
namespace {

struct DTypeObject {
  DType value;
};

/// There is one object for each dtype, and it lives as long as the process.
std::array<nb::handle, all_dtypes.size()> objects;

using DTypeOrTensor = Like<DType, "plait._types.DTypeLike | Tensor">;
using Kind = Like<bool, "dtype | str | tuple[dtype | str, ...]">;

DType dtype_in(nb::handle object) {
  if (const Alias* alias = alias_in(object)) return alias->dtype();
  const bool is_array = !PyType_Check(object.ptr()) && nb::hasattr(object, "dtype");
  return convert<DType>(is_array ? object.attr("dtype") : object);
}

bool is_of_kind(DType dtype, nb::handle kind) {
  if (nb::isinstance<nb::str>(kind)) return isdtype(dtype, nb::cast<std::string_view>(kind));
  if (!nb::isinstance<nb::tuple>(kind)) return dtype == convert<DType>(kind);
  bool found = false;
  for (const nb::handle each : kind) found = is_of_kind(dtype, each) || found;
  return found;
}

/// Whether `other` names the dtype, to plait or else to NumPy, which has more spellings.
bool is_named_by(DType dtype, nb::handle other) {
  if (nb::isinstance<DTypeObject>(other)) return other.is(dtype_object(dtype));
  const bool is_name = nb::isinstance<nb::str>(other) || PyType_Check(other.ptr());
  if (!is_name && !nb::isinstance<nb::str>(nb::getattr(other, "name", nb::none()))) return false;
  try {
    return convert<DType>(other) == dtype;
  } catch (const DTypeError&) {
    if (!is_name) return false;
  }
  try {
    const nb::object known = nb::module_::import_("numpy").attr("dtype")(other);
    return known.attr("name").equal(nb::cast(to_string(dtype)));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return false;
  }
}

DType result_type_of(const nb::args& items) {
  std::optional<DType> dtype;
  for (const nb::handle item : items) {
    if (is_weak_number(item)) continue;
    const DType own = dtype_in(item);
    dtype = result_type(dtype.value_or(own), own);
  }
  if (!dtype)
    throw ValueError("result_type: there must be a tensor or a dtype among the arguments");
  for (const nb::handle item : items) {
    if (is_weak_number(item)) dtype = result_type(*dtype, scalar_of(item, true));
  }
  return *dtype;
}

}  // namespace

nb::handle dtype_object(DType dtype) { return objects[static_cast<std::size_t>(dtype)]; }

template <>
DType convert(nb::handle object) {
  if (nb::isinstance<DTypeObject>(object)) return nb::cast<DTypeObject>(object).value;
  if (nb::isinstance<nb::str>(object)) return parse_dtype(nb::cast<std::string_view>(object));
  // Python's types mean what they do to NumPy. NumPy's types and dtypes go by their names.
  if (object.is(&PyLong_Type)) return int64;
  if (object.is(&PyFloat_Type)) return float64;
  if (object.is(&PyComplex_Type)) return complex128;
  const nb::object name =
      nb::getattr(object, PyType_Check(object.ptr()) ? "__name__" : "name", nb::none());
  if (!nb::isinstance<nb::str>(name)) fail_type("a dtype", object);
  return parse_dtype(nb::cast<std::string_view>(name));
}

void bind_dtypes(nb::module_& m) {
  const auto name = [](DTypeObject self) { return to_string(self.value); };
  nb::class_<DTypeObject>(m, "dtype", nb::is_final(),
                          "The type of a tensor's elements, such as `plait.float32`.")
      .def_prop_ro("name", name, "NumPy's name for it.")
      .def_prop_ro(
          "itemsize", [](DTypeObject self) { return itemsize(self.value); },
          "The bytes of one element.")
      .def_prop_ro(
          "__numpy_dtype__",
          [=](DTypeObject self) { return nb::module_::import_("numpy").attr("dtype")(name(self)); })
      .def("__str__", name)
      .def("__repr__", [](DTypeObject self) { return "plait." + to_string(self.value); })
      .def("__reduce__", name)
      .def(
          "__eq__",
          [](DTypeObject self, nb::handle other) { return is_named_by(self.value, other); },
          "other"_a.none())
      // The spellings that it equals hash differently from each other, so only one can be matched.
      .def("__hash__", [=](DTypeObject self) { return nb::hash(nb::cast(name(self))); });
  for (const DType dtype : all_dtypes) {
    objects[static_cast<std::size_t>(dtype)] = nb::cast(DTypeObject{dtype}).release();
    m.attr(to_string(dtype).c_str()) = dtype_object(dtype);
  }

  nb::class_<FloatInfo>(m, "FloatInfo", "The limits of a floating dtype.")
      .def_ro("bits", &FloatInfo::bits)
      .def_ro("eps", &FloatInfo::eps)
      .def_ro("max", &FloatInfo::max)
      .def_ro("min", &FloatInfo::min)
      .def_ro("smallest_normal", &FloatInfo::smallest_normal)
      .def_ro("dtype", &FloatInfo::dtype);
  nb::class_<IntegerInfo>(m, "IntegerInfo", "The limits of an integer dtype.")
      .def_ro("bits", &IntegerInfo::bits)
      .def_ro("max", &IntegerInfo::max)
      .def_ro("min", &IntegerInfo::min)
      .def_ro("dtype", &IntegerInfo::dtype);

  m.def(
      "finfo", [](DTypeOrTensor type) { return finfo(dtype_in(type.object)); }, "type"_a,
      "The limits of a floating dtype, or of the parts of a complex one.");
  m.def(
      "iinfo", [](DTypeOrTensor type) { return iinfo(dtype_in(type.object)); }, "type"_a,
      "The limits of an integer dtype.");
  m.def(
      "can_cast",
      [](DTypeOrTensor from, DTypeLike to) { return can_cast(dtype_in(from.object), *to); },
      "from_"_a, "to"_a, "Whether a cast keeps every value.");
  m.def(
      "isdtype", [](DTypeLike dtype, Kind kind) { return is_of_kind(*dtype, kind.object); },
      "dtype"_a, "kind"_a,
      "Whether a dtype is of a kind, such as 'integral' or 'real floating', or of any of several.");
  m.def("result_type", result_type_of,
        "The dtype of an operation on these tensors, dtypes and numbers.");
}

}  // namespace plait::python

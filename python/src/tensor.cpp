// A tensor's attributes, and the ways to read it.
#include <nanobind/stl/complex.h>

#include "bindings.h"
#include "shortcuts.h"

namespace plait::python {
namespace {

constexpr std::array<std::string_view, 5> kApiVersions{"2021.12", "2022.12", "2023.12", "2024.12",
                                                       "2025.12"};

template <class T>
nb::object nest(const std::vector<T>& values, std::size_t& next, const Shape& shape, int axis) {
  if (axis == shape.size()) return nb::cast(T(values[next++]));
  nb::object list = nb::steal(PyList_New(shape[axis]));
  if (!list.is_valid()) nb::raise_python_error();
  const bool is_last = axis + 1 == shape.size();
  for (std::int64_t i = 0, count = shape[axis]; i < count; ++i) {
    nb::object entry = is_last ? nb::cast(T(values[next++])) : nest(values, next, shape, axis + 1);
    PyList_SET_ITEM(list.ptr(), i, entry.release().ptr());
  }
  return list;
}

/// Calls `read.operator()<T>()` with a C++ type that holds the dtype's values, and makes a Python
/// number of their kind.
template <class Read>
nb::object as_python_numbers(DType dtype, const Read& read) {
  if (dtype == bool_) return read.template operator()<bool>();
  // These need no kernel to widen them.
  if (dtype == float32) return read.template operator()<float>();
  if (dtype == int32) return read.template operator()<std::int32_t>();
  if (dtype == uint64) return read.template operator()<std::uint64_t>();
  if (is_integer(dtype)) return read.template operator()<std::int64_t>();
  if (is_complex(dtype)) return read.template operator()<std::complex<double>>();
  return read.template operator()<double>();
}

nb::object item(TensorLike self) {
  if (PyObject* const number = try_item(self.object.ptr())) return nb::steal(number);
  const Tensor x = *self;
  return as_python_numbers(
      x.dtype(), [&]<class T>() { return nb::cast(blocking([&] { return x.item<T>(); })); });
}

nb::object to_lists(TensorLike self) {
  const Tensor x = *self;
  return as_python_numbers(x.dtype(), [&]<class T>() {
    std::size_t next = 0;
    return nest(blocking([&] { return x.to_vector<T>(); }), next, x.shape(), 0);
  });
}

const Alias& alias_of(TensorLike self) {
  const Alias* alias = alias_in(self.object);
  if (alias == nullptr) fail_type("a tensor", self.object);
  return *alias;
}

std::int64_t size_of(TensorLike self) {
  std::int64_t size = 1;
  for (const std::int64_t extent : alias_of(self).shape()) size *= extent;
  return size;
}

nb::object number(TensorLike self) {
  if (size_of(self) != 1)
    throw nb::type_error("only a tensor of one element can become a Python number");
  return item(self);
}

void bind_numbers(TensorClass& tensor) {
  tensor
      .def("item", item, nb::sig("def item(self) -> typing.Any"),
           "The one element, as a Python number.")
      .def("tolist", to_lists, nb::sig("def tolist(self) -> typing.Any"),
           "The elements, as nested lists of Python numbers.")
      .def(
          "to_numpy", [](TensorLike self) -> nb::object { return self.object.attr("__array__")(); },
          nb::sig("def to_numpy(self) -> typing.Any"), "A copy as a NumPy array.")
      .def("__float__", [](TensorLike self) { return nb::float_(number(self)); })
      .def("__int__", [](TensorLike self) { return nb::int_(number(self)); })
      .def("__complex__",
           [](TensorLike self) { return nb::cast<std::complex<double>>(number(self)); })
      .def("__round__",
           [](TensorLike self, const nb::args& digits) {
             return number(self).attr("__round__")(*digits);
           })
      .def("__index__",
           [](TensorLike self) {
             if (!is_integer(alias_of(self).dtype()) || !alias_of(self).shape().empty()) {
               throw nb::type_error("only a 0-d tensor of integers can be an index");
             }
             return nb::int_(item(self));
           })
      .def("__bool__", [](TensorLike self) {
        if (size_of(self) == 1) return nb::bool_(item(self));
        throw ValueError("the truth of a tensor of shape " + to_string(alias_of(self).shape()) +
                         " is ambiguous; use any() or all()");
      });
}

void bind_text(TensorClass& tensor) {
  tensor
      .def("__str__",
           [](TensorLike self) { return blocking([x = *self] { return to_string(x); }); })
      .def("__repr__", [](TensorLike self) { return blocking([x = *self] { return repr(x); }); })
      .def("__format__", [](TensorLike self, const nb::str& specification) {
        if (nb::len(specification) == 0) return nb::str(self.object);
        return nb::str(number(self).attr("__format__")(specification));
      });
}

}  // namespace

void bind_tensor(nb::module_& m, TensorClass& tensor) {
  using Extents = nb::typed<nb::tuple, int, nb::ellipsis>;
  tensor
      .def_prop_ro(
          "shape", [](TensorLike self) -> Extents { return tuple_of(alias_of(self).shape()); },
          "The extent of each axis.")
      .def_prop_ro(
          "ndim", [](TensorLike self) { return alias_of(self).shape().size(); },
          "The number of axes.")
      .def_prop_ro("size", size_of, "The number of elements.")
      .def_prop_ro(
          "dtype", [](TensorLike self) { return alias_of(self).dtype(); },
          "The type of the elements.")
      .def_prop_ro(
          "device", [](TensorLike self) { return alias_of(self).device(); },
          "Where the elements are.")
      .def_prop_ro(
          "itemsize", [](TensorLike self) { return itemsize(alias_of(self).dtype()); },
          "The bytes of one element.")
      .def_prop_ro(
          "nbytes",
          [](TensorLike self) { return size_of(self) * itemsize(alias_of(self).dtype()); },
          "The bytes of all elements.")
      .def("__len__",
           [](TensorLike self) {
             if (alias_of(self).shape().empty()) throw nb::type_error("a 0-d tensor has no length");
             return alias_of(self).shape()[0];
           })
      .def(
          "__array_namespace__",
          [](TensorLike /*self*/, std::optional<std::string_view> version) {
            if (version && std::ranges::count(kApiVersions, *version) == 0) {
              throw ValueError(
                  "plait follows the Array API standard from 2021.12 to 2025.12, not " +
                  std::string(*version));
            }
            return nb::module_::import_("plait");
          },
          nb::kw_only(), "api_version"_a = nb::none());
  tensor.attr("__hash__") = nb::none();
  m.attr("__array_api_version__") = kApiVersions.back();
  bind_numbers(tensor);
  bind_text(tensor);
}

}  // namespace plait::python

#include "numpy_arrays.h"

#include <nanobind/stl/tuple.h>
#include <structmember.h>

#include <array>
#include <cstring>

#include "bindings.h"
#include "importing.h"

namespace plait::python {
namespace {

// These live as long as the process. NumPy has no bfloat16, so its entries are null.
std::array<nb::handle, all_dtypes.size()> numpy_dtypes;
std::array<PyTypeObject*, all_dtypes.size()> scalar_types{};
std::array<nb::handle, 2> numpy_bools;
std::ptrdiff_t base_offset = 0;  // Of the slot `_base` in an array.
bool are_scalars_lazy = false;

nb::handle numpy_dtype(DType dtype) {
  const nb::handle found = numpy_dtypes[static_cast<std::size_t>(dtype)];
  if (!found.is_valid())
    throw DTypeError("plait.numpy: NumPy has no bfloat16; cast the tensor to float32 first");
  return found;
}

/// NumPy's binary interface has a scalar's value right after the header of an object.
nb::object numpy_scalar(Number number) {
  if (number.dtype == bool_) return nb::borrow(numpy_bools[number.as<bool>() ? 1 : 0]);
  PyTypeObject* const type = scalar_types[static_cast<std::size_t>(number.dtype)];
  PyObject* const scalar = type->tp_alloc(type, 0);
  if (scalar == nullptr) nb::raise_python_error();
  std::memcpy(reinterpret_cast<std::byte*>(scalar) + sizeof(PyObject), &number.bits,
              itemsize(number.dtype));
  return nb::steal(scalar);
}

nb::object instance_of(PyTypeObject* type, Alias&& value) {
  numpy_dtype(value.dtype());
  return nb::steal(new_tensor([&] { return std::move(value); }, type));
}

nb::object scalar_result(Alias&& value) {
  static const Device host = "cpu";
  if (are_scalars_lazy) return instance_of(lazy_scalar_type, std::move(value));
  if (const auto& held = value.held_number(); held && held->gpu == 0) return numpy_scalar(*held);
  if (value.requires_grad() || value.device() != host)
    return instance_of(lazy_scalar_type, std::move(value));
  if (const std::optional<Number> number = value.try_number(true)) return numpy_scalar(*number);
  return nb::cast(std::move(value)).attr("__array__")()[nb::tuple()];
}

Alias& alias_of(nb::handle x) {
  Alias* alias = alias_in(x);
  if (alias == nullptr) fail_type("an array of plait's", x);
  return *alias;
}

/// It aliases the tensor, unless that is a scalar.
nb::object as_array(nb::handle x) {
  Alias& source = alias_of(x);
  return instance_of(ndarray_type, source.is_scalar() ? array_of(source.value()) : source.twin());
}

void adopt(nb::handle array_class, nb::handle scalar_class) {
  ndarray_type = reinterpret_cast<PyTypeObject*>(array_class.inc_ref().ptr());
  lazy_scalar_type = reinterpret_cast<PyTypeObject*>(scalar_class.inc_ref().ptr());
  const nb::module_ numpy = nb::module_::import_("numpy");
  for (const DType dtype : all_dtypes) {
    if (dtype == bfloat16) continue;
    const auto i = static_cast<std::size_t>(dtype);
    numpy_dtypes[i] = numpy.attr("dtype")(to_string(dtype)).release();
    scalar_types[i] = reinterpret_cast<PyTypeObject*>(numpy_dtypes[i].attr("type").ptr());
  }
  numpy_bools = {numpy.attr("False_").ptr(), numpy.attr("True_").ptr()};
  base_offset =
      reinterpret_cast<PyMemberDescrObject*>(array_class.attr("_base").ptr())->d_member->offset;
}

}  // namespace

nb::object numpy_result(Alias&& value) {
  return value.is_scalar() ? scalar_result(std::move(value))
                           : instance_of(ndarray_type, std::move(value));
}

bool is_numpy_scalar(nb::handle object) {
  return std::ranges::count(scalar_types, Py_TYPE(object.ptr())) > 0;
}

PyObject* try_numpy_result(Alias&& value) {
  const bool is_ready = value.held_number() || !value.is_scalar();
  return is_ready ? numpy_result(std::move(value)).release().ptr() : nullptr;
}

bool has_array_without_axes(PyObject* key) {
  const auto is_one = [](PyObject* entry) {
    return Py_TYPE(entry) == ndarray_type && alias_in(entry)->shape().empty();
  };
  if (!PyTuple_Check(key)) return is_one(key);
  return std::ranges::any_of(std::span(PySequence_Fast_ITEMS(key), PyTuple_GET_SIZE(key)), is_one);
}

void set_base(nb::handle result, nb::handle source) {
  if (!result.type().is(ndarray_type) || !source.type().is(ndarray_type)) return;
  if (!nb::inst_ptr<Alias>(result)->is_view()) return;
  const auto base_of = [](nb::handle array) -> PyObject*& {
    return *reinterpret_cast<PyObject**>(reinterpret_cast<std::byte*>(array.ptr()) + base_offset);
  };
  base_of(result) = Py_NewRef(base_of(source) != nullptr ? base_of(source) : source.ptr());
}

std::int64_t signature_of(std::span<PyObject* const> operands) {
  constexpr auto kDTypes = static_cast<std::int64_t>(all_dtypes.size());
  const std::array weak_types{&PyBool_Type, &PyLong_Type, &PyFloat_Type, &PyComplex_Type};
  constexpr std::int64_t kKinds = 2 * kDTypes + 5;
  constexpr std::size_t kMostOperands = 8;
  if (operands.size() > kMostOperands) return -1;
  std::int64_t signature = 0;
  for (PyObject* const operand : operands) {
    signature = signature * kKinds + 1;
    if (const Alias* alias = alias_in(operand)) {
      signature += static_cast<std::int64_t>(alias->dtype());
    } else if (const auto* weak = std::ranges::find(weak_types, Py_TYPE(operand));
               weak != weak_types.end()) {
      signature += 2 * kDTypes + (weak - weak_types.begin());
    } else if (const auto* typed = std::ranges::find(scalar_types, Py_TYPE(operand));
               typed != scalar_types.end()) {
      signature += kDTypes + (typed - scalar_types.begin());
    } else {
      return -1;
    }
  }
  return signature;
}

void bind_numpy_arrays(nb::module_& m) {
  using Result = nb::typed<nb::object, nb::any>;
  m.def("adopt", adopt, "Makes these the classes of arrays, and of scalars that may be pending.");
  m.def(
      "array", [](nb::handle x) -> Result { return as_array(x); },
      "A tensor as an array that aliases it.");
  m.def(
      "result",
      [](nb::handle x) -> Result {
        Alias& source = alias_of(x);
        return source.shape().empty() ? scalar_result(Alias(source.value())) : as_array(x);
      },
      "As `array`, but a scalar if it has no axes.");
  m.def(
      "lazy_scalar",
      [](nb::handle x) -> Result {
        return instance_of(lazy_scalar_type, Alias(alias_of(x).value()));
      },
      "A tensor with no axes as a scalar that stays a tensor.");
  m.def(
      "element",
      [](nb::handle x) {
        const std::optional<Number> number = numpy_number(x.ptr());
        return number ? Alias(*number) : Alias(tensor_of(x, "cpu"));
      },
      "One of NumPy's scalars as a tensor on the CPU.");
  m.def(
      "view",
      [](nb::handle x, nb::handle source) -> Result {
        nb::object array = as_array(x);
        set_base(array, source);
        return array;
      },
      "As `array`, for what may be a view of `source`.");
  m.def(
      "dtype_of",
      [](nb::handle x) -> Result { return nb::borrow(numpy_dtype(alias_of(x).dtype())); },
      "NumPy's dtype of a tensor.");
  m.def("signature", [](const nb::args& operands) {
    return signature_of({PySequence_Fast_ITEMS(operands.ptr()), operands.size()});
  });

  m.def(
      "placement",
      [](nb::handle x) {
        const auto [base, offset, strides, itemsize] = alias_of(x).placement();
        return std::tuple(reinterpret_cast<std::uintptr_t>(base), offset,
                          nb::typed<nb::tuple, int, nb::ellipsis>(tuple_of(strides)), itemsize);
      },
      "A number for its base, its offset and strides in that, and the bytes of their unit.");
  m.def(
      "strided",
      [](nb::handle x, ShapeLike shape, ShapeLike strides) {
        const std::array given{*shape, *strides};
        return alias_of(x).strided(given[0], given[1]);
      },
      "A view from its first element on, with strides that are counted in elements.");
  m.def(
      "become",
      [](nb::handle x, nb::handle other) {
        Alias twin = alias_of(other).twin();
        twin.make_array();
        alias_of(x) = std::move(twin);
      },
      "Makes this very object an alias of the other's elements.");
  m.def("complex_of", [](TensorLike re, TensorLike im) { return detail::complex_of(*re, *im); });
  m.def("part", [](nb::handle x, bool is_imaginary) {
    return alias_of(x).part(is_imaginary ? Alias::Part::imaginary : Alias::Part::real);
  });
  m.def(
      "keep_scalars_lazy", [](bool is_so) { are_scalars_lazy = is_so; },
      "Whether they are so on the CPU too, where they are otherwise NumPy's own.");
  m.def("is_view", [](nb::handle x) { return alias_of(x).is_view(); });
  m.def("is_shared", [](nb::handle x) { return alias_of(x).is_shared(); });
  m.def("is_writable", [](nb::handle x) { return alias_of(x).is_writable(); });
  m.def("set_writable", [](nb::handle x, bool is_writable) {
    alias_of(x).forbid_writes(is_writable ? nullptr : "its `writeable` flag is off");
  });
}

}  // namespace plait::python

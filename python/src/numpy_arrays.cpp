#include "numpy_arrays.h"

#include <plait/transforms.h>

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
std::span<std::byte> bytes_of(PyObject* scalar, DType dtype) {
  return {reinterpret_cast<std::byte*>(scalar) + sizeof(PyObject),
          static_cast<std::size_t>(itemsize(dtype))};
}

/// Its value is yet to be set.
PyObject* new_scalar(DType dtype) {
  PyTypeObject* const type = scalar_types[static_cast<std::size_t>(dtype)];
  PyObject* const scalar = PyObject_New(PyObject, type);
  if (scalar == nullptr) nb::raise_python_error();
  return scalar;
}

PyObject* numpy_scalar(Number number) {
  if (number.dtype == bool_) return numpy_bools[number.as<bool>() ? 1 : 0].inc_ref().ptr();
  PyObject* const scalar = new_scalar(number.dtype);
  // Padding leaves room for all eight bytes.
  std::memcpy(bytes_of(scalar, number.dtype).data(), &number.bits, sizeof number.bits);
  return scalar;
}

/// One of those that a class names in `__slots__`.
PyObject*& slot_of(PyObject* object, std::ptrdiff_t offset) {
  return *reinterpret_cast<PyObject**>(reinterpret_cast<std::byte*>(object) + offset);
}

/// Objects that have died, for reuse. nanobind pools only those of its own classes.
class Pool {
 public:
  template <Pool& pool>
  static void serve(PyTypeObject* type) {
    pool.type_ = type;
    type->tp_dealloc = [](PyObject* self) { pool.release(self); };
  }

  nb::object make(Alias&& value) {
    if (count_ == 0) return nb::steal(new_tensor([&] { return std::move(value); }, type_));
    PyObject* const self = PyObject_Init(spare_[--count_], type_);
    std::construct_at(nb::inst_ptr<Alias>(self), std::move(value));
    nb::inst_mark_ready(self);
    PyObject_GC_Track(self);
    return nb::steal(self);
  }

 private:
  void release(PyObject* self) {
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs(self);
    for (const PyMemberDef* slot = type_->tp_members; slot && slot->name != nullptr; ++slot)
      Py_CLEAR(slot_of(self, slot->offset));
    if (nb::inst_ready(self)) nb::inst_destruct(self);
    if (count_ == spare_.size() || Py_TYPE(self) != type_) {
      tensor_type->tp_dealloc(self);
      return;
    }
    spare_[count_++] = self;
    Py_DECREF(type_);
  }

  PyTypeObject* type_ = nullptr;
  std::array<PyObject*, 64> spare_{};
  std::size_t count_ = 0;
};

Pool array_pool;
Pool lazy_scalars;

nb::object instance_of(Pool& pool, Alias&& value) {
  numpy_dtype(value.dtype());
  return pool.make(std::move(value));
}

/// Unless it `may_wait`, nothing if the value takes long to compute.
nb::object scalar_result(Alias&& value, bool may_wait = true) {
  static const Device host = "cpu";
  if (const auto& held = value.held_number()) return nb::steal(numpy_result(*held));
  if (are_scalars_lazy || value.requires_grad() || value.device() != host ||
      detail::has_examples(value.base()))
    return instance_of(lazy_scalars, std::move(value));
  if (const auto number = value.try_number(true)) return nb::steal(numpy_scalar(*number));
  numpy_dtype(value.dtype());
  const Tensor x = value.value();
  const bool is_ready = detail::try_evaluate(x);
  if (!is_ready && !may_wait) return {};
  if (x.dtype() == bool_)
    return nb::steal(numpy_scalar(Number::of(blocking([&] { return x.item<bool>(); }))));
  nb::object scalar = nb::steal(new_scalar(x.dtype()));
  const auto read = [&, bytes = bytes_of(scalar.ptr(), x.dtype())] { x.copy_bytes_to(bytes); };
  is_ready ? read() : blocking(read);
  return scalar;
}

Alias& alias_of(nb::handle x) {
  Alias* alias = alias_in(x);
  if (alias == nullptr) fail_type("an array of plait's", x);
  return *alias;
}

/// It aliases the tensor, unless that is a scalar.
nb::object as_array(nb::handle x) {
  Alias& source = alias_of(x);
  return instance_of(array_pool, source.is_scalar() ? array_of(source.value()) : source.twin());
}

/// Whether a request for a buffer ends with the call that makes it, as that of `bytearray` does.
bool is_on_stack(const Py_buffer* request) {
  constexpr std::uintptr_t kNearFrames = 1 << 12;
  return reinterpret_cast<std::uintptr_t>(request) -
             reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) <
         kNearFrames;
}

/// The buffer protocol. NumPy would prefer a `memoryview` to `__array__`, and take what is a
/// read-only copy for the array itself. So that one request is refused.
int lend_buffer(PyObject* self, Py_buffer* request, int flags) {
  request->obj = nullptr;
  if (flags == PyBUF_FULL_RO && !is_on_stack(request)) {
    PyErr_SetString(PyExc_TypeError,
                    "memoryview: an array of plait's has none; `x.data` is one of a copy, and "
                    "numpy.from_dlpack shares the memory");
    return -1;
  }
  const bool is_written = (flags & PyBUF_WRITABLE) != 0;
  const nb::object lender =
      nb::steal(PyObject_CallMethod(self, "_lender", "i", is_written ? 1 : 0));
  return lender.is_valid() ? PyObject_GetBuffer(lender.ptr(), request, flags) : -1;
}

void adopt(nb::handle array_class, nb::handle scalar_class) {
  ndarray_type = reinterpret_cast<PyTypeObject*>(array_class.inc_ref().ptr());
  lazy_scalar_type = reinterpret_cast<PyTypeObject*>(scalar_class.inc_ref().ptr());
  ndarray_type->tp_as_buffer->bf_getbuffer = lend_buffer;
  Pool::serve<array_pool>(ndarray_type);
  Pool::serve<lazy_scalars>(lazy_scalar_type);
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

nb::object numpy_array(Alias&& value) {
  value.make_array();
  return instance_of(array_pool, std::move(value));
}

nb::object numpy_result(Alias&& value) {
  return value.is_scalar() ? scalar_result(std::move(value))
                           : instance_of(array_pool, std::move(value));
}

PyObject* numpy_result(Number value) {
  if (value.gpu == 0 && !are_scalars_lazy) return numpy_scalar(value);
  return lazy_scalars.make(Alias(value)).release().ptr();
}

PyObject* try_numpy_result(Alias&& value) {
  nb::object result = value.is_scalar() ? scalar_result(std::move(value), false)
                                        : instance_of(array_pool, std::move(value));
  return result.release().ptr();
}

bool is_numpy_scalar(nb::handle object) {
  return std::ranges::count(scalar_types, Py_TYPE(object.ptr())) > 0;
}

std::optional<DType> dtype_named_by(PyObject* object) {
  const auto* type = reinterpret_cast<PyTypeObject*>(object);
  if (type == &PyFloat_Type) return float64;
  if (type == &PyLong_Type) return int64;
  if (type == &PyBool_Type) return bool_;
  for (const DType dtype : all_dtypes) {
    const auto i = static_cast<std::size_t>(dtype);
    if (object == numpy_dtypes[i].ptr() || type == scalar_types[i]) return dtype;
  }
  return std::nullopt;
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
  PyObject* const own_base = slot_of(source.ptr(), base_offset);
  slot_of(result.ptr(), base_offset) = Py_NewRef(own_base != nullptr ? own_base : source.ptr());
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
    if (is_tensor(operand)) {
      if (!nb::inst_ready(operand)) return -1;
      await_writer();
      const auto* alias = nb::inst_ptr<Alias>(operand);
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
  bind_numpy_shortcuts(m);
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
      [](nb::handle x) -> Result { return instance_of(lazy_scalars, Alias(alias_of(x).value())); },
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

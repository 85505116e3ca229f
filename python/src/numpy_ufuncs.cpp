#include "numpy_ufuncs.h"

#include <array>
#include <utility>

#include "bindings.h"
#include "numpy_arrays.h"

namespace plait::python {
namespace {

using Objects = std::span<PyObject* const>;

// These live as long as the process.
nb::handle counterparts;  // Plait's own ufunc for each of NumPy's.
nb::handle finish;        // `numpy_result`, with its errors raised as Python's.

/// Takes what a loop gives: a new tensor, or for scalars one of NumPy's own.
PyObject* result_of_loop(PyObject* value) {
  if (value == nullptr || !is_tensor(value)) return value;
  return PyObject_CallOneArg(finish.ptr(), nb::steal(value).ptr());
}

/// The slot, which spares a call the sorting out of its arguments.
PyObject* call_ufunc(PyObject* self, PyObject* operands, PyObject* keywords) {
  if (nb::inst_ready(self) && (keywords == nullptr || PyDict_GET_SIZE(keywords) == 0)) {
    const Ufunc& ufunc = *nb::inst_ptr<Ufunc>(self);
    const Objects items(PySequence_Fast_ITEMS(operands), PyTuple_GET_SIZE(operands));
    if (const std::optional<PyObject*> result = ufunc.call_if_known(items)) return *result;
  }
  const nb::object method = nb::steal(PyObject_GetAttrString(self, "_call"));
  return method.is_valid() ? PyObject_Call(method.ptr(), operands, keywords) : nullptr;
}

/// `__array_ufunc__`, where one of NumPy's scalars comes to be multiplied by an array.
PyObject* call_for_numpy(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                         PyObject* keywords) {
  const bool is_plain = count > 2 && keywords == nullptr && PyUnicode_Check(arguments[1]) &&
                        PyUnicode_CompareWithASCIIString(arguments[1], "__call__") == 0;
  if (PyObject* const own = is_plain ? PyDict_GetItem(counterparts.ptr(), arguments[0]) : nullptr) {
    const Objects operands = Objects(arguments, count).subspan(2);
    if (PyObject* const result = nb::inst_ptr<Ufunc>(own)->try_call(operands)) return result;
  }
  const nb::object method = nb::steal(PyObject_GetAttrString(self, "_call_ufunc"));
  return method.is_valid() ? PyObject_Vectorcall(method.ptr(), arguments, count, keywords)
                           : nullptr;
}

void install_shortcuts(nb::handle ufuncs) {
  // NOLINTNEXTLINE(bugprone-bitwise-pointer-cast): the flags tell Python its true type.
  static PyMethodDef definition{"__array_ufunc__", std::bit_cast<PyCFunction>(&call_for_numpy),
                                METH_FASTCALL | METH_KEYWORDS, nullptr};
  for (PyTypeObject* const type : {ndarray_type, lazy_scalar_type})
    nb::handle(type).attr(definition.ml_name) = nb::steal(PyDescr_NewMethod(type, &definition));
  install_numpy_slots(ufuncs);
}

}  // namespace

Ufunc::Ufunc(nb::handle function, nb::dict loops) : loops_(std::move(loops)) {
  const nb::object name = nb::getattr(function, "__name__", nb::str(""));
  if (!nb::getattr(nb::module_::import_("plait._core"), name, nb::none()).is(function)) return;
  const detail::Function* row = detail::find_function(nb::cast<std::string_view>(name));
  if (row != nullptr && row->is_positional_only) operation_.emplace(*row);
}

void Ufunc::note_plain(std::int64_t signature, std::optional<DType> cast, bool keeps_first_dtype) {
  if (!operation_ || signature < 0) return;
  ways_.resize(std::max<std::size_t>(ways_.size(), signature + 1));
  ways_[signature] = {true, keeps_first_dtype, cast};
}

inline Ufunc::Way Ufunc::way_for(Objects operands) const {
  const auto signature = static_cast<std::size_t>(signature_of(operands));
  return signature < ways_.size() ? ways_[signature] : Way();
}

PyObject* Ufunc::try_call(Objects operands) const {
  const Way way = way_for(operands);
  if (!way.is_plain || !operation_) return nullptr;
  return attempt([&, &operation = *operation_] {
    const Terms terms{Guise::numpy, way.cast};
    return operands.size() == 1 ? try_apply(operation, operands[0], terms)
                                : try_apply(operation, operands[0], operands[1], terms);
  });
}

bool Ufunc::updates_as_tensors_do(PyObject* target, PyObject* other) const {
  return way_for(std::array{target, other}).keeps_first_dtype;
}

std::optional<PyObject*> Ufunc::call_if_known(Objects operands) const {
  if (PyObject* const result = try_call(operands)) return result;
  PyObject* const loop = PyDict_GetItem(loops_.ptr(), nb::int_(signature_of(operands)).ptr());
  if (loop == nullptr) return std::nullopt;
  return result_of_loop(PyObject_Vectorcall(loop, operands.data(), operands.size(), nullptr));
}

void bind_numpy_ufuncs(nb::module_& m) {
  counterparts = nb::dict().release();
  finish = nb::cpp_function([](Alias& value) { return numpy_result(std::move(value)); }).release();
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_call, reinterpret_cast<void*>(call_ufunc)}, {}}};
  nb::class_<Ufunc>(m, "Ufunc", nb::type_slots(slots.data()))
      .def("__init__",
           [](nb::pointer_and_handle<Ufunc> self, nb::handle original, nb::handle function,
              nb::dict loops) {
             std::construct_at(self.p, function, std::move(loops));
             counterparts[original] = self.h;
           })
      .def(
          "_note_plain",
          [](Ufunc& self, std::int64_t signature, DTypeLike cast, bool keeps_first_dtype) {
            self.note_plain(signature, cast.optional(), keeps_first_dtype);
          },
          "signature"_a, "cast"_a.none(), "keeps_first_dtype"_a)
      .def("_updates_as_tensors_do", [](const Ufunc& self, nb::handle target, nb::handle other) {
        return self.updates_as_tensors_do(target.ptr(), other.ptr());
      });
  m.def("install_shortcuts", install_shortcuts,
        "Given the module that has the ufuncs, after `adopt`.");
}

}  // namespace plait::python

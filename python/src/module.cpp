#include <array>
#include <cstdint>

#include "bad_arguments.h"
#include "bindings.h"
#include "cycles.h"
#include "profiling.h"
#include "quantized.h"
#include "table_functions.h"

namespace plait::python {

namespace {

// They live as long as the process.
PyObject* axis_error = nullptr;
PyObject* device_error = nullptr;
PyObject* linalg_error = nullptr;
PyObject* distributed_error = nullptr;

PyObject* python_type_of(const Error& error) {
  if (dynamic_cast<const AxisError*>(&error) != nullptr) return axis_error;
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return device_error;
  if (dynamic_cast<const linalg::LinAlgError*>(&error) != nullptr) return linalg_error;
  if (dynamic_cast<const distributed::DistributedError*>(&error) != nullptr)
    return distributed_error;
  if (dynamic_cast<const DTypeError*>(&error) != nullptr) return PyExc_TypeError;
  if (dynamic_cast<const IndexError*>(&error) != nullptr) return PyExc_IndexError;
  if (dynamic_cast<const OverflowError*>(&error) != nullptr) return PyExc_OverflowError;
  if (dynamic_cast<const OutOfMemoryError*>(&error) != nullptr) return PyExc_MemoryError;
  return typeid(error) == typeid(Error) ? PyExc_RuntimeError : PyExc_ValueError;
}

void raise_in_python(const Error& error) {
  // A path in the message need not be UTF-8.
  const auto message = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
  const auto* file = dynamic_cast<const FileError*>(&error);
  if (file != nullptr && file->code() != 0) {
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(file->code(), message).ptr());
  } else {
    PyErr_SetObject(python_type_of(error), message.ptr());
  }
}

/// A further module that this file holds, made at the first call.
nb::module_ inner_module(const char* name) {
  return nb::borrow<nb::module_>(PyImport_AddModule(name));
}

}  // namespace

void bind_errors(nb::module_& m) {
  const auto define = [](const nb::module_& home, const char* name, const char* doc,
                         nb::handle bases) {
    const std::string full_name = nb::cast<std::string>(home.attr("__name__")) + '.' + name;
    PyObject* type = PyErr_NewExceptionWithDoc(full_name.c_str(), doc, bases.ptr(), nullptr);
    home.attr(name) = nb::handle(type);
    return type;
  };
  axis_error = define(m, "AxisError", "An axis that a tensor does not have.",
                      nb::make_tuple(nb::handle(PyExc_ValueError), nb::handle(PyExc_IndexError)));
  device_error = define(m, "DeviceError",
                        "A device that is absent or has failed, or operands on different devices.",
                        PyExc_RuntimeError);
  linalg_error = define(inner_module("plait._linalg"), "LinAlgError",
                        "A matrix that is singular, not finite, or otherwise cannot be factorised.",
                        PyExc_ValueError);
  distributed_error = define(
      inner_module("plait._distributed"), "DistributedError",
      "Ranks that disagree, a rank that has failed or exited, or a launcher with no MPI to match.",
      PyExc_RuntimeError);

  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise_in_python(error);
    }
  });
}

/// The types of this module's functions and methods are its own, since it has its own nanobind
/// domain.
void make_inspectable(nb::handle function) {
  const nb::object getter = nb::cpp_function([](nb::handle self) {
    return nb::module_::import_("plait._signatures").attr("signature_of")(self);
  });
  PyTypeObject* type = Py_TYPE(function.ptr());
  nb::handle(type->tp_dict)["__signature__"] = nb::handle(&PyProperty_Type)(getter);
  PyType_Modified(type);
}

/// Functions are copied and pickled by name, as Python's own are, so that a module may hold one.
void make_picklable(nb::handle function) {
  PyTypeObject* type = Py_TYPE(function.ptr());
  nb::handle(type->tp_dict)["__reduce__"] = nb::cpp_function(
      [](nb::handle self) -> nb::object { return self.attr("__qualname__"); }, nb::is_method());
  PyType_Modified(type);
}

}  // namespace plait::python

NB_MODULE(_core, m) {
  using namespace plait::python;
  // Tensors in other modules' globals may rightly outlive this one.
  nb::set_leak_warnings(false);
  m.attr("__version__") = PLAIT_VERSION;
  bind_errors(m);
  bind_dtypes(m);
  bind_cycles(m);
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(traverse_tensor)}, {}}};
  TensorClass tensor(
      m, "Tensor", nb::type_slots(slots.data()), nb::pooled(), nb::is_weak_referenceable(),
      "An array of numbers on a device. Make one with `asarray`, `zeros` and the like.\n\n"
      "Operations are recorded, and run fused once a value is needed. Views alias as NumPy's do.");
  tensor_type = reinterpret_cast<PyTypeObject*>(tensor.ptr());
  bind_runtime(m);
  bind_profiling(m);
  bind_quantized(m);
  bind_files(m);
  bind_statistics(m);
  for (const auto bind : {bind_tensor, bind_indexing, bind_exchange, bind_creation,
                          bind_function_table, bind_elementwise, bind_manipulation, bind_reductions,
                          bind_einsum, bind_sorting, bind_autograd}) {
    bind(m, tensor);
  }
  install_slots();
  nb::module_ linalg = inner_module("plait._linalg");
  bind_linalg(linalg);
  nb::module_ fft = inner_module("plait._fft");
  bind_fft(fft);
  nb::module_ nn = inner_module("plait._nn");
  bind_nn_functions(nn);
  bind_nn_training(nn);
  nb::module_ distributed = inner_module("plait._distributed");
  bind_distributed(distributed);
  nb::module_ webgpu = inner_module("plait._webgpu");
  bind_webgpu(webgpu);
  nb::module_ arrays = inner_module("plait._arrays");
  bind_numpy_arrays(arrays);
  bind_numpy_ufuncs(arrays);
  for (const nb::handle each : {m, linalg, fft, nn, distributed, webgpu, arrays})
    explain_bad_arguments(each);
  make_picklable(m.attr("asarray"));
  make_inspectable(m.attr("asarray"));
  make_inspectable(tensor.attr("item"));
  make_inspectable(m.attr("float32").attr("__str__"));
}

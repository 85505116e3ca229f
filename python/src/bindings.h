// Each adds one part of the library to the module, and its methods to the class.
#pragma once

#include "arguments.h"

namespace plait::python {

using TensorClass = nb::class_<Alias>;

void bind_errors(nb::module_& m);
void bind_cycles(nb::module_& m);
void bind_dtypes(nb::module_& m);
void bind_runtime(nb::module_& m);
void bind_files(nb::module_& m);
void bind_statistics(nb::module_& m);
void bind_tensor(nb::module_& m, TensorClass& tensor);
void bind_indexing(nb::module_& m, TensorClass& tensor);
void bind_exchange(nb::module_& m, TensorClass& tensor);
void bind_creation(nb::module_& m, TensorClass& tensor);
void bind_elementwise(nb::module_& m, TensorClass& tensor);
void bind_manipulation(nb::module_& m, TensorClass& tensor);
void bind_reductions(nb::module_& m, TensorClass& tensor);
void bind_einsum(nb::module_& m, TensorClass& tensor);
void bind_sorting(nb::module_& m, TensorClass& tensor);
void bind_autograd(nb::module_& m, TensorClass& tensor);

/// Once the class has all its methods.
void install_slots();
void install_numpy_slots(nb::handle ufuncs);

// Each of these has a module of its own.
void bind_linalg(nb::module_& m);
void bind_fft(nb::module_& m);
void bind_distributed(nb::module_& m);
void bind_webgpu(nb::module_& m);

// These go to the module that `plait.nn` is made of.
void bind_nn_functions(nb::module_& m);
void bind_nn_training(nb::module_& m);

// And these to the one that `plait.numpy` is made of.
void bind_numpy_arrays(nb::module_& m);
void bind_numpy_ufuncs(nb::module_& m);

/// Defines a function whose first argument is a tensor, and a method of the same name.
template <class Function, class... Extra>
void def_with_method(nb::module_& m, TensorClass& tensor, const char* name, Function function,
                     const Extra&... extra) {
  m.def(name, function, nb::arg("x"), extra...);
  tensor.def(name, function, extra...);
}

}  // namespace plait::python

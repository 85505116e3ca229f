// Python's functions and methods for the rows of the library's function table.
#pragma once

#include <plait/detail/function_table.h>

#include "bindings.h"

namespace plait::python {

void bind_function_table(nb::module_& m, TensorClass& tensor);

/// Calls a row's function of two operands.
Tensor call_binary(const detail::Function& function, nb::handle a, nb::handle b);

}  // namespace plait::python

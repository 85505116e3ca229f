// Tensors as the arrays and scalars of `plait.numpy`, whose classes are written in Python.
#pragma once

#include "arguments.h"

namespace plait::python {

/// Both are null until that package is imported.
inline PyTypeObject* ndarray_type = nullptr;
inline PyTypeObject* lazy_scalar_type = nullptr;

/// An array, or a scalar if the alias stands for one. On the CPU a scalar with no gradient is
/// computed, and is NumPy's own.
nb::object numpy_result(Alias&& value);

/// The same where that takes no computing, and otherwise null.
PyObject* try_numpy_result(Alias&& value);

/// False until `plait.numpy` is imported.
bool is_numpy_scalar(nb::handle object);

/// Whether a subscript has such an array. A tensor takes that for an integer, where NumPy copies.
bool has_array_without_axes(PyObject* key);

/// If a new result is a view, has its `base` give the array that owns the memory of `source`.
void set_base(nb::handle result, nb::handle source);

/// A number for the dtypes of these operands, and for whether each is a tensor, one of NumPy's
/// scalars or one of Python's numbers. It is negative if one is none of those.
std::int64_t signature_of(std::span<PyObject* const> operands);

}  // namespace plait::python

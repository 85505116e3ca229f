// Tensors as the arrays and scalars of `plait.numpy`, whose classes are written in Python.
#pragma once

#include "arguments.h"

namespace plait::python {

/// Both are null until that package is imported.
inline PyTypeObject* ndarray_type = nullptr;
inline PyTypeObject* lazy_scalar_type = nullptr;

/// An array, even if it has no axes.
nb::object numpy_array(Alias&& value);

/// An array, or a scalar if the alias stands for one. On the CPU a scalar with no gradient is
/// computed, and is NumPy's own.
nb::object numpy_result(Alias&& value);
PyObject* numpy_result(Number value);

/// The same where that takes a moment at most, and otherwise null.
PyObject* try_numpy_result(Alias&& value);

/// False until `plait.numpy` is imported.
bool is_numpy_scalar(nb::handle object);

/// The dtype that a scalar's type or one of NumPy's usual dtype objects stands for.
std::optional<DType> dtype_named_by(PyObject* object);

/// Whether a subscript has such an array. A tensor takes that for an integer, where NumPy copies.
bool has_array_without_axes(PyObject* key);

/// If a new result is a view, has its `base` give the array that owns the memory of `source`.
void set_base(nb::handle result, nb::handle source);

/// A number for the dtypes of these operands, and for whether each is a tensor, one of NumPy's
/// scalars or one of Python's numbers. It is negative if one is none of those.
std::int64_t signature_of(std::span<PyObject* const> operands);

/// Adds the functions of numpy_shortcuts.cpp to the module.
void bind_numpy_shortcuts(nb::module_& m);

}  // namespace plait::python

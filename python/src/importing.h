// Reading other libraries' arrays in place.
#pragma once

#include "arguments.h"

namespace plait::python {

/// The dtype that `tensor_of` gives a tensor or another library's array.
DType dtype_of_array(nb::handle object);

/// Throws ShapeError for lists that are nested deeper than any tensor's axes.
void check_depth(int depth);

/// The loan of an array's memory, and whether its owner lets that be written to.
struct Lent {
  Loan loan;
  bool is_writable;

  /// Each side then sees the other's writes.
  Alias shared() && { return Alias::sharing(std::move(loan), is_writable); }
};

/// Through DLPack. `device` asks the owner to move it there first.
Lent borrow_dlpack(nb::handle object, std::optional<Device> device = {},
                   std::optional<bool> copy = {});

/// Through the buffer protocol or DLPack. Raises ValueError if only a copy would do.
Lent borrow_object(nb::handle object);

/// The value of one of NumPy's scalars, if it is one that a Number holds.
std::optional<Number> numpy_number(PyObject* object);

}  // namespace plait::python

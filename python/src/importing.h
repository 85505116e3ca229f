// Reading other libraries' arrays in place.
#pragma once

#include "arguments.h"

namespace plait::python {

/// The dtype that `tensor_of` gives a tensor or another library's array.
DType dtype_of_array(nb::handle object);

/// Throws ShapeError for lists that are nested deeper than any tensor's axes.
void check_depth(int depth);

/// A loan of an object's memory, through DLPack. `device` asks the owner to move it there first.
Loan borrow_dlpack(nb::handle object, std::optional<Device> device = {},
                   std::optional<bool> copy = {});

/// The same through the buffer protocol or DLPack. Raises ValueError if only a copy would do.
Loan borrow_object(nb::handle object);

}  // namespace plait::python

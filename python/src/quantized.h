#pragma once

#include "arguments.h"

namespace plait::python {

inline PyTypeObject* quantized_type = nullptr;

/// Null unless the object is a `plait.Quantized`.
inline const Quantized* quantized_in(nb::handle object) {
  const bool is_one = Py_TYPE(object.ptr()) == quantized_type && nb::inst_ready(object);
  return is_one ? nb::inst_ptr<Quantized>(object) : nullptr;
}

void bind_quantized(nb::module_& m);

}  // namespace plait::python

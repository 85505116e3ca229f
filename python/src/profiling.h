#pragma once

#include <nanobind/nanobind.h>

namespace plait::python {

/// Adds what `plait/_profiling.py` is made of.
void bind_profiling(nanobind::module_& m);

}  // namespace plait::python

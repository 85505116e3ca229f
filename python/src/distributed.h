#pragma once

#include "arguments.h"

namespace plait::python {

/// The compiled half of `plait.distributed`.
void bind_distributed(nb::module_& m);

}  // namespace plait::python

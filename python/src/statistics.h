#pragma once

#include "arguments.h"

namespace plait::python {

void bind_statistics(nb::module_& m);

}  // namespace plait::python

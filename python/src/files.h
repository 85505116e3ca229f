#pragma once

#include "arguments.h"

namespace plait::python {

void bind_files(nb::module_& m);

}  // namespace plait::python

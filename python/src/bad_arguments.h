// nanobind answers a call that fits no signature with a list of signatures. This has it name the
// argument that is at fault instead, for all functions at once.
#pragma once

#include <nanobind/nanobind.h>

namespace plait::python {

/// For each function of a module that is complete, and each method of its classes.
void explain_bad_arguments(nanobind::handle module);

}  // namespace plait::python

// GGUF's typed metadata as Python's objects. Numbers are Python's own if their dtype is the one
// that such a number is saved in, and otherwise tensors, so that what is loaded is saved as it was.
#pragma once

#include "arguments.h"

namespace plait::python {

nb::object object_of(const MetadataValue& value);
MetadataValue metadata_value_of(nb::handle object);

}  // namespace plait::python

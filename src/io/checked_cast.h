// Converting what a file holds to the dtype that was asked for.
#pragma once

#include "io/contents.h"

namespace plait::io {

/// Rounds floats to a narrower floating dtype. Throws ValueError for any other change of a value:
/// an overflow, a lost fraction, or a rounded integer. `x` is on the CPU, and so is the result.
Tensor checked_cast(const Tensor& x, const Destination& to);

}  // namespace plait::io

#pragma once

#include "plait/shape.h"

namespace plait {

/// The shape that `reshape` gives a tensor of shape `from`: `asked` with its -1, if it has one,
/// worked out. Throws ShapeError.
Shape resolve_shape(const Shape& from, const Shape& asked);

}  // namespace plait

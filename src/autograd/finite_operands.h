// A product's derivative multiplies each gradient by the other operand, in a kernel to which zero
// times NaN is NaN. Rows that are masked out may hold anything, so it must know whether that
// operand is finite. Finding out waits for the device, so it is done for many products at once.
#pragma once

#include <span>
#include <vector>

#include "tensor/tape.h"

namespace plait::autograd {

/// Whether a step's derivative may give whole rows of zeros, as a mask or a slice does.
bool may_mask(tape::Step& step);

/// For the first of these products, and as many more as have their values at hand on its device,
/// whether all that they have saved is finite.
std::vector<bool> have_finite_operands(std::span<tape::Step* const> products);

}  // namespace plait::autograd

// From a call's arguments to a recipe.
#pragma once

#include <span>

#include "einsum/peers.h"
#include "einsum/recipe.h"

namespace plait::ein {

/// The dtype of the products. Throws if the operands or the options make no sense.
DType checked_dtype(std::span<const Tensor> operands, const EinsumOptions& options);

/// The elements that fit half of the memory of the operand's device.
std::int64_t default_limit(const Tensor& operand, DType dtype);

/// With several peers each gets the same recipe, whose slices they can share about evenly.
Recipe make_recipe(Binding binding, double limit, const EinsumOptions& options,
                   const Peers& peers = {});

}  // namespace plait::ein

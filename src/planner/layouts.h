#pragma once

#include "planner/dataflow.h"

namespace plait::planner {

/// The pass that spares a product's operand a transposition, where nobody else will see it. A
/// formula over transposed matrices is stored as they lie, and a product that is only permuted and
/// copied is written in the copy's order.
void choose_layouts(Dataflow& flow);

}  // namespace plait::planner

// Ways to make an order cheaper. Effort is counted in moves, each about as dear as one of
// annealing.
#pragma once

#include "base/interrupt.h"
#include "einsum/dice.h"
#include "einsum/tree.h"

namespace plait::ein {

/// Swaps subtrees between neighbouring steps (Kalachev, Panteleev and Yung, arXiv:2108.05665), and
/// ends with the best tree seen. A swap that makes the two steps r times as dear is taken with
/// probability r^-coldness, and the coldness rises from the one given.
void anneal(Tree& tree, double moves, double coldness, Dice& dice, const Interrupt& interrupt);

/// Puts the steps just below each dear node into their best order, `width` operands at a time,
/// until that gains nothing. With a width of all its leaves, the tree ends as the best there is.
void reconfigure(Tree& tree, int width, double moves, const Interrupt& interrupt);

/// What one subtree of this width takes.
double moves_to_reconfigure(int width);

}  // namespace plait::ein

// Fitting a contraction into memory, by running it on pieces of some labels in turn.
#pragma once

#include <string_view>

#include "einsum/tree.h"

namespace plait::ein {

/// An order, and for each label the extent of its pieces: its whole extent if it is not sliced.
struct Schedule {
  Steps steps;
  std::vector<std::int64_t> pieces;
};

struct Costs {
  double flops = 0;
  double largest = 0;
  double peak = 0;  // The result counts only if it is a slice's part of the whole one.
  double slices = 1;
};

Costs costs_of(const Network& network, const Schedule& schedule);

/// Halves the pieces of one label after another until the peak is within `limit`. If `may_reorder`,
/// the order is adapted on the way. Throws ValueError, blamed on `name`, if the limit is too low.
void fit(std::string_view name, const Network& network, Schedule& schedule, double limit,
         bool may_reorder);

/// Cuts labels further where that lets so many workers, who take the slices in turn, finish sooner.
void spread(const Network& network, Schedule& schedule, int workers);

}  // namespace plait::ein

// Between the schedules that plait works with, and the plans that users see.
#pragma once

#include "einsum/slicing.h"
#include "plait/plan.h"

namespace plait::ein {

/// Throws ValueError, blamed on the operation `name`, for a senseless option.
void check(std::string_view name, const SearchOptions& options);

/// Throws ValueError if the plan is not one for so many operands.
Schedule schedule_of(const Network& network, const Plan& plan);

}  // namespace plait::ein

#include "planner/planner.h"

#include <utility>

#include "planner/arena.h"
#include "planner/donation.h"

namespace plait::planner {

Plan Planner::plan(const Request& request) {
  flow_.reset(request);
  return finish(scheduler_.schedule());
}

std::optional<Plan> Planner::refit(const Request& request, const Request& earlier,
                                   const Plan& plan) {
  flow_.reset(request);
  std::optional<Plan> fitted = scheduler_.refit(earlier, plan);
  if (!fitted) return std::nullopt;
  return finish(std::move(*fitted));
}

Plan Planner::finish(Plan plan) {
  donate_buffers(flow_, plan);
  plan_arena(flow_, plan);
  return plan;
}

}  // namespace plait::planner

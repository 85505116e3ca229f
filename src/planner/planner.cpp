#include "planner/planner.h"

#include "planner/donation.h"

namespace plait::planner {

Plan Planner::plan(const Request& request) {
  flow_.reset(request);
  Plan plan = scheduler_.schedule();
  donate_buffers(flow_, plan);
  return plan;
}

}  // namespace plait::planner

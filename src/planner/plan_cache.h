#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "planner/planner.h"

namespace plait::planner {

/// Plans, found by their requests. Once it has many, it keeps a plan only when it is made a second
/// time, so that a loop whose shapes never repeat does not pay for copies and crowd out the others.
class PlanCache {
 public:
  struct Found {
    Plan& plan;  // Valid until the next call. The caller may bind its kernels.
    bool is_new;
  };
  Found find(const Request& request);

 private:
  Planner planner_;
  std::unordered_map<Request, Plan, Request::Hash> plans_;
  std::int64_t bytes_ = 0;
  Plan unkept_;
  /// Hashes of recent requests whose plans were not kept, in sets of four, the latest first.
  std::array<std::array<std::size_t, 4>, 256> passed_over_{};
};

}  // namespace plait::planner

#include "planner/plan_cache.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/arithmetic.h"

namespace plait::planner {
namespace {

/// Bounds the memory of a program that never repeats itself. A step of training a large model has
/// about a megabyte of plans.
constexpr std::int64_t kCapacity = 8 * kMiB;

/// Up to here every plan is kept.
constexpr std::int64_t kFewBytes = 1 * kMiB;

std::int64_t estimated_bytes(const Request& request, const Plan& plan) {
  std::size_t bytes = sizeof request + sizeof plan + std::span(request.values).size_bytes() +
                      std::span(request.layouts).size_bytes() +
                      std::span(request.calls).size_bytes();
  for (const Step& step : plan.steps) {
    bytes += sizeof step + std::span(step.placements).size_bytes();
    for (const Launch& launch : step.launches)
      bytes += sizeof launch + launch.slots.size() * (sizeof(Slot) + sizeof(kernel::Operand));
  }
  return static_cast<std::int64_t>(bytes);
}

}  // namespace

PlanCache::Found PlanCache::find(const Request& request) {
  if (const auto hit = plans_.find(request); hit != plans_.end()) return {hit->second, false};
  if (bytes_ > kFewBytes) {
    const std::size_t hash = Request::Hash()(request);
    auto& recent = passed_over_[hash % passed_over_.size()];
    if (std::ranges::count(recent, hash) == 0) {
      std::ranges::rotate(recent, recent.end() - 1);
      recent.front() = hash;
      return {unkept_ = planner_.plan(request), true};
    }
  }
  if (bytes_ > kCapacity) {
    plans_.clear();
    bytes_ = 0;
  }
  Plan& made = plans_.emplace(request, planner_.plan(request)).first->second;
  bytes_ += estimated_bytes(request, made);
  return {made, true};
}

}  // namespace plait::planner

#include "planner/plan_cache.h"

#include <optional>
#include <span>
#include <utility>

#include "base/arithmetic.h"

namespace plait::planner {
namespace {

/// Of each table. It bounds the memory of a program that never repeats itself. A step of training a
/// large model has a few megabytes of plans.
constexpr std::int64_t kCapacity = 16 * kMiB;

/// Past this, a plan is kept for its exact request only when that comes a second time, so that a
/// loop whose shapes never repeat does not crowd out the others.
constexpr std::int64_t kFewBytes = 2 * kMiB;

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

auto PlanCache::Table::find(std::size_t hash) const -> const std::shared_ptr<Entry>* {
  const auto found = entries_.find(hash);
  return found == entries_.end() ? nullptr : &found->second;
}

void PlanCache::Table::put(std::size_t hash, std::shared_ptr<Entry> entry) {
  if (bytes_ > kCapacity) *this = {};
  std::shared_ptr<Entry>& place = entries_[hash];
  bytes_ += entry->bytes - (place == nullptr ? 0 : place->bytes);
  place = std::move(entry);
}

PlanCache::Found PlanCache::find(const Request& request) {
  const std::size_t structure = request.structure_hash();
  const std::size_t hash = structure * 3 + request.layout_hash();
  if (const auto* hit = exact_.find(hash); hit != nullptr && (*hit)->request == request)
    return {(*hit)->plan, false};

  std::optional<Plan> plan;
  const auto* latest = latest_.find(structure);
  if (latest != nullptr && (*latest)->request.has_structure_of(request)) {
    if ((*latest)->request == request) return {(*latest)->plan, false};
    plan = planner_.refit(request, (*latest)->request, (*latest)->plan);
  }
  const bool is_new = !plan;
  if (is_new) plan = planner_.plan(request);
  const std::int64_t bytes = estimated_bytes(request, *plan);
  const auto entry = std::make_shared<Entry>(Entry{request, std::move(*plan), bytes});
  if (exact_.bytes() <= kFewBytes || passed_over_.add(hash)) exact_.put(hash, entry);
  latest_.put(structure, entry);
  return {entry->plan, is_new};
}

}  // namespace plait::planner

#include "planner/arena.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/arithmetic.h"

namespace plait::planner {
namespace {

/// A replay costs about as much as two launches, and must first find its recording.
constexpr std::int64_t kLeastLaunches = 4;

/// All of a replay's memory is taken at once, while its inputs still live. Kernels that need more
/// than this run for so long that launching them is no bottleneck.
constexpr std::int64_t kMaxBytes = 256 * kMiB;

std::int64_t recordable_launches(const Plan& plan) {
  std::int64_t count = 0;
  for (const Step& step : plan.steps) {
    for (const Launch& launch : step.launches) {
      if (kernel::is_extra(launch.kernel)) return 0;
      ++count;
    }
  }
  return count;
}

/// A backend takes as long to arrange its axes, and to choose its kernels, as to launch several.
bool is_intricate_product(const Launch& launch) {
  const auto* product = std::get_if<kernel::Contraction>(&launch.kernel);
  return product != nullptr &&
         (product->is_fused() || std::max({product->batch.rank(), product->m.rank(),
                                           product->n.rank(), product->k.rank()}) > 1);
}

bool pays_to_replay(const Plan& plan, std::int64_t launches) {
  const auto is_intricate = [](const Step& step) {
    return std::ranges::any_of(step.launches, is_intricate_product);
  };
  return launches >= kLeastLaunches ||
         (launches > 0 && std::ranges::any_of(plan.steps, is_intricate));
}

/// A request's own buffers are not donated, so that a failure leaves them whole.
std::vector<Arena::Home> find_owners(const Dataflow& flow, const Plan& plan) {
  std::vector<Arena::Home> homes(plan.buffers.size());
  for (const Step& step : plan.steps) {
    for (const Placement& output : step.placements) {
      const ValueId donor = plan.buffers[output.buffer].donor;
      const BufferId before = donor == kNone ? kNone : flow.buffer_of(flow.nodes()[donor]);
      homes[output.buffer].owner = before == kNone ? output.buffer : homes[before].owner;
    }
  }
  for (const Node& node : flow.nodes()) {
    const BufferId buffer = flow.buffer_of(node);
    if (buffer == kNone || !node.is_alive()) continue;
    homes[buffer].is_result = true;
    homes[homes[buffer].owner].is_apart = true;
  }
  return homes;
}

/// Each temporary takes the smallest place that is large enough and no longer in use.
void place_temporaries(const Plan& plan, Arena& arena) {
  const auto for_each_temporary = [&](const Step& step, const auto& visit) {
    for (const Launch& launch : step.launches) {
      for (const Slot& slot : launch.slots) {
        if (slot.buffer == kNone) continue;
        const BufferId owner = arena.homes[slot.buffer].owner;
        if (!arena.homes[owner].is_apart) visit(owner);
      }
    }
  };
  std::vector<const Step*> last_use(plan.buffers.size());
  for (const Step& step : plan.steps)
    for_each_temporary(step, [&](BufferId owner) { last_use[owner] = &step; });

  std::vector<std::int64_t> room(plan.buffers.size());  // Zero until it has a place.
  std::multimap<std::int64_t, std::int64_t> free;       // Offsets, by size.
  for (const Step& step : plan.steps) {
    for_each_temporary(step, [&](BufferId owner) {
      if (room[owner] > 0) return;
      room[owner] = round_up(plan.buffers[owner].bytes, Arena::kAlignment);
      if (const auto place = free.lower_bound(room[owner]); place != free.end()) {
        std::tie(room[owner], arena.homes[owner].offset) = *place;
        free.erase(place);
      } else {
        arena.homes[owner].offset = std::exchange(arena.bytes, arena.bytes + room[owner]);
      }
    });
    for_each_temporary(step, [&](BufferId owner) {
      if (last_use[owner] != &step) return;
      last_use[owner] = nullptr;
      free.emplace(room[owner], arena.homes[owner].offset);
    });
  }
}

}  // namespace

void plan_arena(const Dataflow& flow, Plan& plan) {
  const Request& request = flow.request();
  if (!request.limits.replays || request.destination) return;
  Arena arena{.launches = recordable_launches(plan)};
  if (!pays_to_replay(plan, arena.launches)) return;
  arena.homes = find_owners(flow, plan);
  place_temporaries(plan, arena);

  std::int64_t bytes = arena.bytes;
  for (std::size_t id = 0; id < plan.buffers.size(); ++id)
    bytes += arena.homes[id].is_apart ? plan.buffers[id].bytes : 0;
  if (bytes > kMaxBytes) return;
  for (ValueId id = 0; id < std::ssize(request.values); ++id) {
    const Kind kind = request.values[id].kind;
    if (kind == Kind::stored || kind == Kind::constant) arena.arguments.push_back(id);
  }
  plan.arena = std::move(arena);
}

}  // namespace plait::planner

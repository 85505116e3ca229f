#include "graph/replayer.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "kernel/summary.h"
#include "plait/error.h"
#include "runtime/observer.h"

namespace plait::graph {
namespace {

using planner::Arena;
using planner::Placement;
using planner::Plan;

std::uintptr_t number_of(kernel::Memory memory) { return reinterpret_cast<std::uintptr_t>(memory); }

}  // namespace

bool Replayer::try_run(Plan& plan, std::span<Node* const> nodes) {
  if (!plan.arena || runtime::are_kernels_wanted()) return false;
  Arena& arena = *plan.arena;
  Memory memory;
  try {
    if (!has_come_before(arena, nodes)) return false;
    memory = allocate(plan, arena);
  } catch (const OutOfMemoryError&) {
    return false;  // Step by step, it needs less.
  }
  const bool is_replayed = graph_.context().backend().run_or_replay(
      key_, [&] { launch_all(plan, arena, nodes, memory); });
  runtime::Counters& counters = runtime::counters();
  counters.kernels_launched += arena.launches;
  counters.bytes_written += arena.notes.bytes_written;
  if (is_replayed) ++counters.plans_replayed;
  commit(plan, arena, nodes, memory);
  return true;
}

/// Begins the key.
bool Replayer::has_come_before(Arena& arena, std::span<Node* const> nodes) {
  if (arena.notes.serial == 0) arena.notes.serial = ++serial_;
  key_.clear();
  key_.add(arena.notes.serial);
  for (const planner::ValueId id : arena.arguments) {
    const Node& node = *nodes[id];
    if (node.kind == Kind::constant) {
      key_.add(node.value[0], node.value[1]);
    } else {
      key_.add(number_of(node.storage->memory()), node.layout.offset);
    }
  }
  return seen_.add(kernel::Key::Hash()(key_));
}

/// Ends the key. The memory cache hands out its lowest addresses first, so that those of a loop's
/// turns repeat.
Replayer::Memory Replayer::allocate(const Plan& plan, const Arena& arena) {
  runtime::Context& context = graph_.context();
  Memory memory{context.allocate(arena.bytes + arena.notes.workspace_bytes)};
  key_.add(number_of(memory.arena.memory()), memory.arena.bytes());
  memory.apart.resize(plan.buffers.size());
  storages_.resize(plan.buffers.size());
  for (std::size_t id = 0; id < plan.buffers.size(); ++id) {
    if (!arena.homes[id].is_apart) continue;
    memory.apart[id] = std::make_unique<Storage>(context.allocate(plan.buffers[id].bytes));
    storages_[id] = memory.apart[id].get();
    key_.add(number_of(storages_[id]->memory()));
  }
  return memory;
}

/// Workspace that does not fit is allocated. The next arena is then larger, and has another key, so
/// such a run is never recorded.
void Replayer::launch_all(Plan& plan, Arena& arena, std::span<Node* const> nodes,
                          const Memory& memory) {
  runtime::Context& context = graph_.context();
  const auto in_arena = [&](std::int64_t offset) -> kernel::Memory {
    return static_cast<std::byte*>(memory.arena.memory()) + offset;
  };
  const auto start_of = [&](planner::BufferId id) -> kernel::Origin {
    const planner::BufferId owner = arena.homes[id].owner;
    const Arena::Home& home = arena.homes[owner];
    return {home.is_apart ? storages_[owner]->memory() : in_arena(home.offset)};
  };
  std::int64_t written = 0;
  for (planner::Step& step : plan.steps) {
    for (planner::Launch& launch : step.launches) {
      const kernel::AnyKernel& kernel = binder_.bind(launch, nodes, start_of);
      std::vector<runtime::Buffer> overflow;
      std::int64_t end = arena.bytes;
      context.backend().run_any(kernel, [&](std::int64_t bytes) {
        const std::int64_t start = std::exchange(end, end + round_up(bytes, Arena::kAlignment));
        arena.notes.workspace_bytes = std::max(arena.notes.workspace_bytes, end - arena.bytes);
        if (bytes > 0 && end <= memory.arena.bytes()) return in_arena(start);
        return overflow.emplace_back(context.allocate(bytes)).memory();
      });
      written += kernel::bytes_written(kernel);
    }
  }
  arena.notes.bytes_written = written;
}

/// Only what outlives the plan is stored. The nodes between die as their readers let go of them.
void Replayer::commit(const Plan& plan, const Arena& arena, std::span<Node* const> nodes,
                      Memory& memory) noexcept {
  const auto for_each_result = [&](const auto& visit) {
    for (const planner::Step& step : plan.steps) {
      for (const Placement& output : step.placements) {
        if (arena.homes[output.buffer].is_result) visit(*nodes[output.value], output);
      }
    }
  };
  for_each_result([](Node& node, const Placement&) { ++node.uses; });
  for_each_result([&](Node& node, const Placement& output) {
    const planner::BufferId owner = arena.homes[output.buffer].owner;
    if (!node.is_pending()) return;
    if (memory.apart[owner] != nullptr) {
      graph_.store(node, std::move(memory.apart[owner]), output.layout);
    } else {
      graph_.store(node, *storages_[owner], output.layout);
    }
  });
  for_each_result([&](Node& node, const Placement&) { graph_.drop_use(node); });
}

}  // namespace plait::graph

#include "backend/gpu/launch_cache.h"

#include <algorithm>

namespace plait::gpu {
namespace {

/// A few steps of a large model, in a few megabytes.
constexpr std::size_t kCapacity = 4096;

}  // namespace

void LaunchCache::run(const kernel::Key& key, kernel::Workspace workspace, Launcher launch,
                      FunctionRef<void(kernel::Workspace)> run) {
  // Workspaces that have been taken to compare their addresses serve the kernel either way.
  std::vector<std::pair<std::int64_t, kernel::Memory>> taken;
  if (const auto found = entries_.find(key); found != entries_.end()) {
    Entry& entry = found->second;
    for (const auto& [bytes, memory] : entry.workspaces)
      taken.emplace_back(bytes, workspace(bytes));
    if (taken == entry.workspaces) {
      for (const Kept& each : entry.launches) launch(*each.module, each.launch);
      return;
    }
  } else if (!seen_.add(kernel::Key::Hash()(key))) {
    run(workspace);
    return;
  }

  notes_ = {};
  is_noting_ = true;
  try {
    run([&](std::int64_t bytes) {
      const std::size_t i = notes_.workspaces.size();
      const bool is_taken = i < taken.size() && taken[i].first == bytes;
      return notes_.workspaces.emplace_back(bytes, is_taken ? taken[i].second : workspace(bytes))
          .second;
    });
  } catch (...) {
    discard_notes();
    throw;
  }
  if (!std::exchange(is_noting_, false)) return;
  if (entries_.size() >= kCapacity) entries_.clear();
  entries_.insert_or_assign(key, std::move(notes_));
}

void LaunchCache::note(const Module& module, const Launch& launch) {
  if (!is_noting_) return;
  Kept& kept = notes_.launches.emplace_back(Kept{&module,
                                                 launch,
                                                 {launch.arguments.begin(), launch.arguments.end()},
                                                 {launch.touches.begin(), launch.touches.end()}});
  kept.launch.arguments = kept.arguments;
  kept.launch.touches = kept.touches;
}

void LaunchCache::clear() {
  entries_.clear();
  discard_notes();
}

}  // namespace plait::gpu

#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "backend/gpu/module.h"
#include "base/recent_hashes.h"
#include "kernel/backend.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

/// The launches that a kernel came to, with their arguments. Scheduling a product takes the host
/// several times as long as launching it, and a loop brings the same one on the same memory again
/// even where its plan cannot be replayed.
class LaunchCache {
 public:
  using Launcher = FunctionRef<void(const Module&, const Launch&)>;

  /// Gives `launch` those that are kept for the key, or else calls `run`. That is to `note` each of
  /// its launches, or to `discard_notes`.
  void run(const kernel::Key& key, kernel::Workspace workspace, Launcher launch,
           FunctionRef<void(kernel::Workspace)> run);

  void note(const Module& module, const Launch& launch);
  /// For a kernel that does more than launch.
  void discard_notes() { is_noting_ = false; }

  /// Before any module is destroyed.
  void clear();

 private:
  struct Kept {
    const Module* module;
    Launch launch;
    std::vector<std::byte> arguments;
    std::vector<Touch> touches;
  };
  struct Entry {
    std::vector<std::pair<std::int64_t, kernel::Memory>> workspaces;
    std::vector<Kept> launches;
  };

  std::unordered_map<kernel::Key, Entry, kernel::Key::Hash> entries_;
  RecentHashes seen_;
  Entry notes_;
  bool is_noting_ = false;
};

}  // namespace plait::gpu

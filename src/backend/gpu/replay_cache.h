#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "base/function_ref.h"
#include "base/immortal.h"
#include "base/recent_hashes.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

/// Launches with all their arguments, as a CUDA or HIP graph or a Vulkan command buffer.
class Recording : Pinned {
 public:
  Recording() = default;
  virtual ~Recording() = default;

  /// Queues all of them or, if it throws, none.
  virtual void replay() = 0;
};

/// Making a recording takes several times as long as launching its kernels, so one is made only for
/// a key that has come before, and pushes out only one that has long been idle.
class ReplayCache {
 public:
  /// Null if the kernels are to be launched one by one. `record` gives null for those that cannot
  /// be recorded. `drain` runs before a recording is destroyed.
  Recording* find(const kernel::Key& key, FunctionRef<std::unique_ptr<Recording>()> record,
                  FunctionRef<void()> drain);

  void clear() { entries_.clear(); }

 private:
  struct Entry {
    std::unique_ptr<Recording> recording;
    std::int64_t used_at;
  };

  bool make_room(FunctionRef<void()> drain);

  std::unordered_map<kernel::Key, Entry, kernel::Key::Hash> entries_;
  RecentHashes seen_;
  std::int64_t clock_ = 0;  // Counts the calls of `find`.
};

}  // namespace plait::gpu

#include "backend/gpu/replay_cache.h"

#include <algorithm>

namespace plait::gpu {
namespace {

/// Each holds some of the device's memory and, under Vulkan, one of its 4,096 allocations.
constexpr std::int64_t kCapacity = 256;

/// So at most one run in sixteen is recorded, however many keys take turns.
constexpr std::int64_t kLongIdle = 16 * kCapacity;

}  // namespace

Recording* ReplayCache::find(const kernel::Key& key,
                             FunctionRef<std::unique_ptr<Recording>()> record,
                             FunctionRef<void()> drain) {
  ++clock_;
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    if (!seen_.add(kernel::Key::Hash()(key)) || !make_room(drain)) return nullptr;
    found = entries_.emplace(key, Entry{record()}).first;
  }
  found->second.used_at = clock_;
  return found->second.recording.get();
}

bool ReplayCache::make_room(FunctionRef<void()> drain) {
  if (std::ssize(entries_) < kCapacity) return true;
  const auto is_idle = [&](const auto& each) { return clock_ - each.second.used_at > kLongIdle; };
  if (std::ranges::none_of(entries_, is_idle)) return false;
  drain();
  std::erase_if(entries_, is_idle);
  return true;
}

}  // namespace plait::gpu

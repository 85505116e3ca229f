// Profiles, explanations and the search for anomalies watch a program as it runs. While none does,
// each of their hooks costs one load.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "base/immortal.h"
#include "plait/detail/watching.h"
#include "runtime/site.h"

namespace plait::runtime {

struct Site : Place {
  std::string forward_op;  // The scalar op whose derivative this is, if any.

  auto operator<=>(const Site&) const = default;
};

enum class Threads : bool { own, all };

/// While it lives, operations are noted with their sites, and all work goes through kernels that
/// are launched one by one. One for `Threads::own` must end on its thread.
class Watch : Pinned {
 public:
  explicit Watch(Threads threads);
  ~Watch();

  static bool any() { return count_.load(std::memory_order_relaxed) > 0; }

 private:
  static inline constinit std::atomic<int> count_ = 0;
  Threads threads_;
};

inline bool is_watched() { return Watch::any() && detail::is_watched(); }

/// This thread's.
detail::Detection& detection();
inline bool is_detecting() { return Watch::any() && detection().is_on; }

}  // namespace plait::runtime

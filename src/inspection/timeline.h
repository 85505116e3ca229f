// What a profile has seen.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "runtime/observer.h"

namespace plait::inspection {

struct Timeline {
  /// Each run of a kernel that a loop repeats is only this.
  struct Event {
    int activity;
    int thread;          // Numbered in the order of their first events.
    std::int64_t start;  // In nanoseconds since the timeline's.
    std::int64_t length;
  };

  void add(const runtime::Activity& activity);

  runtime::Clock::time_point start = runtime::Clock::now();
  std::vector<runtime::Activity> activities;  // The first of each kind.
  std::vector<Event> events;

 private:
  std::map<std::pair<std::string, std::vector<const runtime::Site*>>, int> kinds_;
  std::map<std::thread::id, int> threads_;
};

/// That of its costliest operation.
inline Place place_of(const runtime::Activity& activity) {
  return activity.sites.empty() ? Place() : static_cast<const Place&>(*activity.sites.front());
}

/// In Chrome's trace event format.
void save_trace(const std::filesystem::path& path, const Timeline& timeline);

}  // namespace plait::inspection

// Not part of the API: what a language binding needs for plait/profiling.h.
#pragma once

#include <memory>

#include "plait/label.h"

namespace plait::detail {

/// Whether a profile, an explanation or a search for anomalies covers this thread.
bool is_watched();

/// Gives the file, line and function that this thread is at, in a place that is never freed, or
/// null. It is called only if `is_watched`, and perhaps with a device's lock held.
using LineFinder = const Place* (*)();
void set_line_finder(LineFinder finder);

/// What this thread looks for.
struct Detection {
  bool is_on = false;
  bool counts_infinities = true;
  /// Called, with a device's lock held, for each anomaly that `check_anomalies` may come to throw.
  void (*on_found)() = nullptr;
};

/// Sets this thread's Detection while it lives.
class [[nodiscard]] AnomalyScope {
 public:
  explicit AnomalyScope(const Detection& detection);
  ~AnomalyScope();
  AnomalyScope(const AnomalyScope&) = delete;
  AnomalyScope& operator=(const AnomalyScope&) = delete;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

bool is_detecting_anomalies();

/// Throws AnomalyError if a tensor that someone holds has a NaN or an infinity that this thread has
/// made. No composite may be under way, since its parts may hold harmless ones.
void check_anomalies();

}  // namespace plait::detail

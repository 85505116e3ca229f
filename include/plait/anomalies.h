// Finding the operation that makes the first NaN or infinity.
#pragma once

#include <functional>
#include <source_location>
#include <string>
#include <utility>

#include "plait/error.h"
#include "plait/label.h"

namespace plait {

/// A NaN or an infinity that `detect_anomaly` has found.
class AnomalyError : public Error {
 public:
  AnomalyError(const std::string& message, Place where)
      : Error(message), place_(std::move(where)) {}

  /// Where it was made. For a gradient, that is the place of the forward operation.
  const Place& place() const { return place_; }

 private:
  Place place_;
};

struct AnomalyOptions {
  bool enabled = true;     ///< With false, exempts a part of an outer call's work.
  bool infinities = true;  ///< With false, only NaN counts.
};

/// Calls `work`, with each of this thread's operations run at once and looked at. Throws
/// AnomalyError, naming the operation that made it, once a NaN or an infinity is read, reaches
/// `backward` or an optimizer, or outlives `work`. Those that vanish on the way are harmless, and
/// infinities that were given, as a mask's are, may be passed on.
void detect_anomaly(const std::function<void()>& work, const AnomalyOptions& options = {},
                    std::source_location where = std::source_location::current());

}  // namespace plait

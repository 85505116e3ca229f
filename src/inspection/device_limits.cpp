#include "inspection/device_limits.h"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>

#include "base/arithmetic.h"
#include "inspection/wording.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/manipulation.h"
#include "plait/products.h"
#include "plait/reduction.h"
#include "plait/settings.h"
#include "runtime/observer.h"
#include "runtime/registry.h"

namespace plait::inspection {
namespace {

/// The first run of a kernel may compile it, and touches its memory for the first time.
constexpr int kRuns = 4;

/// More than the caches hold. An imitated GPU is too slow for that to matter.
constexpr std::int64_t kStreamedBytes = 256 * kMiB;
constexpr std::int64_t kImitatedBytes = 4 * kMiB;

/// Products double in size until one takes this long, and so spends next to none of it starting.
constexpr double kLongProductSeconds = 0.005;
constexpr std::int64_t kLeastSide = 128;
constexpr std::int64_t kMostSide = 8192;

/// No tensor of a measurement takes over this share of the device's memory.
constexpr int kShareOfMemory = 16;

std::int64_t most_bytes(Device device) {
  const kernel::Properties& properties = runtime::context_of(device).properties();
  return std::min(properties.memory / kShareOfMemory, properties.max_allocation);
}

/// Small whole numbers, in memory.
Tensor sample(Device device, DType dtype, const Shape& shape) {
  Tensor x = astype(reshape(arange(element_count(shape), {int32, device}) & 1, shape), dtype);
  eval(x);
  return x;
}

double least_seconds(FunctionRef<Tensor()> formula) {
  double seconds = 0;
  const runtime::Observer observer(runtime::Threads::own, runtime::Timing::yes,
                                   [&](const runtime::Activity& each) { seconds += each.seconds; });
  const runtime::Aside aside(&observer);
  double least = std::numeric_limits<double>::infinity();
  for (int run = 0; run < kRuns; ++run, seconds = 0) {
    eval(formula());
    least = std::min(least, seconds);
  }
  return least;
}

/// The CPU's limits depend on its threads.
Limit remembered(Device device, const std::string& what, FunctionRef<Limit()> measure) {
  static const Immortal<std::map<std::string, Limit>> known;
  static const Immortal<std::mutex> mutex;
  const std::string key = text("{} {} {}", device, num_threads(), what);
  const std::lock_guard guard(*mutex);
  if (const auto found = known->find(key); found != known->end()) return found->second;
  synchronize();  // Queued work would count as the measurement's.
  const runtime::Aside aside;
  const Autocast as_written(std::nullopt);
  try {
    return (*known)[key] = measure();
  } catch (const OutOfMemoryError&) {
    return {};
  }
}

}  // namespace

Limit memory_limit(Device device) {
  return remembered(device, "memory", [&] {
    constexpr std::int64_t kRow = 4096;
    const bool is_imitated = runtime::context_of(device).properties().is_software;
    const std::int64_t bytes =
        std::min(is_imitated ? kImitatedBytes : kStreamedBytes, most_bytes(device));
    const Tensor x = sample(device, float32, {bytes / itemsize(float32) / kRow, kRow});
    const auto moved = static_cast<double>(x.size() * itemsize(float32));
    const double reading = moved / least_seconds([&] { return sum(x, -1); });
    const double copying = 2 * moved / least_seconds([&] { return -x; });
    return Limit{std::max(reading, copying),
                 text("{} {}", reading > copying ? "summing" : "copying", with_prefix(moved, "B"))};
  });
}

Limit arithmetic_limit(Device device, DType dtype, bool allows_tf32) {
  return remembered(device, text("{} {}", dtype, allows_tf32), [&] {
    const AllowTf32 rounding(allows_tf32);
    Limit best;
    double seconds = 0;
    for (std::int64_t side = kLeastSide; seconds < kLongProductSeconds && side <= kMostSide &&
                                         side * side * itemsize(dtype) <= most_bytes(device);
         side *= 2) {
      const Tensor x = sample(device, dtype, {side, side});
      seconds = least_seconds([&] { return matmul(x, x.T()); });
      const double rate = 2 * static_cast<double>(side * side * side) / seconds;
      if (rate > best.rate) best = {rate, text("multiplying {}x{} matrices", side, side)};
    }
    return best;
  });
}

double shortest_kernel(Device device) {
  const Limit launches = remembered(device, "launches", [&] {
    const Tensor x = sample(device, float32, {1});
    return Limit{1 / least_seconds([&] { return -x; })};
  });
  return launches.rate > 0 ? 1 / launches.rate : 0;
}

}  // namespace plait::inspection

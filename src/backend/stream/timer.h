#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "backend/stream/driver.h"
#include "base/function_ref.h"

namespace plait::stream {

/// Times work between two events. An idle stream would pass the first at once, and so count the
/// host's time over the launches too. A callback holds it back until they are all in it. The
/// device's context must be current.
template <class Api>
class Timer : Pinned {
 public:
  /// `launches` must leave its work in the stream.
  double seconds_of(typename Api::Stream stream, FunctionRef<void()> launches) {
    is_queued_ = false;
    driver_.check(driver_.add_callback(stream, hold_back, &is_queued_, 0), kDoing);
    driver_.record(start_.get(), stream);
    launches();
    driver_.record(end_.get(), stream);
    is_queued_ = true;
    driver_.check(driver_.wait_for_event(end_.get()), kDoing);
    float milliseconds = 0;
    driver_.check(driver_.elapsed_time(&milliseconds, start_.get(), end_.get()), kDoing);
    return milliseconds / 1e3;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr std::string_view kDoing = "timing a kernel";

  /// The launches may fail, or wait for the stream themselves, as an allocation does.
  static constexpr std::chrono::milliseconds kLongestHold{5};

  static void hold_back(typename Api::Stream /*stream*/, typename Api::Result /*status*/,
                        void* is_queued) {
    const Clock::time_point end = Clock::now() + kLongestHold;
    while (!*static_cast<std::atomic<bool>*>(is_queued) && Clock::now() < end)
      std::this_thread::yield();
  }

  const Driver<Api>& driver_ = Driver<Api>::get();
  Owned<typename Api::Event, typename Api::Result> start_ = driver_.make_event(Api::kTimed);
  Owned<typename Api::Event, typename Api::Result> end_ = driver_.make_event(Api::kTimed);
  std::atomic<bool> is_queued_ = true;
};

}  // namespace plait::stream

#pragma once

#include <mutex>

#include "backend/stream/driver.h"
#include "base/function_ref.h"

namespace plait::stream {

/// Turns launches into a graph. They go to a stream of their own, so that other threads' copies on
/// the device's stream stay out of it. The device's context must be current.
template <class Api>
class Capture : Pinned {
 public:
  using Executable = Owned<typename Api::Executable, typename Api::Result>;

  /// Where the launches must go.
  typename Api::Stream stream() const { return stream_.get(); }

  /// A wait for the whole device would spoil a capture, and must hold this.
  std::mutex& mutex() { return mutex_; }

  Executable record(FunctionRef<void()> launches) {
    const std::lock_guard guard(mutex_);
    if (stream_ == nullptr) stream_ = driver_.make_stream();
    driver_.check(driver_.begin_capture(stream_.get(), Api::kRelaxedCapture), kDoing);
    try {
      launches();
    } catch (...) {
      end();
      throw;
    }
    const auto [result, graph] = end();
    driver_.check(result, kDoing);
    typename Api::Executable executable = nullptr;
    driver_.check(driver_.instantiate(&executable, graph.get(), 0), kDoing);
    return {executable, driver_.destroy_executable};
  }

 private:
  static constexpr std::string_view kDoing = "recording a graph";

  struct Ended {
    typename Api::Result result;
    Owned<typename Api::Graph, typename Api::Result> graph;
  };

  Ended end() {
    typename Api::Graph graph = nullptr;
    const typename Api::Result result = driver_.end_capture(stream_.get(), &graph);
    return {result, {graph, driver_.destroy_graph}};
  }

  const Driver<Api>& driver_ = Driver<Api>::get();
  std::mutex mutex_;
  Owned<typename Api::Stream, typename Api::Result> stream_{nullptr, nullptr};
};

}  // namespace plait::stream

#pragma once

#include "backend/stream/driver.h"

namespace plait::stream {

/// A device's primary context, which other code in the process shares, and plait's stream in it.
template <class Api>
class Queue : Pinned {
 public:
  explicit Queue(int device) : device_(device) {
    driver_.check(driver_.retain_context(&context_, device), "opening the device");
    const Scope scope(*this);
    stream_ = driver_.make_stream();
  }

  ~Queue() {
    stream_.reset();
    driver_.release_context(device_);
  }

  typename Api::Context context() const { return context_; }
  typename Api::Stream stream() const { return stream_.get(); }

  /// Makes the context current while it lives, and then restores the thread's own.
  class Scope : Pinned {
   public:
    explicit Scope(const Queue& queue) {
      driver_.check(driver_.enter(queue.context_, &outer_), "using the device");
    }
    ~Scope() { driver_.leave(outer_); }

   private:
    const Driver<Api>& driver_ = Driver<Api>::get();
    typename Api::Context outer_{};
  };

 private:
  const Driver<Api>& driver_ = Driver<Api>::get();
  int device_;
  typename Api::Context context_{};
  Owned<typename Api::Stream, typename Api::Result> stream_{nullptr, driver_.destroy_stream};
};

}  // namespace plait::stream

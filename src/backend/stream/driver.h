// CUDA's driver API and HIP mirror each other, so the code of this folder serves both. It is
// written over an `Api`, whose constructor loads and starts the vendor's library, and which has:
//
// - the types `Result`, `Context`, `Stream`, `Event`, `Module`, `Function`, `Pointer`, `Graph` and
//   `Executable`;
// - `kName` and `kHasBallots`; the results `kSuccess`, `kOutOfMemory` and `kNotReady`; the flags
//   `kNonBlocking`, `kTimed`, `kUntimed` and `kRelaxedCapture`; and the device attributes that
//   `StreamBackend` asks for;
// - the calls that have the same form in both, under the same names;
// - those that do not: `describe`, `retain_context`, `release_context`, `enter`, `leave` and
//   `pack`.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>

#include "backend/gpu/process.h"
#include "base/fail.h"
#include "base/immortal.h"
#include "base/interrupt.h"

namespace plait::stream {

/// Owns a handle of a vendor's library, and knows the function that ends it.
template <class Handle, class Result>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Result (*)(Handle)>;

template <class Api>
class Driver : public Api {
 public:
  using typename Api::Event;
  using typename Api::Pointer;
  using typename Api::Result;
  using typename Api::Stream;

  Driver() { Watch::start(); }

  /// Loads and starts the driver on first use. Throws DeviceError, as it does in a child of fork.
  static const Driver& get() {
    Watch::check(Api::kName);
    static const Immortal<Driver> driver;
    return *driver;
  }

  /// Whether this process is a child of one that had started the driver.
  static bool is_forked() { return Watch::is_forked(); }

  static Pointer pointer(const void* memory, std::int64_t offset = 0) {
    return std::bit_cast<Pointer>(reinterpret_cast<std::uintptr_t>(memory) + offset);
  }

  /// Throws DeviceError, or OutOfMemoryError, unless the result is a success.
  void check(Result result, std::string_view doing) const {
    if (result == Api::kSuccess) return;
    const char* reason = Api::describe(result);
    if (result == Api::kOutOfMemory)
      fail<OutOfMemoryError>("{}: {}: {}", Api::kName, doing, reason);
    fail<DeviceError>("{}: {}: {}", Api::kName, doing, reason);
  }

  template <class Attribute>
  int attribute(int device, Attribute which) const {
    int value = 0;
    check(Api::device_attribute(&value, which, device), "asking about the device");
    return value;
  }

  Owned<Stream, Result> make_stream() const {
    Stream stream = nullptr;
    check(Api::create_stream(&stream, Api::kNonBlocking), "making a stream");
    return {stream, Api::destroy_stream};
  }

  struct Call {
    typename Api::Function function;
    unsigned blocks;
    unsigned threads;
    unsigned shared_bytes;
    bool starts_early = false;  // Only where the `Api` has `launch_early`.
  };

  Result launch_on(Stream stream, const Call& call, std::span<const std::byte> arguments) const {
    std::size_t size = arguments.size();
    auto extra = Api::pack(const_cast<std::byte*>(arguments.data()), &size);
    if constexpr (requires { &Api::launch_early; }) {
      if (call.starts_early) {
        return Api::launch_early(call.function, call.blocks, call.threads, call.shared_bytes,
                                 stream, extra.data());
      }
    }
    return Api::launch(call.function, call.blocks, 1, 1, call.threads, 1, 1, call.shared_bytes,
                       stream, nullptr, extra.data());
  }

  Owned<Event, Result> make_event(unsigned flags = Api::kUntimed) const {
    Event event = nullptr;
    check(Api::create_event(&event, flags), "making an event");
    return {event, Api::destroy_event};
  }

  void record(Event event, Stream stream) const {
    check(Api::record_event(event, stream), "recording an event");
  }

  /// Waits for a stream or an event. Within an InterruptScope it polls, so that it can stop.
  void await(Stream stream) const {
    check(wait_or_poll(stream, Api::wait_for_stream, Api::query_stream), "waiting for the device");
  }
  void await(Event event) const {
    check(wait_or_poll(event, Api::wait_for_event, Api::query_event), "waiting for a copy");
  }

 private:
  using Watch = gpu::ForkWatch<Api>;

  template <class Handle>
  static Result wait_or_poll(Handle handle, Result (*wait)(Handle), Result (*query)(Handle)) {
    const Interrupt interrupt = Interrupt::current();
    if (!interrupt.is_possible()) return wait(handle);
    while (true) {
      if (const Result result = query(handle); result != Api::kNotReady) return result;
      interrupt.check();
    }
  }
};

}  // namespace plait::stream

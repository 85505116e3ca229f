#include "backend/cuda/driver.h"

#include <pthread.h>

#include <array>
#include <atomic>

#include "base/fail.h"
#include "base/interrupt.h"

namespace plait::cuda {
namespace {

std::atomic<bool> forked = false;

Driver start() {
  Driver driver{SharedLibrary("the NVIDIA driver", std::array<std::string, 1>{"libcuda.so.1"})};
  driver.check(driver.init(0), "starting the driver");
  ::pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return driver;
}

template <class Handle>
CUresult wait_or_poll(Handle handle, CUresult (*wait)(Handle), CUresult (*query)(Handle)) {
  const Interrupt interrupt = Interrupt::current();
  if (!interrupt.is_possible()) return wait(handle);
  while (true) {
    if (const CUresult result = query(handle); result != CUDA_ERROR_NOT_READY) return result;
    interrupt.check();
  }
}

}  // namespace

const Driver& Driver::get() {
  if (forked) {
    fail<DeviceError>(
        "cuda: a GPU cannot be used after fork; start the process afresh, or use the cpu device");
  }
  static const Immortal<Driver> driver(start());
  return *driver;
}

bool Driver::is_forked() { return forked; }

void Driver::check(CUresult result, std::string_view doing) const {
  if (result == CUDA_SUCCESS) return;
  const char* reason = nullptr;
  if (error_string(result, &reason) != CUDA_SUCCESS) reason = "an unknown error";
  if (result == CUDA_ERROR_OUT_OF_MEMORY) fail<OutOfMemoryError>("cuda: {}: {}", doing, reason);
  fail<DeviceError>("cuda: {}: {}", doing, reason);
}

int Driver::major_version() const {
  int number = 0;
  check(version(&number), "asking for the driver's version");
  return number / 1000;
}

void Driver::await(CUstream stream) const {
  check(wait_or_poll(stream, wait_for_stream, query_stream), "waiting for the device");
}

void Driver::await(CUevent event) const {
  check(wait_or_poll(event, wait_for_event, query_event), "waiting for a copy");
}

Queue::Queue(CUdevice device)
    : driver_(Driver::get()), device_(device), stream_(nullptr, driver_.destroy_stream) {
  driver_.check(driver_.retain_context(&context_, device), "opening the device");
  const Scope scope(*this);
  CUstream stream = nullptr;
  driver_.check(driver_.create_stream(&stream, CU_STREAM_NON_BLOCKING), "making a stream");
  stream_.reset(stream);
}

Queue::~Queue() {
  stream_.reset();
  driver_.release_context(device_);
}

Queue::Scope::Scope(const Queue& queue) : driver_(Driver::get()) {
  driver_.check(driver_.push_context(queue.context_), "using the device");
}

Queue::Scope::~Scope() {
  CUcontext own = nullptr;
  driver_.pop_context(&own);
}

}  // namespace plait::cuda

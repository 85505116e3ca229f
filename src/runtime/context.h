// A device in use: its backend, its memory, and the lock that guards both.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "base/dtypes.h"
#include "kernel/backend.h"
#include "plait/device.h"
#include "runtime/counters.h"
#include "runtime/memory_cache.h"
#include "runtime/mutex.h"

namespace plait::runtime {

class Context;

/// Owns a block of a device's memory, or holds the loan of one.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept
      : context_(std::exchange(other.context_, nullptr)),
        memory_(std::exchange(other.memory_, nullptr)),
        bytes_(std::exchange(other.bytes_, 0)),
        release_(std::move(other.release_)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  inline ~Buffer();

  kernel::Memory memory() const { return memory_; }
  std::int64_t bytes() const { return bytes_; }
  bool is_borrowed() const { return release_ != nullptr; }

 private:
  friend class Context;
  void swap(Buffer& other) noexcept;

  Context* context_ = nullptr;
  kernel::Memory memory_ = nullptr;
  std::int64_t bytes_ = 0;
  std::unique_ptr<std::function<void()>> release_;
};

class Context : Pinned {
 public:
  Context(Device device, std::unique_ptr<kernel::Backend> backend);

  Device device() const { return device_; }
  const kernel::Properties& properties() const { return properties_; }
  kernel::Backend& backend() { return *backend_; }

  bool has(DType dtype) const { return (dtypes_ >> static_cast<unsigned>(dtype) & 1U) != 0; }
  /// Throws DTypeError, blamed on the operation `name`, if the device lacks the dtype.
  void require(std::string_view name, DType dtype) const {
    if (!has(dtype)) refuse(name, dtype);
  }
  /// A 64-bit dtype that the device lacks gives way to its 32-bit kin. Any other stays.
  DType nearest(DType dtype) const { return has(dtype) ? dtype : half_as_wide(dtype); }

  /// The lock may be taken again by the thread that has it.
  void lock() {
    const std::thread::id self = std::this_thread::get_id();
    if (owner_.load(std::memory_order_relaxed) != self) {
      mutex_.lock();
      owner_.store(self, std::memory_order_relaxed);
    }
    ++depth_;
  }
  void unlock() {
    if (--depth_ > 0) return;
    owner_.store({}, std::memory_order_relaxed);
    if (repaid_.empty()) {
      mutex_.unlock();
    } else {
      unlock_and_release();
    }
  }

  /// Throws OutOfMemoryError.
  Buffer allocate(std::int64_t bytes);

  /// `release` is called once the buffer is gone and the device is done with it.
  Buffer borrow(kernel::Memory memory, std::int64_t bytes, std::function<void()> release);

  /// The lock must be held for these.
  MemoryCache& cache() { return cache_; }
  /// Any `key` is for `Backend::run_known`.
  void run(const kernel::AnyKernel& kernel, const kernel::Key* key = nullptr);
  /// See `Backend::run_beside`.
  void run_beside(const kernel::AnyKernel& program, FunctionRef<void()> edges);

  void upload(const Buffer& to, std::int64_t offset, std::span<const std::byte> from);
  void download(std::span<std::byte> to, kernel::Memory from, std::int64_t offset);

 private:
  friend class Buffer;
  [[noreturn]] void refuse(std::string_view name, DType dtype) const;
  void launch(const kernel::AnyKernel& kernel, FunctionRef<void(kernel::Workspace)> start);
  void take_back(Buffer& buffer) noexcept;
  void unlock_and_release() noexcept;

  Device device_;
  std::unique_ptr<kernel::Backend> backend_;
  const kernel::Properties& properties_;
  Counters& counters_ = counters();
  MemoryCache cache_;
  unsigned dtypes_ = 0;  // A bit for each, since every operation asks.

  Mutex mutex_;
  std::atomic<std::thread::id> owner_;
  int depth_ = 0;
  // Owners' callbacks wait here for the lock to be free, since they may take locks of their own.
  std::vector<std::function<void()>> repaid_;
  std::size_t loans_ = 0;
};

inline Buffer::~Buffer() {
  if (context_ != nullptr) context_->take_back(*this);
}

using Lock = std::lock_guard<Context>;

/// Collects each kernel that this thread runs while it lives.
class Trace : Pinned {
 public:
  Trace();
  ~Trace();

  static bool is_open();

  /// The memory that they refer to may be gone.
  const std::vector<kernel::AnyKernel>& kernels() const { return kernels_; }

 private:
  friend class Context;
  Trace* outer_;
  std::vector<kernel::AnyKernel> kernels_;
};

}  // namespace plait::runtime

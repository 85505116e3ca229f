#include "runtime/context.h"

#include "base/fail.h"
#include "base/interrupt.h"
#include "kernel/fault_points.h"
#include "kernel/summary.h"
#include "runtime/observer.h"

namespace plait::runtime {
namespace {

thread_local Trace* current_trace = nullptr;

}  // namespace

void Buffer::swap(Buffer& other) noexcept {
  std::swap(context_, other.context_);
  std::swap(memory_, other.memory_);
  std::swap(bytes_, other.bytes_);
  std::swap(release_, other.release_);
}

Context::Context(Device device, std::unique_ptr<kernel::Backend> backend)
    : device_(device),
      backend_(std::move(backend)),
      properties_(backend_->properties()),
      cache_(*backend_) {
  for (const DType dtype : properties_.dtypes) dtypes_ |= 1U << static_cast<unsigned>(dtype);
}

void Context::refuse(std::string_view name, DType dtype) const {
  fail<DTypeError>("{}: {} has no {}", name, device_, dtype);
}

void Context::unlock_and_release() noexcept {
  const detail::InterruptScope uninterrupted(nullptr);
  while (!repaid_.empty()) {
    std::function<void()> release = std::move(repaid_.back());
    repaid_.pop_back();
    --loans_;
    mutex_.unlock();
    try {
      backend_->synchronize();
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a lost device reads nothing.
    }
    if (release) release();
    release = nullptr;  // What it captured may take locks too, as it is destroyed.
    mutex_.lock();
  }
  mutex_.unlock();
}

Buffer Context::allocate(std::int64_t bytes) {
  Buffer buffer;
  if (bytes == 0) return buffer;
  if (bytes > properties_.max_allocation) {
    fail<OutOfMemoryError>("allocate: no room for {} bytes on {}, whose limit for one tensor is {}",
                           bytes, device_, properties_.max_allocation);
  }
  const Lock guard(*this);
  reach(kernel::FaultPoint::allocation);
  buffer.memory_ = cache_.take(bytes);
  if (buffer.memory_ == nullptr) {
    fail<OutOfMemoryError>("allocate: no room for {} bytes on {}, which has {} in all", bytes,
                           device_, properties_.memory);
  }
  buffer.context_ = this;
  buffer.bytes_ = bytes;
  counters_.count_allocation(bytes);
  return buffer;
}

Buffer Context::borrow(kernel::Memory memory, std::int64_t bytes, std::function<void()> release) {
  Buffer buffer;
  buffer.release_ = std::make_unique<std::function<void()>>(std::move(release));
  const Lock guard(*this);
  // With room for every loan, taking one back cannot fail.
  if (loans_ == repaid_.capacity()) repaid_.reserve(2 * loans_ + 1);
  ++loans_;
  buffer.context_ = this;
  buffer.memory_ = memory;
  buffer.bytes_ = bytes;
  return buffer;
}

void Context::take_back(Buffer& buffer) noexcept {
  const Lock guard(*this);
  if (buffer.is_borrowed()) {
    repaid_.push_back(std::move(*buffer.release_));
  } else {
    counters_.bytes_in_use -= buffer.bytes_;
    cache_.give(buffer.memory_, buffer.bytes_);
  }
}

void Context::run(const kernel::AnyKernel& kernel, const kernel::Key* key) {
  launch(kernel, [&](kernel::Workspace workspace) {
    key != nullptr ? backend_->run_known(*key, kernel, workspace)
                   : backend_->run_any(kernel, workspace);
  });
}

void Context::run_beside(const kernel::AnyKernel& program, FunctionRef<void()> edges) {
  launch(program, [&](kernel::Workspace workspace) {
    backend_->run_beside(std::get<kernel::Program>(program), workspace, edges);
  });
}

void Context::launch(const kernel::AnyKernel& kernel, FunctionRef<void(kernel::Workspace)> start) {
  if (current_trace != nullptr) current_trace->kernels_.push_back(kernel);
  reach(kernel::FaultPoint::launch);
  std::vector<Buffer> workspaces;
  start([&](std::int64_t bytes) { return workspaces.emplace_back(allocate(bytes)).memory(); });
  ++counters_.kernels_launched;
  counters_.bytes_written += kernel::bytes_written(kernel);
}

void Context::upload(const Buffer& to, std::int64_t offset, std::span<const std::byte> from) {
  if (from.empty()) return;
  reach(kernel::FaultPoint::transfer);
  const auto copy = [&] { backend_->upload(to.memory(), offset, from); };
  is_observed() ? copy_observed(*this, Direction::upload, std::ssize(from), copy) : copy();
  if (!properties_.is_host) ++counters_.host_transfers;
}

void Context::download(std::span<std::byte> to, kernel::Memory from, std::int64_t offset) {
  if (to.empty()) return;
  reach(kernel::FaultPoint::transfer);
  const auto copy = [&] { backend_->download(to, from, offset); };
  is_observed() ? copy_observed(*this, Direction::download, std::ssize(to), copy) : copy();
  if (!properties_.is_host) ++counters_.host_transfers;
}

Trace::Trace() : outer_(std::exchange(current_trace, this)) {}
Trace::~Trace() { current_trace = outer_; }

bool Trace::is_open() { return current_trace != nullptr; }

}  // namespace plait::runtime

#include "backend/webgpu/queue.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "base/arithmetic.h"

namespace plait::webgpu {
namespace {

/// Of each batch, for arguments that are not pushed, at WebGPU's default alignment.
constexpr std::int64_t kUniformRoom = 4 * kMaxArgumentBytes;
constexpr std::int64_t kUniformAlignment = 256;

/// wgpu's own wait cannot be interrupted, and holds up other threads' submits. So a wait polls,
/// with naps of an eighth of the time so far, within these bounds.
constexpr std::chrono::nanoseconds kShortestNap = std::chrono::microseconds(20);
constexpr std::chrono::nanoseconds kLongestNap = std::chrono::milliseconds(1);

constexpr std::string_view kRecording = "recording commands";

}  // namespace

Queue::Queue(const LogicalDevice& device)
    : BatchQueue({.max_blocks = device.capabilities.max_blocks,
                  .is_discrete = device.capabilities.is_discrete,
                  .is_software = device.capabilities.limits.is_software}),
      device_(device),
      uniform_buffer_(device.make_buffer(kUniformRoom + kMaxArgumentBytes,
                                         WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst)) {}

kernel::Memory Queue::allocate(std::int64_t bytes) {
  Buffer buffer{device_.make_buffer(bytes, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc |
                                               WGPUBufferUsage_CopyDst),
                bytes};
  const Guard guard = lock();
  if (free_numbers_.empty()) {
    buffers_.emplace_back();
    free_numbers_.reserve(buffers_.capacity());  // So that `free` cannot fail.
    free_numbers_.push_back(buffers_.size());
  }
  const std::uint32_t number = free_numbers_.back();
  free_numbers_.pop_back();
  buffers_[number - 1] = std::move(buffer);
  return address_of(number);
}

void Queue::free(kernel::Memory memory) noexcept {
  const Guard guard = lock();
  buffers_[buffer_of(memory) - 1].handle.reset();
  free_numbers_.push_back(buffer_of(memory));
}

bool Queue::is_alive(std::uint32_t number) const {
  return number > 0 && number <= buffers_.size() && buffers_[number - 1].handle != nullptr;
}

bool Queue::has(std::uint32_t buffer) {
  const Guard guard = lock();
  return is_alive(buffer);
}

Queue::Buffer& Queue::find(std::uint32_t number) {
  if (!is_alive(number))
    fail<DeviceError>("webgpu: a tensor borrows memory that is not plait's own");
  return buffers_[number - 1];
}

WGPUCommandEncoder Queue::encoder() {
  if (encoder_ == nullptr) {
    encoder_ = device_.make(api_.create_encoder, api_.release_encoder, {}, kRecording);
  }
  return encoder_.get();
}

WGPUComputePassEncoder Queue::pass() {
  if (pass_ == nullptr) pass_.reset(api_.begin_pass(encoder(), nullptr));
  return pass_.get();
}

void Queue::end_pass() {
  if (pass_ != nullptr) api_.end_pass(pass_.get());
  pass_.reset();
}

void Queue::bind(const Pipeline& pipeline, std::span<const Binding> bindings,
                 std::span<const std::byte> uniforms) {
  std::vector<WGPUBindGroupEntry> entries;
  const auto add = [&](WGPUBuffer buffer, std::uint64_t offset, std::uint64_t bytes) {
    entries.push_back({nullptr, static_cast<std::uint32_t>(entries.size()), buffer, offset, bytes});
  };
  for (const Binding& binding : bindings) {
    Buffer& buffer = find(binding.buffer);
    buffer.batch = submitted() + 1;
    add(buffer.handle.get(), binding.offset, binding.bytes > 0 ? binding.bytes : buffer.bytes);
  }
  if (!uniforms.empty()) {
    const std::int64_t offset = std::ssize(uniforms_);
    add(uniform_buffer_.get(), offset, round_up(std::ssize(uniforms), 16));
    uniforms_.resize(offset + round_up(std::ssize(uniforms), kUniformAlignment));
    std::ranges::copy(uniforms, uniforms_.begin() + offset);
  }
  const auto group = device_.make(api_.create_group, api_.release_group,
                                  {.layout = pipeline.group_layout.get(),
                                   .entryCount = entries.size(),
                                   .entries = entries.data()},
                                  kRecording);
  api_.set_pipeline(pass(), pipeline.handle.get());
  api_.set_group(pass(), 0, group.get(), 0, nullptr);
}

bool Queue::is_out_of_room() const { return std::ssize(uniforms_) > kUniformRoom; }

void Queue::dispatch(const Pipeline& pipeline, std::span<const Binding> bindings,
                     const gpu::Launch& launch) {
  const bool pushes = are_pushed(launch.arguments.size(), device_.capabilities);
  std::vector<std::byte> arguments(passed_bytes(launch.arguments.size()));
  std::ranges::copy(launch.arguments, arguments.begin() + sizeof(Preamble));

  const Guard guard = lock_for_command();
  dispatch_in_slices(launch, [&](std::int64_t first, std::int64_t blocks) {
    const Preamble preamble{static_cast<std::uint32_t>(first)};
    std::memcpy(arguments.data(), &preamble, sizeof preamble);
    bind(pipeline, bindings, std::span(arguments).first(pushes ? 0 : arguments.size()));
    if (pushes) api_.push_constants(pass(), 0, arguments.size(), arguments.data());
    api_.dispatch(pass(), blocks, 1, 1);
  });
}

void Queue::dispatch_alone(const Pipeline& pipeline, std::span<const Binding> bindings,
                           std::array<std::uint32_t, 3> blocks) {
  const Guard guard = lock_for_command();
  submit();
  bind(pipeline, bindings, {});
  api_.dispatch(pass(), blocks[0], blocks[1], blocks[2]);
  submit_apart([&] { submit_open(); });
}

/// A write runs before the commands of its batch.
std::uint64_t Queue::write(const void* to, std::span<const std::byte> from) {
  const Guard guard = lock_for_command();
  if (find(buffer_of(to)).batch > submitted()) submit();
  encoder();  // It opens the batch.
  api_.write_buffer(device_.queue.get(), find(buffer_of(to)).handle.get(), offset_of(to),
                    from.data(), from.size());
  device_.check("copying to the device");
  const std::uint64_t batch = submitted() + 1;
  count_copy(std::ssize(from));
  return batch;
}

std::uint64_t Queue::copy(WGPUBuffer to, const void* from, std::int64_t bytes) {
  const Guard guard = lock_for_command();
  WGPUBuffer source = find(buffer_of(from)).handle.get();
  end_pass();
  api_.copy_buffer(encoder(), source, offset_of(from), to, 0, bytes);
  submit();
  return submitted();
}

void Queue::submit_open() {
  if (!uniforms_.empty()) {
    api_.write_buffer(device_.queue.get(), uniform_buffer_.get(), 0, uniforms_.data(),
                      uniforms_.size());
    uniforms_.clear();
  }
  end_pass();
  const Owned<WGPUCommandBuffer> commands(api_.finish(encoder(), nullptr), api_.release_commands);
  encoder_.reset();
  // wgpu-native ends the process if it is given commands that are not valid.
  device_.check(kRecording);
  WGPUCommandBuffer handle = commands.get();
  api_.submit(device_.queue.get(), 1, &handle);
  const auto on_done = [](WGPUQueueWorkDoneStatus, void* count, void*) {
    ++*static_cast<std::atomic<std::uint64_t>*>(count);
  };
  api_.on_work_done(device_.queue.get(),
                    {nullptr, WGPUCallbackMode_AllowSpontaneous, on_done, &done_});
}

void Queue::poll() const {
  device_.check("waiting for the device");
  api_.poll(device_.handle.get(), /*wait=*/0, nullptr);
}

bool Queue::is_done(std::uint64_t batch) {
  if (done_ < batch) poll();
  return done_ >= batch;
}

void Queue::sleep(std::uint64_t /*batch*/, std::chrono::nanoseconds waited) {
  std::this_thread::sleep_for(std::clamp(waited / 8, kShortestNap, kLongestNap));
}

}  // namespace plait::webgpu

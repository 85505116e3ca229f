// A device's buffers, and the commands that use them, gathered in batches.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "backend/gpu/batch_queue.h"
#include "backend/webgpu/pipeline.h"

namespace plait::webgpu {

class Queue final : public gpu::BatchQueue {
 public:
  explicit Queue(const LogicalDevice& device);

  /// Throws OutOfMemoryError.
  kernel::Memory allocate(std::int64_t bytes);
  /// wgpu keeps the buffer while commands use it.
  void free(kernel::Memory memory) noexcept;
  bool has(std::uint32_t buffer);

  void dispatch(const Pipeline& pipeline, std::span<const Binding> bindings,
                const gpu::Launch& launch);
  /// For a user's shader. If wgpu refuses it, that is thrown and no other work is lost.
  void dispatch_alone(const Pipeline& pipeline, std::span<const Binding> bindings,
                      std::array<std::uint32_t, 3> blocks);

  /// These take whole words, and return their batch. Only that of a copy has been submitted.
  std::uint64_t write(const void* to, std::span<const std::byte> from);
  std::uint64_t copy(WGPUBuffer to, const void* from, std::int64_t bytes);

  /// Lets wgpu call back for what the device has finished.
  void poll() const;
  bool is_done(std::uint64_t batch) override;

 private:
  struct Buffer {
    Owned<WGPUBuffer> handle{nullptr, nullptr};
    std::int64_t bytes = 0;
    std::uint64_t batch = 0;  // The last whose commands use it.
  };

  bool is_open() const override { return encoder_ != nullptr; }
  bool is_out_of_room() const override;
  void submit_open() override;
  void sleep(std::uint64_t batch, std::chrono::nanoseconds waited) override;

  bool is_alive(std::uint32_t number) const;
  Buffer& find(std::uint32_t number);
  WGPUCommandEncoder encoder();
  WGPUComputePassEncoder pass();
  void end_pass();
  void bind(const Pipeline& pipeline, std::span<const Binding> bindings,
            std::span<const std::byte> uniforms);

  const LogicalDevice& device_;
  const Api& api_ = device_.api;
  std::vector<Buffer> buffers_;
  std::vector<std::uint32_t> free_numbers_;
  Owned<WGPUBuffer> uniform_buffer_;

  // The open batch.
  Owned<WGPUCommandEncoder> encoder_{nullptr, api_.release_encoder};
  Owned<WGPUComputePassEncoder> pass_{nullptr, api_.release_pass};
  std::vector<std::byte> uniforms_;

  std::atomic<std::uint64_t> done_ = 0;
};

}  // namespace plait::webgpu

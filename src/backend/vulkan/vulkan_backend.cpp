#include "backend/vulkan/vulkan_backend.h"

#include <map>

#include "backend/gpu/process.h"
#include "backend/vulkan/dialect.h"
#include "backend/vulkan/fourier.h"
#include "backend/vulkan/fragment_probe.h"
#include "backend/vulkan/native.h"
#include "backend/vulkan/recording.h"
#include "backend/vulkan/transfers.h"
#include "kernel/selective_fourier.h"
#include "kernel/stopwatch.h"

namespace plait::vulkan {
namespace {

using kernel::Memory;

/// Each takes registers while its loads are in flight.
constexpr int kMaxOperands = 32;

kernel::Properties properties_of(const Capabilities& capabilities) {
  return {.name = capabilities.name,
          .memory = capabilities.memory,
          .dtypes = gpu::dtypes_with(capabilities.has_int64(), capabilities.has_float64),
          .caveat = gpu::caveat_for(capabilities.limits.is_software,
                                    capabilities.has_int64() && capabilities.has_float64),
          .is_software = capabilities.limits.is_software,
          .is_integrated = capabilities.type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
          .guards_loads = true,
          .replays = true,
          .max_operands = kMaxOperands,
          .max_allocation = capabilities.max_allocation};
}

struct Started {
  Started(const Capabilities& capabilities, kernel::Backend& backend)
      : device(capabilities), transformer(backend, capabilities, pipelines, queue) {}

  LogicalDevice device;
  Pipelines pipelines{device};
  Heap heap{device};
  Queue queue{device, pipelines, heap};
  Transfers transfers{device, heap, queue};
  Transformer transformer;
};

class VulkanBackend final : public gpu::GpuBackend,
                            public Native,
                            public kernel::SelectiveFourier,
                            public kernel::Stopwatch {
 public:
  explicit VulkanBackend(const Capabilities& capabilities)
      : GpuBackend(with_probe(capabilities.limits, this)),
        capabilities_(capabilities),
        properties_(properties_of(capabilities)) {}

  const kernel::Properties& properties() const override { return properties_; }

  Memory allocate(std::int64_t bytes) override { return started().heap.allocate(bytes); }

  void free(Memory memory, std::int64_t /*bytes*/) noexcept override {
    if (Api::is_forked()) return;
    started_->queue.separate();
    started_->heap.free(memory, [&] { gpu::drain(*this); });
  }

  void upload(Memory to, std::int64_t offset, std::span<const std::byte> from) override {
    started().transfers.copy_in(static_cast<std::byte*>(to) + offset, from);
  }

  void download(std::span<std::byte> to, Memory from, std::int64_t offset) override {
    started().transfers.copy_out(to, static_cast<const std::byte*>(from) + offset);
  }

  void synchronize() override {
    if (started_ && !Api::is_forked()) started_->queue.wait(started_->queue.flush());
  }

  std::optional<std::string> lacks(kernel::Extra extra) override {
    if (extra == kernel::Extra::fourier && has_vkfft()) return std::nullopt;
    return GpuBackend::lacks(extra);
  }

  bool takes(const kernel::Fourier& fourier) override {
    return started().transformer.takes(fourier);
  }

  void transform(const kernel::Fourier& fourier, kernel::Workspace workspace) override {
    started().transformer.run(fourier, workspace);
  }

  std::optional<double> time(FunctionRef<void()> launches) override {
    if (capabilities_.clock.bits > 0) return started().queue.seconds_of(launches);
    launches();
    return std::nullopt;
  }

  Handles handles() override {
    const LogicalDevice& device = started().device;
    return {device.api.instance, capabilities_.physical, device.handle, device.queue,
            capabilities_.queue_family};
  }

  BufferPlace place_of(const void* address) override {
    const Place place = started().heap.find(address);
    if (place.buffer == nullptr) return {};
    return {place.buffer->handle.get(), static_cast<std::uint64_t>(place.offset)};
  }

  void lend_queue(FunctionRef<void()> submit) override { started().queue.lend(submit); }

 protected:
  const gpu::Dialect& dialect() override {
    return probed_dialect([&] { return make_dialect(capabilities_); });
  }

  std::string compiler_identity() override { return started().pipelines.identity(); }

  gpu::Compiled compile(const std::string& source) override {
    return started().pipelines.compile(source, Author::emitter);
  }

  std::unique_ptr<gpu::Module> load(const std::string& binary) override {
    return started().pipelines.load(binary, Author::emitter);
  }

  void launch(const gpu::Module& module, const gpu::Launch& launch) override {
    const auto& pipeline = static_cast<const Pipeline&>(module);
    if (is_recording()) {
      recorder_.add(pipeline, launch);
    } else {
      started().queue.dispatch(pipeline, launch);
    }
  }

  std::unique_ptr<gpu::Recording> record(FunctionRef<void()> launches) override {
    recorder_ = {};
    launches();
    return recorder_.finish(started().device, started().pipelines, started().queue);
  }

 private:
  static gpu::Limits with_probe(gpu::Limits limits, VulkanBackend* self) {
    limits.units.find_fragments = [self](DType dtype) { return self->find_fragments(dtype); };
    return limits;
  }

  const gpu::Fragments* find_fragments(DType dtype) {
    if (!fragments_.contains(dtype)) {
      const gpu::Limits& limits = capabilities_.limits;
      const FragmentProbe kernel(dtype, limits.units.float16.m, limits.warp);
      fragments_[dtype] = kernel.read(
          probe(dialect(), kernel.words(), [&](auto&... parts) { kernel.write(parts...); }));
    }
    const std::optional<gpu::Fragments>& found = fragments_[dtype];
    return found ? &*found : nullptr;
  }

  Started& started() {
    Api::get();
    return started_.get([&] {
      auto parts = std::make_unique<Started>(capabilities_, *this);
      gpu::drain_at_exit(*this);
      return parts;
    });
  }

  const Capabilities& capabilities_;
  kernel::Properties properties_;
  gpu::OnFirstUse<Started> started_;
  Recorder recorder_;
  std::map<DType, std::optional<gpu::Fragments>> fragments_;
};

}  // namespace

int count_devices() { return static_cast<int>(usable_devices().size()); }

std::unique_ptr<kernel::Backend> make_backend(int index) {
  return std::make_unique<VulkanBackend>(usable_devices()[index]);
}

}  // namespace plait::vulkan

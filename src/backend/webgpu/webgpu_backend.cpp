#include "backend/webgpu/webgpu_backend.h"

#include <map>

#include "backend/gpu/process.h"
#include "backend/webgpu/dialect.h"
#include "backend/webgpu/native.h"
#include "backend/webgpu/transfers.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::webgpu {
namespace {

using kernel::Memory;

/// WebGPU does not tell how much memory a device has. This sizes the cache and einsum's slices, and
/// is no limit on what is in use.
constexpr std::int64_t kDiscreteMemory = 8192 * kMiB;
constexpr std::int64_t kOtherMemory = 4096 * kMiB;

/// Users' shaders that are kept compiled.
constexpr std::size_t kMaxShaders = 256;

kernel::Properties properties_of(const Capabilities& capabilities) {
  return {.name = capabilities.name,
          .memory = capabilities.is_discrete ? kDiscreteMemory : kOtherMemory,
          .dtypes = gpu::dtypes_with(capabilities.has_int64(), capabilities.has_float64),
          .caveat = gpu::caveat_for(capabilities.limits.is_software,
                                    capabilities.has_int64() && capabilities.has_float64),
          .is_software = capabilities.limits.is_software,
          .is_integrated = !capabilities.is_discrete,
          .guards_loads = true,
          // One buffer is left for the parts of a split reduction.
          .max_operands = capabilities.max_buffers - 1,
          .max_allocation = capabilities.max_buffer_bytes};
}

/// The pipeline's layout follows from the first launch. All later ones have the same key.
struct Kernel final : gpu::Module {
  explicit Kernel(std::string source) : wgsl(std::move(source)) {}

  mutable std::string wgsl;
  mutable std::optional<Pipeline> pipeline;
};

struct Started {
  explicit Started(const Capabilities& capabilities) : device(capabilities) {}

  LogicalDevice device;
  Queue queue{device};
  Transfers transfers{device, queue};
};

class WebGpuBackend final : public gpu::GpuBackend, public Native {
 public:
  explicit WebGpuBackend(const Capabilities& capabilities)
      : GpuBackend(capabilities.limits),
        capabilities_(capabilities),
        properties_(properties_of(capabilities)) {}

  const kernel::Properties& properties() const override { return properties_; }

  Memory allocate(std::int64_t bytes) override {
    Queue& queue = started().queue;
    for (const bool is_last_try : {false, true}) {
      try {
        return queue.allocate(bytes);
      } catch (const OutOfMemoryError&) {
        // Queued work keeps freed buffers alive.
        if (!is_last_try) gpu::drain(*this);
      }
    }
    return nullptr;
  }

  void free(Memory memory, std::int64_t /*bytes*/) noexcept override {
    if (!Api::is_forked()) started_->queue.free(memory);
  }

  void upload(Memory to, std::int64_t offset, std::span<const std::byte> from) override {
    started().transfers.upload(static_cast<std::byte*>(to) + offset, from);
  }

  void download(std::span<std::byte> to, Memory from, std::int64_t offset) override {
    started().transfers.download(to, static_cast<std::byte*>(from) + offset);
  }

  void synchronize() override {
    if (started_ && !Api::is_forked()) started_->queue.wait(started_->queue.flush());
  }

  /// A kernel is compiled only at its first launch, which shows how its buffers are bound.
  void prepare(FunctionRef<void()> /*kernels*/) override {}

  bool owns(const void* address) override { return started().queue.has(buffer_of(address)); }

  void run_shader(std::string_view wgsl, std::span<const Region> regions,
                  std::array<std::int64_t, 3> workgroups) override {
    std::array<std::uint32_t, 3> blocks{};
    for (std::size_t axis = 0; axis < blocks.size(); ++axis) {
      if (workgroups[axis] < 0 || workgroups[axis] > capabilities_.max_blocks) {
        fail<ValueError>("webgpu::run: an axis has from 0 to {} workgroups, not {}",
                         capabilities_.max_blocks, workgroups[axis]);
      }
      blocks[axis] = workgroups[axis];
    }
    std::string key;
    std::vector<Binding> bindings;
    for (const auto [address, bytes, is_written] : regions) {
      bindings.push_back({buffer_of(address), is_written, offset_of(address), round_up(bytes, 4)});
      key += is_written ? 'w' : 'r';
    }
    key.append(1, '\n').append(wgsl);
    Started& own = started();
    own.queue.flush();
    if (shaders_.size() == kMaxShaders && !shaders_.contains(key)) shaders_.clear();
    try {
      const auto kept = shaders_.try_emplace(key, own.device, wgsl, bindings, 0).first;
      own.queue.dispatch_alone(kept->second, bindings, blocks);
    } catch (const DeviceError& error) {
      if (own.device.is_lost) throw;
      throw ValueError(error.what());
    }
  }

 protected:
  const gpu::Dialect& dialect() override {
    return probed_dialect([&] { return make_dialect(capabilities_); });
  }

  void add_aliasing(kernel::Key& key, std::span<const gpu::Touch> addresses) override {
    const std::vector<Binding> bindings = bindings_of(addresses);
    for (const auto [memory, writes] : addresses) key.add(binding_of(memory, bindings), writes);
  }

  // wgpu-native hands out no binary to keep. The drivers under it have caches of their own.
  std::string compiler_identity() override { return "wgpu"; }
  gpu::Compiled compile(const std::string& source) override { return {"", load(source)}; }
  std::unique_ptr<gpu::Module> load(const std::string& source) override {
    return std::make_unique<Kernel>(source);
  }

  void launch(const gpu::Module& module, const gpu::Launch& launch) override {
    const auto& kernel = static_cast<const Kernel&>(module);
    const std::vector<Binding> bindings = bindings_of(launch.touches);
    if (!kernel.pipeline) {
      kernel.pipeline.emplace(started().device, kernel.wgsl, bindings, launch.arguments.size());
      std::string().swap(kernel.wgsl);
    }
    started().queue.dispatch(*kernel.pipeline, bindings, launch);
  }

 private:
  Started& started() {
    Api::get();
    return started_.get([&] {
      auto parts = std::make_unique<Started>(capabilities_);
      gpu::drain_at_exit(*this);
      return parts;
    });
  }

  const Capabilities& capabilities_;
  kernel::Properties properties_;
  gpu::OnFirstUse<Started> started_;
  std::map<std::string, Pipeline> shaders_;
};

}  // namespace

int count_devices() { return static_cast<int>(usable_adapters().size()); }

std::unique_ptr<kernel::Backend> make_backend(int index) {
  return std::make_unique<WebGpuBackend>(usable_adapters()[index]);
}

}  // namespace plait::webgpu

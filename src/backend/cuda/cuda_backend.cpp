#include "backend/cuda/cuda_backend.h"

#include <array>
#include <atomic>
#include <bit>
#include <limits>
#include <mutex>

#include "backend/cuda/blas.h"
#include "backend/cuda/dialect.h"
#include "backend/cuda/driver.h"
#include "backend/cuda/fourier.h"
#include "backend/cuda/launcher.h"
#include "backend/cuda/nvrtc.h"
#include "backend/cuda/solver.h"
#include "backend/cuda/staging.h"
#include "backend/gpu/gpu_backend.h"
#include "base/fail.h"

namespace plait::cuda {
namespace {

using kernel::Memory;

/// Each takes registers while its loads are in flight, and room among the 4 KiB of parameters.
constexpr int kMaxOperands = 32;

const Nvrtc& compiler() {
  static const Immortal<Nvrtc> nvrtc(Driver::get().major_version());
  return *nvrtc;
}

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  const Driver& driver = Driver::get();
  int value = 0;
  driver.check(driver.device_attribute(&value, attribute, device), "asking about the device");
  return value;
}

gpu::Limits limits_of(CUdevice device) {
  return {
      .warp = attribute_of(device, CU_DEVICE_ATTRIBUTE_WARP_SIZE),
      .max_threads = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .shared_bytes = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
      .resident_threads = attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                          attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)};
}

kernel::Properties properties_of(CUdevice device) {
  const Driver& driver = Driver::get();
  std::array<char, 256> name{};
  std::size_t memory = 0;
  driver.check(driver.device_name(name.data(), name.size() - 1, device),
               "asking for the device's name");
  driver.check(driver.device_memory(&memory, device), "asking for the device's memory");
  return {.name = name.data(),
          .memory = static_cast<std::int64_t>(memory),
          .dtypes = {all_dtypes.begin(), all_dtypes.end()},
          .max_operands = kMaxOperands};
}

struct CudaModule final : gpu::Module {
  explicit CudaModule(Owned<CUmodule> loaded) : module(std::move(loaded)) {}

  Owned<CUmodule> module;
  CUfunction function = nullptr;
  mutable bool has_run = false;
};

class CudaBackend final : public gpu::GpuBackend {
 public:
  explicit CudaBackend(CUdevice device)
      : GpuBackend(limits_of(device)),
        device_(device),
        architecture_(10 * attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                      attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
        properties_(properties_of(device)) {}

  const kernel::Properties& properties() const override { return properties_; }

  Memory allocate(std::int64_t bytes) override {
    const Queue::Scope scope(started().queue);
    CUdeviceptr pointer = 0;
    const CUresult result = driver_.allocate(&pointer, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    driver_.check(result, "allocating");
    return std::bit_cast<Memory>(pointer);
  }

  void free(Memory memory, std::int64_t /*bytes*/) noexcept override {
    try {
      const Queue::Scope scope(started().queue);
      started().launcher.drain();
      driver_.wait_for_stream(started().queue.stream());
      driver_.free(device_pointer(memory));
    } catch (const Error&) {
      return;  // The memory went with the device, or belongs to the parent of a fork.
    }
  }

  void upload(Memory to, std::int64_t offset, std::span<const std::byte> from) override {
    on_stream([&] { started().staging.upload(device_pointer(to, offset), from); });
  }

  void download(std::span<std::byte> to, Memory from, std::int64_t offset) override {
    const Queue::Scope scope(started().queue);
    started().launcher.drain();
    started().staging.download(to, device_pointer(from, offset));
  }

  void synchronize() override {
    if (!is_started_ || Driver::is_forked()) return;
    const Queue::Scope scope(started().queue);
    started().launcher.drain();
    driver_.await(started().queue.stream());
  }

  std::optional<std::string> lacks(kernel::Extra extra) override {
    const Queue::Scope scope(started().queue);
    return extra == kernel::Extra::factorisation ? started().solver.lack(started().queue)
                                                 : started().transformer.lack(started().queue);
  }

  void factorise(const kernel::Factorisation& job, kernel::Workspace workspace) override {
    on_stream([&] { started().solver->run(job, workspace); });
  }

  void transform(const kernel::Fourier& fourier, kernel::Workspace workspace) override {
    on_stream([&] { started().transformer->run(fourier, workspace); });
  }

  void* native_stream() override {
    const Queue::Scope scope(started().queue);
    started().launcher.stop_deferring();
    started().launcher.drain();
    return started().queue.stream();
  }

  void precede(void* stream) override {
    const Queue::Scope scope(started().queue);
    started().launcher.drain();
    CUevent event = nullptr;
    driver_.check(driver_.create_event(&event, CU_EVENT_DISABLE_TIMING), "making an event");
    const Owned<CUevent> owner(event, driver_.destroy_event);
    driver_.check(driver_.record_event(event, started().queue.stream()), "recording an event");
    driver_.check(driver_.order_stream(static_cast<CUstream>(stream), event, 0),
                  "ordering two streams");
  }

  void follow_other_streams() noexcept override { others_pending_ = true; }

 private:
  /// Their streams are unknown, and may be gone, so the whole context is waited for.
  void let_others_finish() {
    if (others_pending_.load() && others_pending_.exchange(false)) {
      const Queue::Scope scope(started().queue);
      driver_.check(driver_.wait_for_context(), "waiting for other streams");
    }
  }

  /// Runs something that writes to memory through the stream, after all earlier work.
  template <class Work>
  std::invoke_result_t<Work> on_stream(const Work& work) {
    const Queue::Scope scope(started().queue);
    let_others_finish();
    started().launcher.drain();
    return work();
  }

  struct Started {
    explicit Started(CUdevice device)
        : queue(device), launcher(queue), staging(queue), blas(queue) {}

    Queue queue;
    Launcher launcher;
    Staging staging;
    Blas blas;
    OnDemand<Solver> solver;
    OnDemand<Transformer> transformer;
  };

  Started& started() {
    if (!is_started_) {
      const std::lock_guard guard(start_mutex_);
      if (started_ == nullptr) started_ = std::make_unique<Started>(device_);
      is_started_ = true;
    }
    return *started_;
  }

  const gpu::Dialect& dialect() override { return cuda::dialect(); }
  std::string compiler_identity() override { return compiler().identity(architecture_); }
  gpu::Compiled compile(const std::string& source) override {
    const std::string binary = compiler().compile(source, architecture_);
    return {binary, load(binary)};
  }

  std::unique_ptr<gpu::Module> load(const std::string& binary) override {
    const Queue::Scope scope(started().queue);
    CUmodule module = nullptr;
    driver_.check(driver_.load_module(&module, binary.data()), "loading a kernel");
    auto loaded = std::make_unique<CudaModule>(Owned<CUmodule>(module, driver_.unload_module));
    driver_.check(driver_.module_function(&loaded->function, module, "kernel"), "finding a kernel");
    return loaded;
  }

  void launch(const gpu::Module& module, const gpu::Launch& launch) override {
    let_others_finish();
    const auto& own = static_cast<const CudaModule&>(module);
    started().launcher.launch({own.function, static_cast<unsigned>(launch.blocks),
                               static_cast<unsigned>(launch.threads), own.has_run},
                              launch.arguments);
    own.has_run = true;
  }

  bool has_library(DType dtype) override { return started().blas.may_take(dtype); }

  bool multiply_natively(const kernel::Contraction& product) override {
    return on_stream([&] { return started().blas.multiply(product); });
  }

  const Driver& driver_ = Driver::get();
  CUdevice device_;
  int architecture_;
  kernel::Properties properties_;
  std::atomic<bool> others_pending_ = false;
  std::mutex start_mutex_;
  std::atomic<bool> is_started_ = false;
  std::unique_ptr<Started> started_;
};

}  // namespace

int count_devices() {
  const Driver& driver = Driver::get();
  int count = 0;
  driver.check(driver.device_count(&count), "counting devices");
  if (count == 0) fail<DeviceError>("the NVIDIA driver finds no GPU");
  compiler();
  return count;
}

std::unique_ptr<kernel::Backend> make_backend(int index) {
  const Driver& driver = Driver::get();
  CUdevice device = 0;
  driver.check(driver.device(&device, index), "finding the device");
  return std::make_unique<CudaBackend>(device);
}

}  // namespace plait::cuda

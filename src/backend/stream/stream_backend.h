#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <optional>

#include "backend/gpu/gpu_backend.h"
#include "backend/stream/capture.h"
#include "backend/stream/launcher.h"
#include "backend/stream/staging.h"
#include "backend/stream/timer.h"
#include "kernel/stopwatch.h"

namespace plait::stream {

/// A device whose work goes to one stream. A vendor adds a dialect, a compiler and its libraries.
/// The device is started only once it is first given work or asked for memory.
template <class Api>
class StreamBackend : public gpu::GpuBackend, public kernel::Stopwatch {
 public:
  const kernel::Properties& properties() const final { return properties_; }

  kernel::Memory allocate(std::int64_t bytes) final {
    const Scope scope(queue());
    typename Api::Pointer pointer{};
    const typename Api::Result result = driver_.allocate(&pointer, bytes);
    if (result == Api::kOutOfMemory) return nullptr;
    driver_.check(result, "allocating");
    // NOLINTNEXTLINE(bugprone-bitwise-pointer-cast): CUDA's is an integer.
    return std::bit_cast<kernel::Memory>(pointer);
  }

  void free(kernel::Memory memory, std::int64_t /*bytes*/) noexcept final {
    try {
      const Drained drained(*this);
      driver_.wait_for_stream(queue().stream());
      driver_.free(Driver<Api>::pointer(memory));
    } catch (const Error&) {
      return;  // The memory went with the device, or belongs to the parent of a fork.
    }
  }

  void upload(kernel::Memory to, std::int64_t offset, std::span<const std::byte> from) final {
    on_stream([&] { started().staging.upload(static_cast<std::byte*>(to) + offset, from); });
  }

  void download(std::span<std::byte> to, kernel::Memory from, std::int64_t offset) final {
    const Drained drained(*this);
    started().staging.download(to, static_cast<const std::byte*>(from) + offset);
  }

  void synchronize() final {
    if (!started_ || Driver<Api>::is_forked()) return;
    const Drained drained(*this);
    driver_.await(queue().stream());
  }

  void* native_stream() final {
    started().launcher.stop_deferring();
    const Drained drained(*this);
    return queue().stream();
  }

  void precede(void* stream) final {
    const Drained drained(*this);
    const auto event = driver_.make_event();
    driver_.record(event.get(), queue().stream());
    driver_.check(driver_.order_stream(static_cast<typename Api::Stream>(stream), event.get(), 0),
                  "ordering two streams");
  }

  void follow_other_streams() noexcept final { others_pending_ = true; }

  std::optional<double> time(FunctionRef<void()> launches) final {
    return on_stream([&] {
      std::optional<Timer<Api>>& timer = started().timer;
      if (!timer) timer.emplace();
      return timer->seconds_of(queue().stream(), [&] {
        launches();
        started().launcher.drain();
      });
    });
  }

 protected:
  using Scope = typename Queue<Api>::Scope;

  explicit StreamBackend(int device, std::string_view caveat = "",
                         const gpu::MatrixUnits& units = {})
      : GpuBackend(limits_of(device, units)),
        device_(device),
        properties_(properties_of(device, caveat)) {}

  const Queue<Api>& queue() { return started().queue; }

  /// Runs something that writes to memory through the stream, after all earlier work.
  template <class Work>
  std::invoke_result_t<Work> on_stream(const Work& work) {
    let_others_finish();
    const Drained drained(*this);
    return work();
  }

  /// The same for a library's kernels, which may be recorded. `work` is told their stream.
  template <class Work>
  void launch_library(const Work& work) {
    if (is_recording()) {
      work(started().capture.stream());
    } else {
      on_stream([&] { work(queue().stream()); });
    }
  }

  virtual bool starts_kernels_early() const { return false; }

  /// Lets launches of a kernel ask for so much. The device's context is current.
  virtual void allow_shared_memory(typename Api::Function /*function*/, int /*bytes*/) {}

  std::unique_ptr<gpu::Module> load(const std::string& binary) final {
    const Scope scope(queue());
    auto loaded = std::make_unique<Loaded>(binary);
    typename Api::Module module = nullptr;
    driver_.check(driver_.load_module(&module, loaded->binary.data()), "loading a kernel");
    loaded->module = {module, driver_.unload_module};
    driver_.check(driver_.module_function(&loaded->function, module, "kernel"), "finding a kernel");
    return loaded;
  }

  void launch(const gpu::Module& module, const gpu::Launch& launch) override {
    const auto& own = static_cast<const Loaded&>(module);
    const typename Driver<Api>::Call call{
        own.function, static_cast<unsigned>(launch.blocks), static_cast<unsigned>(launch.threads),
        static_cast<unsigned>(launch.dynamic_bytes), !is_recording() && starts_kernels_early()};
    if (launch.dynamic_bytes > own.allowed_bytes) {
      const Scope scope(queue());
      allow_shared_memory(own.function, launch.dynamic_bytes);
      own.allowed_bytes = launch.dynamic_bytes;
    }
    if (is_recording()) {
      driver_.check(driver_.launch_on(started().capture.stream(), call, launch.arguments),
                    "recording a kernel");
      return;
    }
    let_others_finish();
    started().launcher.launch({call, own.has_run}, launch.arguments);
    own.has_run = true;
  }

  std::unique_ptr<gpu::Recording> record(FunctionRef<void()> launches) final {
    const Scope scope(queue());
    return std::make_unique<Recorded>(*this, started().capture.record(launches));
  }

 private:
  /// Each takes registers while its loads are in flight, and room among the 4 KiB of parameters.
  static constexpr int kMaxOperands = 32;

  struct Loaded final : gpu::Module {
    explicit Loaded(std::string image) : binary(std::move(image)) {}

    std::string binary;  // HIP goes on pointing into it.
    Owned<typename Api::Module, typename Api::Result> module{nullptr, nullptr};
    typename Api::Function function = nullptr;
    mutable bool has_run = false;
    mutable int allowed_bytes = 0;  // Of shared memory that a launch asks for.
  };

  struct Recorded final : gpu::Recording {
    Recorded(StreamBackend& own, typename Capture<Api>::Executable made)
        : backend(own), graph(std::move(made)) {}

    void replay() override {
      const Driver<Api>& driver = backend.driver_;
      backend.on_stream([&] {
        driver.check(driver.launch_graph(graph.get(), backend.queue().stream()),
                     "replaying a graph");
      });
    }

    StreamBackend& backend;
    typename Capture<Api>::Executable graph;
  };

  struct Started {
    explicit Started(int device) : queue(device), launcher(queue), staging(queue) {}

    Queue<Api> queue;
    Launcher<Api> launcher;
    Staging<Api> staging;
    Capture<Api> capture;
    std::optional<Timer<Api>> timer;
  };

  /// A scope that begins with every kernel so far in the stream.
  struct Drained : Scope {
    explicit Drained(StreamBackend& backend) : Scope(backend.queue()) {
      backend.started().launcher.drain();
    }
  };

  static gpu::Limits limits_of(int device, const gpu::MatrixUnits& units) {
    const auto ask = [&](auto which) { return Driver<Api>::get().attribute(device, which); };
    return {.warp = ask(Api::kWarp),
            .max_threads = ask(Api::kBlockThreads),
            .shared_bytes = ask(Api::kBlockSharedBytes),
            .resident_threads = ask(Api::kProcessors) * ask(Api::kProcessorThreads),
            .units = units,
            .has_ballots = Api::kHasBallots};
  }

  static kernel::Properties properties_of(int device, std::string_view caveat) {
    const Driver<Api>& driver = Driver<Api>::get();
    std::array<char, 256> name{};
    std::size_t memory = 0;
    driver.check(driver.device_name(name.data(), name.size() - 1, device),
                 "asking for the device's name");
    driver.check(driver.device_memory(&memory, device), "asking for the device's memory");
    return {.name = name.data(),
            .memory = static_cast<std::int64_t>(memory),
            .dtypes = {all_dtypes.begin(), all_dtypes.end()},
            .caveat = std::string(caveat),
            .guards_loads = true,
            .replays = true,
            .max_operands = kMaxOperands};
  }

  Started& started() {
    return started_.get([&] { return std::make_unique<Started>(device_); });
  }

  /// Their streams are unknown, and may be gone, so the whole context is waited for.
  void let_others_finish() {
    if (others_pending_.load() && others_pending_.exchange(false)) {
      const Scope scope(queue());
      const std::lock_guard guard(started().capture.mutex());
      driver_.check(driver_.wait_for_context(), "waiting for other streams");
    }
  }

  const Driver<Api>& driver_ = Driver<Api>::get();
  int device_;
  kernel::Properties properties_;
  std::atomic<bool> others_pending_ = false;
  gpu::OnFirstUse<Started> started_;
};

}  // namespace plait::stream

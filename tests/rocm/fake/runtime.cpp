// The fake's libamdhip64.
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <limits>
#include <memory>
#include <sstream>
#include <utility>

#include "base/environment.h"
#include "base/immortal.h"
#include "control.h"
#include "host_kernel.h"

using namespace plait::test::fake;

namespace plait::hip {

struct OpaqueStream {
  /// Runs what was queued until this much has been done in all.
  void advance(std::int64_t goal) {
    if (is_capturing) throw Error{hipErrorInvalidValue};
    for (; done < goal && !work.empty(); ++done) {
      work.front()();
      work.pop_front();
    }
  }
  std::int64_t end() const { return done + std::ssize(work); }

  int device = 0;
  std::deque<std::function<void()>> work;
  std::int64_t done = 0;
  bool is_capturing = false;
};

struct OpaqueGraph {
  int device;
  std::deque<std::function<void()>> work;
};

struct OpaqueExecutable {
  OpaqueGraph graph;
};

struct OpaqueEvent {
  std::shared_ptr<OpaqueStream> stream = std::make_shared<OpaqueStream>();
  std::int64_t position = 0;
};

struct OpaqueFunction {
  int device;
  HostKernel kernel;
};

struct OpaqueModule {
  OpaqueFunction function;
};

}  // namespace plait::hip

namespace {

using namespace plait::hip;

/// Fresh memory is filled with rubbish, this far.
constexpr std::size_t kSpoiledBytes = 1 << 20;
constexpr int kHost = -1;

struct Allocation {
  std::size_t bytes;
  int device;
};

struct State {
  std::map<const std::byte*, Allocation> allocations;
  std::map<Stream, std::shared_ptr<OpaqueStream>> streams{
      {nullptr, std::make_shared<OpaqueStream>()}};
  std::map<Event, std::shared_ptr<OpaqueEvent>> events;
  std::map<Module, std::shared_ptr<OpaqueModule>> modules;
  std::map<Graph, std::shared_ptr<OpaqueGraph>> graphs;
  std::map<Executable, std::shared_ptr<OpaqueExecutable>> executables;
};

State& state() {
  static const plait::Immortal<State> all;
  return *all;
}

thread_local int current_device = 0;
thread_local Error last_error = hipSuccess;

/// The body throws an Error to return it.
template <class Body>
Error call(const char* name, const Body& body) {
  const std::lock_guard guard(control().mutex);
  try {
    if (const int failure = begin_call(name)) throw Error{failure};
    body();
    return hipSuccess;
  } catch (const Error& error) {
    return error == hipErrorNotReady ? error : last_error = error;
  }
}

void require(bool holds, Error otherwise = hipErrorInvalidValue) {
  if (!holds) throw Error{otherwise};
}

const std::string& architecture_of(int device) {
  require(device >= 0 && device < std::ssize(control().architectures), hipErrorInvalidDevice);
  return control().architectures[device];
}

int wavefront_of(int device) { return architecture_of(device).starts_with("gfx9") ? 64 : 32; }

template <class T>
T* add(std::map<T*, std::shared_ptr<T>>& all, const char* kind, T object) {
  auto own = std::make_shared<T>(std::move(object));
  ++control().alive[kind];
  return (all[own.get()] = own).get();
}

template <class T>
const std::shared_ptr<T>& find(const std::map<T*, std::shared_ptr<T>>& all, T* handle) {
  require(all.contains(handle), hipErrorInvalidHandle);
  return all.at(handle);
}

template <class T>
void remove(std::map<T*, std::shared_ptr<T>>& all, const char* kind, T* handle) {
  require(handle != nullptr && all.erase(handle) == 1, hipErrorInvalidHandle);
  --control().alive[kind];
}

void finish_device() {
  for (const auto& [handle, stream] : state().streams) {
    if (stream->device == current_device) stream->advance(stream->end());
  }
}

/// Each time that it is asked, a stream gets one step further.
void poll(OpaqueStream& stream, std::int64_t goal) {
  if (stream.done >= goal) return;
  stream.advance(stream.done + 1);
  throw Error{hipErrorNotReady};
}

void* allocate(std::size_t bytes, int device) {
  std::size_t used = 0;
  for (const auto& [at, other] : state().allocations)
    used += other.device == device ? other.bytes : 0;
  require(device == kHost || used + bytes <= control().memory, hipErrorOutOfMemory);
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(memory != MAP_FAILED, hipErrorOutOfMemory);
  std::memset(memory, 0xcd, std::min(bytes, kSpoiledBytes));
  state().allocations[static_cast<std::byte*>(memory)] = {bytes, device};
  ++control().alive[device == kHost ? "pinned" : "memory"];
  return memory;
}

void release(void* memory, bool is_pinned) {
  const auto found = state().allocations.find(static_cast<std::byte*>(memory));
  require(found != state().allocations.end() && (found->second.device == kHost) == is_pinned);
  finish_device();
  ::munmap(memory, found->second.bytes);
  state().allocations.erase(found);
  --control().alive[is_pinned ? "pinned" : "memory"];
}

bool lies_on(int device, const void* memory, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(memory);
  const auto after = state().allocations.upper_bound(first);
  if (after == state().allocations.begin()) return false;
  const auto& [start, allocation] = *std::prev(after);
  return allocation.device == device && first + bytes <= start + allocation.bytes;
}

void copy(void* to, void* from, std::size_t bytes, Stream handle, bool is_upload) {
  OpaqueStream& stream = *find(state().streams, handle);
  require(lies_on(stream.device, is_upload ? to : from, bytes));
  require(lies_on(kHost, is_upload ? from : to, bytes));
  stream.work.emplace_back([=] { std::memcpy(to, from, bytes); });
}

}  // namespace

namespace plait::test::fake {

Control& control() {
  static const Immortal<Control> all;
  [[maybe_unused]] static const bool has_devices = [] {
    std::istringstream names(environment("FAKE_HIP_DEVICES").value_or("gfx90a:xnack- gfx1100"));
    for (std::string name; names >> name;) all->architectures.push_back(name);
    return true;
  }();
  return *all;
}

int begin_call(const char* name) {
  ++control().calls[name];
  if (control().watch) control().watch(name);
  const auto found = control().failures.find(name);
  return found == control().failures.end() ? 0 : found->second;
}

}  // namespace plait::test::fake

// These have HIP's names in C, and the types that hip.h gives them.
namespace exported {
extern "C" {

Error hipRuntimeGetVersion(int* version) {
  return call(__func__, [&] { *version = control().version; });
}

const char* hipGetErrorString(Error error) {
  return error == hipErrorOutOfMemory      ? "out of memory"
         : error == hipErrorIllegalAddress ? "an illegal address"
                                           : "an invalid call";
}

Error hipGetLastError() { return std::exchange(last_error, hipSuccess); }

Error hipGetDeviceCount(int* count) {
  return call(__func__, [&] {
    *count = static_cast<int>(control().architectures.size());
    require(*count > 0, hipErrorNoDevice);
  });
}

Error hipGetDevice(int* device) {
  return call(__func__, [&] { *device = current_device; });
}

Error hipSetDevice(int device) {
  return call(__func__, [&] {
    architecture_of(device);
    current_device = device;
  });
}

Error hipDeviceGetName(char* name, int room, int device) {
  return call(__func__,
              [&] { name[("Fake " + architecture_of(device)).copy(name, room - 1)] = '\0'; });
}

Error hipDeviceTotalMem(std::size_t* bytes, int device) {
  return call(__func__, [&] {
    architecture_of(device);
    *bytes = control().memory;
  });
}

Error hipDeviceGetAttribute(int* value, Attribute attribute, int device) {
  return call(__func__, [&] {
    const std::map<Attribute, int> all{
        {hipDeviceAttributeWarpSize, wavefront_of(device)},
        {hipDeviceAttributeMaxThreadsPerBlock, 1024},
        {hipDeviceAttributeMaxSharedMemoryPerBlock, 64 << 10},
        {hipDeviceAttributeMultiprocessorCount, wavefront_of(device) == 64 ? 104 : 48},
        {hipDeviceAttributeMaxThreadsPerMultiProcessor, 2048}};
    require(all.contains(attribute));
    *value = all.at(attribute);
  });
}

Error hipGetDevicePropertiesR0600(Properties* properties, int device) {
  return call(__func__, [&] {
    *properties = {};
    architecture_of(device).copy(properties->architecture.data(), 255);
  });
}

Error hipDeviceSynchronize() { return call(__func__, finish_device); }

Error hipStreamCreateWithFlags(Stream* stream, unsigned flags) {
  return call(__func__, [&] {
    require(flags == hipStreamNonBlocking);
    *stream = add(state().streams, "stream", {current_device});
  });
}

Error hipStreamDestroy(Stream stream) {
  return call(__func__, [&] { remove(state().streams, "stream", stream); });
}

Error hipStreamSynchronize(Stream stream) {
  return call(__func__, [&] {
    OpaqueStream& own = *find(state().streams, stream);
    own.advance(own.end());
  });
}

Error hipStreamQuery(Stream stream) {
  return call(__func__, [&] {
    OpaqueStream& own = *find(state().streams, stream);
    poll(own, own.end());
  });
}

Error hipStreamWaitEvent(Stream stream, Event event, unsigned flags) {
  return call(__func__, [&] {
    require(flags == 0);
    const auto& own = find(state().streams, stream);
    const OpaqueEvent mark = *find(state().events, event);
    if (mark.stream != own) own->work.emplace_back([mark] { mark.stream->advance(mark.position); });
  });
}

Error hipStreamAddCallback(Stream stream, Callback callback, void* data, unsigned flags) {
  return call(__func__, [&] {
    require(flags == 0);
    find(state().streams, stream)->work.emplace_back([=] { callback(stream, hipSuccess, data); });
  });
}

Error hipEventCreateWithFlags(Event* event, unsigned flags) {
  return call(__func__, [&] {
    require(flags == hipEventDefault || flags == hipEventDisableTiming);
    *event = add(state().events, "event", {});
  });
}

Error hipEventDestroy(Event event) {
  return call(__func__, [&] { remove(state().events, "event", event); });
}

Error hipEventRecord(Event event, Stream stream) {
  return call(__func__, [&] {
    const auto& own = find(state().streams, stream);
    *find(state().events, event) = {own, own->end()};
  });
}

Error hipEventSynchronize(Event event) {
  return call(__func__, [&] { find(state().events, event)->stream->advance(event->position); });
}

Error hipEventQuery(Event event) {
  return call(__func__, [&] {
    const OpaqueEvent& mark = *find(state().events, event);
    poll(*mark.stream, mark.position);
  });
}

/// Each piece of work takes a millisecond.
Error hipEventElapsedTime(float* milliseconds, Event start, Event end) {
  return call(__func__, [&] {
    const OpaqueEvent& last = *find(state().events, end);
    require(last.stream->done >= last.position, hipErrorNotReady);
    *milliseconds = static_cast<float>(last.position - find(state().events, start)->position);
  });
}

Error hipMalloc(void** memory, std::size_t bytes) {
  return call(__func__, [&] { *memory = allocate(bytes, current_device); });
}

Error hipFree(void* memory) {
  return call(__func__, [&] { release(memory, false); });
}

Error hipHostMalloc(void** memory, std::size_t bytes, unsigned flags) {
  return call(__func__, [&] {
    require(flags == 0);
    *memory = allocate(bytes, kHost);
  });
}

Error hipHostFree(void* memory) {
  return call(__func__, [&] { release(memory, true); });
}

Error hipMemcpyHtoDAsync(void* to, void* from, std::size_t bytes, Stream stream) {
  return call(__func__, [&] { copy(to, from, bytes, stream, true); });
}

Error hipMemcpyDtoHAsync(void* to, void* from, std::size_t bytes, Stream stream) {
  return call(__func__, [&] { copy(to, from, bytes, stream, false); });
}

// The fake compiler's code is the architecture, and then the source on the next line.
Error hipModuleLoadData(Module* module, const void* image) {
  return call(__func__, [&] {
    const std::string code = static_cast<const char*>(image);
    const std::string opening = architecture_of(current_device) + '\n';
    require(code.starts_with(opening), hipErrorNoBinaryForGpu);
    *module = add(state().modules, "module",
                  {{current_device, {code.substr(opening.size()), wavefront_of(current_device)}}});
  });
}

Error hipModuleUnload(Module module) {
  return call(__func__, [&] { remove(state().modules, "module", module); });
}

Error hipModuleGetFunction(Function* function, Module module, const char* name) {
  return call(__func__, [&] {
    require(std::string(name) == "kernel");
    *function = &find(state().modules, module)->function;
  });
}

Error hipModuleLaunchKernel(Function function, unsigned blocks_x, unsigned blocks_y,
                            unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                            unsigned threads_z, unsigned shared_bytes, Stream stream,
                            void** arguments, void** extra) {
  return call(__func__, [&] {
    control().launching_threads.insert(std::this_thread::get_id());
    OpaqueStream& own = *find(state().streams, stream);
    require(own.device == current_device && function->device == current_device,
            hipErrorInvalidDevice);
    require(blocks_x > 0 && blocks_y * blocks_z * threads_y * threads_z == 1 && shared_bytes == 0);
    require(std::cmp_equal(threads_x, function->kernel.threads()) &&
                std::uint64_t{blocks_x} * threads_x <= std::numeric_limits<std::uint32_t>::max(),
            hipErrorInvalidConfiguration);
    const auto word = [&](int at) { return std::bit_cast<std::uintptr_t>(extra[at]); };
    require(arguments == nullptr && word(0) == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
            word(2) == HIP_LAUNCH_PARAM_BUFFER_SIZE && word(4) == HIP_LAUNCH_PARAM_END);
    const std::size_t size = *static_cast<std::size_t*>(extra[3]);
    require(size == function->kernel.argument_bytes() && size <= 4096);
    const auto* bytes = static_cast<const std::byte*>(extra[1]);
    const unsigned first = control().runs_only_last_blocks ? blocks_x - 1 : 0;
    own.work.emplace_back([=, kept = std::vector(bytes, bytes + size)] {
      function->kernel.run(kept, first, blocks_x);
    });
  });
}

Error hipStreamBeginCapture(Stream stream, CaptureMode mode) {
  return call(__func__, [&] {
    OpaqueStream& own = *find(state().streams, stream);
    require(mode == hipStreamCaptureModeRelaxed && own.work.empty() && !own.is_capturing);
    own.is_capturing = true;
  });
}

// As HIP's does, it ends the capture even if it fails.
Error hipStreamEndCapture(Stream stream, Graph* graph) {
  const std::lock_guard guard(control().mutex);
  OpaqueStream& own = *state().streams.at(stream);
  const bool was_capturing = std::exchange(own.is_capturing, false);
  const OpaqueGraph captured{own.device, std::exchange(own.work, {})};
  return call(__func__, [&] {
    require(was_capturing);
    *graph = add(state().graphs, "graph", captured);
  });
}

Error hipGraphDestroy(Graph graph) {
  return call(__func__, [&] { remove(state().graphs, "graph", graph); });
}

Error hipGraphInstantiateWithFlags(Executable* executable, Graph graph, unsigned long long flags) {
  return call(__func__, [&] {
    require(flags == 0);
    *executable = add(state().executables, "executable", {*find(state().graphs, graph)});
  });
}

Error hipGraphExecDestroy(Executable executable) {
  return call(__func__, [&] { remove(state().executables, "executable", executable); });
}

Error hipGraphLaunch(Executable executable, Stream stream) {
  return call(__func__, [&] {
    OpaqueStream& own = *find(state().streams, stream);
    const OpaqueGraph& graph = find(state().executables, executable)->graph;
    require(own.device == current_device && graph.device == current_device, hipErrorInvalidDevice);
    own.work.insert(own.work.end(), graph.work.begin(), graph.work.end());
  });
}
}
}  // namespace exported

#include "distributed/nccl.h"

#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/fail.h"
#include "distributed/job.h"
#include "distributed/mpi.h"
#include "distributed/nccl_abi.h"
#include "os/shared_library.h"
#include "plait/creation.h"
#include "plait/interop.h"

namespace plait::distributed {
namespace {

using Abi = abi::Nccl;
using Signatures = abi::NcclSignatures<Abi>;

std::vector<std::string> nccl_paths() {
  return {in_packages("nvidia/nccl/lib/libnccl.so.2"), "libnccl.so.2",
          environment("CUDA_HOME").value_or("/usr/local/cuda") + "/lib64/libnccl.so.2"};
}

struct Library {
  /// Throws DeviceError.
  static const Library& get() {
    static const Immortal<Library> library;
    return *library;
  }

  void check(Abi::Result result) const {
    if (result != 0)
      Mpi::end_job(text("NCCL failed: {}; PLAIT_NCCL=0 uses MPI instead", error_string(result)));
  }

  SharedLibrary nccl{"NCCL", nccl_paths()};
  SharedLibrary driver{"the NVIDIA driver", std::array<std::string, 1>{"libcuda.so.1"}};

  // NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are names.
#define PLAIT_BIND(Type, member, from, name) \
  Signatures::Type* member = (from).function<Signatures::Type>(name)
  PLAIT_BIND(GetErrorString, error_string, nccl, "ncclGetErrorString");
  PLAIT_BIND(GetUniqueId, unique_id, nccl, "ncclGetUniqueId");
  PLAIT_BIND(CommInitRank, init_rank, nccl, "ncclCommInitRank");
  PLAIT_BIND(Group, group_start, nccl, "ncclGroupStart");
  PLAIT_BIND(Group, group_end, nccl, "ncclGroupEnd");
  PLAIT_BIND(AllReduce, all_reduce, nccl, "ncclAllReduce");
  PLAIT_BIND(Broadcast, broadcast, nccl, "ncclBroadcast");
  PLAIT_BIND(AllGather, all_gather, nccl, "ncclAllGather");
  PLAIT_BIND(Send, send, nccl, "ncclSend");
  PLAIT_BIND(Recv, recv, nccl, "ncclRecv");
  PLAIT_BIND(StreamGetCtx, stream_context, driver, "cuStreamGetCtx");
  PLAIT_BIND(CtxPushCurrent, push_context, driver, "cuCtxPushCurrent_v2");
  PLAIT_BIND(CtxPopCurrent, pop_context, driver, "cuCtxPopCurrent_v2");
  PLAIT_BIND(CtxGetDevice, context_device, driver, "cuCtxGetDevice");
  PLAIT_BIND(DeviceGetUuid, device_uuid, driver, "cuDeviceGetUuid");
#undef PLAIT_BIND
};

/// NCCL works on the GPU whose context is current. This makes it that of plait's stream.
class OnStream : Pinned {
 public:
  explicit OnStream(Device device) : stream_(native_stream(device)) {
    Abi::Context context = nullptr;
    if (library_.stream_context(stream_, &context) != 0 || library_.push_context(context) != 0)
      fail<DeviceError>("nccl: cannot make {} the current device", device);
  }
  ~OnStream() {
    Abi::Context context = nullptr;
    library_.pop_context(&context);
  }

  Abi::Stream stream() const { return stream_; }

  Abi::Uuid uuid() const {
    int device = 0;
    Abi::Uuid uuid{};
    if (library_.context_device(&device) != 0 || library_.device_uuid(&uuid, device) != 0)
      fail<DeviceError>("nccl: cannot tell which GPU this is");
    return uuid;
  }

 private:
  const Library& library_ = Library::get();
  Abi::Stream stream_;
};

/// Its communicator is never destroyed: that may wait for other ranks, which may be gone.
class Nccl final : public Transport {
 public:
  Nccl(Device device, int rank, int size, const Abi::Id& id) : device_(device), size_(size) {
    queue([&](Abi::Stream /*stream*/) { return nccl_.init_rank(&comm_, size, id, rank); });
  }

  Device device() const override { return device_; }

  void sum(const void* from, void* to, std::int64_t count, DType dtype) override {
    const Abi::Type type = is_integer(dtype)  ? (itemsize(dtype) == 4 ? Abi::kUint32 : Abi::kUint64)
                           : dtype == float32 ? Abi::kFloat32
                                              : Abi::kFloat64;
    queue([&](Abi::Stream stream) {
      return nccl_.all_reduce(from, to, count, type, Abi::kSum, comm_, stream);
    });
  }

  void broadcast(void* data, std::int64_t bytes, int root) override {
    queue([&](Abi::Stream stream) {
      return nccl_.broadcast(data, data, bytes, Abi::kUint8, root, comm_, stream);
    });
  }

  void all_gather(const void* from, void* to, std::int64_t bytes) override {
    queue([&](Abi::Stream stream) {
      return nccl_.all_gather(from, to, bytes, Abi::kUint8, comm_, stream);
    });
  }

  void all_to_all(const void* from, void* to, std::int64_t bytes) override {
    queue([&](Abi::Stream stream) {
      nccl_.check(nccl_.group_start());
      for (int peer = 0; peer < size_; ++peer) {
        const void* given = static_cast<const std::byte*>(from) + peer * bytes;
        void* taken = static_cast<std::byte*>(to) + peer * bytes;
        nccl_.check(nccl_.send(given, bytes, Abi::kUint8, peer, comm_, stream));
        nccl_.check(nccl_.recv(taken, bytes, Abi::kUint8, peer, comm_, stream));
      }
      return nccl_.group_end();
    });
  }

  void send(const void* from, std::int64_t bytes, int destination) override {
    queue([&](Abi::Stream stream) {
      return nccl_.send(from, bytes, Abi::kUint8, destination, comm_, stream);
    });
  }

  void receive(void* to, std::int64_t bytes, int source) override {
    queue([&](Abi::Stream stream) {
      return nccl_.recv(to, bytes, Abi::kUint8, source, comm_, stream);
    });
  }

 private:
  void queue(FunctionRef<Abi::Result(Abi::Stream)> work) const try {
    // Other libraries' streams may still be using memory that they have given back, and that NCCL
    // is about to write. Any kernel of plait's waits for them.
    native_pointer(zeros({}, {float32, device_}));
    const OnStream current(device_);
    nccl_.check(work(current.stream()));
  } catch (const Error& error) {
    Mpi::end_job(error.what());
  }

  const Library& nccl_ = Library::get();
  Device device_;
  int size_;
  Abi::Comm comm_ = nullptr;
};

/// What each rank tells the others.
struct Offer {
  bool has_nccl = false;
  std::uint64_t gpu = 0;  // A hash of what NCCL tells GPUs apart by.
  Abi::Id id{};           // Rank 0's is used.
};

Offer offer_of(Device device, int rank, int size) {
  Offer offer;
  if (environment("PLAIT_NCCL") == "0") return offer;
  try {
    const OnStream current(device);
    const Abi::Uuid uuid = current.uuid();
    const std::string name =
        environment("NCCL_HOSTID").value_or("").append(uuid.data(), uuid.size());
    offer.gpu = XXH3_64bits(name.data(), name.size());
    if (rank == 0) Library::get().check(Library::get().unique_id(&offer.id));
    offer.has_nccl = true;
  } catch (const Error& error) {
    static std::atomic<bool> has_warned = false;
    if (size > 1 && !has_warned.exchange(true)) {
      std::cerr << text(
          "plait: {}, so CUDA tensors go through the host; PLAIT_NCCL=0 accepts that\n",
          error.what());
    }
  }
  return offer;
}

}  // namespace

std::unique_ptr<Transport> open_nccl(Device device, int rank, int size, Gather gather) {
  const Offer own = offer_of(device, rank, size);
  std::vector<Offer> offers(size);
  gather(&own, offers.data(), sizeof own);
  const Abi::Id id = offers[0].id;
  std::ranges::sort(offers, {}, &Offer::gpu);
  if (!std::ranges::all_of(offers, &Offer::has_nccl) ||
      std::ranges::adjacent_find(offers, {}, &Offer::gpu) != offers.end()) {
    return nullptr;
  }
  auto nccl = std::make_unique<Nccl>(device, rank, size, id);
  // The other ranks may need this one's queued work, so it waits for them before CUDA shuts down.
  leave_first_at_exit();
  return nccl;
}

}  // namespace plait::distributed

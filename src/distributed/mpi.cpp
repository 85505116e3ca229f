#include "distributed/mpi.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <list>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "distributed/mpi_abi.h"
#include "distributed/mpi_library.h"
#include "plait/distributed.h"

namespace plait::distributed {
namespace {

/// The most bytes that one call gives to each rank. MPI counts in an `int`, and takes scratch
/// memory in proportion; smaller pieces would pay a network's latency more often.
constexpr std::int64_t kPiece = 16 * kMiB;

constexpr int kDataTag = 0;
constexpr int kNoteTag = 1;

Mpi* started = nullptr;

/// Calls `each(offset, bytes)`.
template <class Each>
void for_pieces(std::int64_t bytes, const Each& each) {
  for (std::int64_t offset = 0; offset < bytes; offset += kPiece)
    each(offset, static_cast<int>(std::min(kPiece, bytes - offset)));
}

const std::byte* at(const void* data, std::int64_t offset) {
  return static_cast<const std::byte*>(data) + offset;
}
std::byte* at(void* data, std::int64_t offset) { return static_cast<std::byte*>(data) + offset; }

template <class Abi>
struct Library : abi::Functions<Abi> {
  template <class... Parameters>
  void operator()(const abi::Function<Parameters...>& function,
                  std::type_identity_t<Parameters>... arguments) const {
    const int code = function.call(arguments...);
    if (code == 0) return;
    std::array<char, abi::kLongestText> reason{};
    int length = 0;
    this->error_string.call(code, reason.data(), &length);
    Mpi::end_job(text("{} failed: {}", function.name, reason.data()));
  }

  /// For a function that gives a value through its last parameter.
  template <class Value, class Function, class... Arguments>
  Value ask(const Function& function, Arguments... arguments) const {
    Value value{};
    (*this)(function, arguments..., &value);
    return value;
  }

  Abi handles;
  void* ignore_status = std::bit_cast<void*>(Abi::kIgnoreStatus);
};

template <class Abi>
class CommunicatorOf final : public Communicator {
  using Comm = typename Abi::Comm;
  using Type = typename Abi::Type;

 public:
  CommunicatorOf(const Library<Abi>& mpi, Comm comm) : mpi_(mpi), comm_(comm) {}
  ~CommunicatorOf() override {
    while (!posted_.empty()) forget_sent_notes();
    mpi_.free.call(&comm_);
  }

  Device device() const override { return "cpu"; }
  int rank() const override { return mpi_.template ask<int>(mpi_.rank, comm_); }
  int size() const override { return mpi_.template ask<int>(mpi_.size, comm_); }

  std::unique_ptr<Communicator> split(int color, int key) override {
    return part(mpi_.split, color, key);
  }
  std::unique_ptr<Communicator> split_by_machine() override {
    return part(mpi_.split_type, Abi::kSharedMemory, 0, handles_.no_info);
  }

  void sum(const void* from, void* to, std::int64_t count, DType dtype) override {
    // Unsigned sums wrap around, and have the bits of signed ones.
    const Type type = dtype == float32       ? handles_.float32
                      : dtype == float64     ? handles_.float64
                      : itemsize(dtype) == 4 ? handles_.uint32
                                             : handles_.uint64;
    for_pieces(count * itemsize(dtype), [&](std::int64_t offset, int piece) {
      mpi_(mpi_.allreduce, at(from, offset), at(to, offset), piece / itemsize(dtype), type,
           handles_.sum, comm_);
    });
  }

  void broadcast(void* data, std::int64_t bytes, int root) override {
    for_pieces(bytes, [&](std::int64_t offset, int piece) {
      mpi_(mpi_.bcast, at(data, offset), piece, handles_.byte, root, comm_);
    });
  }

  void all_gather(const void* from, void* to, std::int64_t bytes) override {
    move_blocks(mpi_.allgather, from, to, bytes);
  }
  void all_to_all(const void* from, void* to, std::int64_t bytes) override {
    move_blocks(mpi_.alltoall, from, to, bytes);
  }

  void send(const void* from, std::int64_t bytes, int destination) override {
    for_pieces(bytes, [&](std::int64_t offset, int piece) {
      mpi_(mpi_.send, at(from, offset), piece, handles_.byte, destination, kDataTag, comm_);
    });
  }
  void receive(void* to, std::int64_t bytes, int source) override {
    for_pieces(bytes, [&](std::int64_t offset, int piece) {
      mpi_(mpi_.recv, at(to, offset), piece, handles_.byte, source, kDataTag, comm_,
           mpi_.ignore_status);
    });
  }

  void start_vote(const Ballot& own) override {
    own_ = own;
    mpi_(mpi_.iallreduce, own_.data(), least_.data(), std::ssize(own_), handles_.int64,
         handles_.min, comm_, &vote_);
  }
  std::optional<Ballot> vote_result() override {
    int is_done = 0;
    mpi_(mpi_.test, &vote_, &is_done, mpi_.ignore_status);
    return is_done != 0 ? std::optional(least_) : std::nullopt;
  }

  void post(std::span<const std::byte> note, int destination) override {
    // MPI_Send may wait for the receiver, however short the message.
    Posted& own = posted_.emplace_back(Posted{{note.begin(), note.end()}});
    mpi_(mpi_.isend, own.note.data(), std::ssize(note), handles_.byte, destination, kNoteTag, comm_,
         &own.request);
    forget_sent_notes();
  }
  bool collect(std::span<std::byte> note) override {
    forget_sent_notes();
    int has_come = 0;
    mpi_(mpi_.iprobe, Abi::kAnySource, kNoteTag, comm_, &has_come, mpi_.ignore_status);
    if (has_come == 0) return false;
    mpi_(mpi_.recv, note.data(), std::ssize(note), handles_.byte, Abi::kAnySource, kNoteTag, comm_,
         mpi_.ignore_status);
    return true;
  }

 private:
  struct Posted {
    std::vector<std::byte> note;
    typename Abi::Request request{};
  };

  void forget_sent_notes() noexcept {
    posted_.remove_if([&](Posted& own) {
      int is_done = 0;
      return mpi_.test.call(&own.request, &is_done, mpi_.ignore_status) != 0 || is_done != 0;
    });
  }

  template <class Function, class... Arguments>
  std::unique_ptr<Communicator> part(const Function& function, Arguments... arguments) {
    return std::make_unique<CommunicatorOf>(mpi_,
                                            mpi_.template ask<Comm>(function, comm_, arguments...));
  }

  void move_blocks(const typename abi::Functions<Abi>::Blocks& function, const void* from, void* to,
                   std::int64_t bytes) {
    for_pieces(bytes, [&](std::int64_t offset, int piece) {
      if (piece == bytes) {
        mpi_(function, from, piece, handles_.byte, to, piece, handles_.byte, comm_);
        return;
      }
      // A type as long as a piece, whose elements lie a block apart.
      Type run = mpi_.template ask<Type>(mpi_.type_contiguous, piece, handles_.byte);
      Type spaced = mpi_.template ask<Type>(mpi_.type_resized, run, 0, bytes);
      mpi_(mpi_.type_commit, &spaced);
      mpi_(function, at(from, offset), 1, spaced, at(to, offset), 1, spaced, comm_);
      mpi_(mpi_.type_free, &spaced);
      mpi_(mpi_.type_free, &run);
    });
  }

  const Library<Abi>& mpi_;
  const Abi& handles_ = mpi_.handles;
  Comm comm_;
  std::list<Posted> posted_;
  Ballot own_{};
  Ballot least_{};
  typename Abi::Request vote_{};
};

template <class Abi>
class MpiOf final : public Mpi {
  using Comm = typename Abi::Comm;

 public:
  explicit MpiOf(void (*on_finalize)())
      : is_own_(answer(mpi_.initialized) == 0), on_finalize_(on_finalize) {
    if (is_finalized()) fail<DistributedError>("init: MPI has already been finalized");
    if (is_own_ && mpi_.init_thread.call(nullptr, nullptr, abi::kThreadMultiple, &threads_) != 0)
      fail<DistributedError>("init: MPI failed to start");
    threads_ = answer(mpi_.query_thread);

    // The first thing that MPI_Finalize does is to delete the attributes of MPI_COMM_SELF.
    const auto on_copy = [](Comm, int, void*, void*, void*, int* is_kept) { return *is_kept = 0; };
    const auto on_delete = [](Comm, int, void* self, void*) {
      static_cast<MpiOf*>(self)->on_finalize_();
      return 0;
    };
    int key = 0;
    mpi_(mpi_.create_keyval, on_copy, on_delete, &key, nullptr);
    mpi_(mpi_.set_attr, mpi_.handles.self, key, this);
  }

  std::unique_ptr<Communicator> world() override {
    return std::make_unique<CommunicatorOf<Abi>>(
        mpi_, mpi_.template ask<Comm>(mpi_.dup, mpi_.handles.world));
  }

  bool takes_threads_at_once() const override { return threads_ == abi::kThreadMultiple; }
  bool takes_this_thread() const override {
    return threads_ >= abi::kThreadSerialized || answer(mpi_.is_thread_main) != 0;
  }

  bool is_finalized() const override { return answer(mpi_.finalized) != 0; }
  void finalize() override {
    if (is_own_) mpi_(mpi_.finalize);
  }

 private:
  int answer(const abi::Function<int*>& question) const { return mpi_.template ask<int>(question); }

  void abort(int status) override { mpi_.abort.call(mpi_.handles.world, status); }
  int world_rank() const override {
    int rank = 0;
    mpi_.rank.call(mpi_.handles.world, &rank);
    return rank;
  }

  Library<Abi> mpi_;
  bool is_own_;
  void (*on_finalize_)();
  int threads_ = 0;
};

template <class Abi>
Mpi* start_as(void (*on_finalize)()) {
  static const Immortal<MpiOf<Abi>> mpi(on_finalize);
  return &*mpi;
}

}  // namespace

Mpi& Mpi::start(const Launcher& launcher, void (*on_finalize)()) {
  started = load_mpi(launcher) == MpiFamily::open_mpi ? start_as<abi::OpenMpi>(on_finalize)
                                                      : start_as<abi::Mpich>(on_finalize);
  return *started;
}

void Mpi::end_job(std::string_view reason, int status) {
  std::cout.flush();
  std::fflush(nullptr);
  const int rank = started != nullptr ? started->world_rank() : 0;
  std::cerr << text("plait: rank {} ends the job: {}\n", rank, reason);
  if (started != nullptr) started->abort(status);
  std::_Exit(status);
}

}  // namespace plait::distributed

// MPI, whichever its binary interface.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "distributed/launcher.h"
#include "distributed/transport.h"

namespace plait::distributed {

/// A communicator that is plait's alone. Calls on one come from one thread at a time.
class Communicator : public Transport {
 public:
  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual std::unique_ptr<Communicator> split(int color, int key) = 0;
  virtual std::unique_ptr<Communicator> split_by_machine() = 0;

  /// A vote finds the least of each of the ranks' numbers, without blocking. One runs at a time.
  using Ballot = std::array<std::int64_t, 4>;
  virtual void start_vote(const Ballot& own) = 0;
  virtual std::optional<Ballot> vote_result() = 0;

  /// Notes are a few bytes, which are sent without waiting for the receiver. They are kept apart
  /// from what `send` sends. `collect` takes one from any rank, if one has come.
  virtual void post(std::span<const std::byte> note, int destination) = 0;
  virtual bool collect(std::span<std::byte> note) = 0;

  /// Each rank's value.
  template <class Value>
    requires std::is_trivially_copyable_v<Value>
  std::vector<Value> gathered(const Value& own) {
    std::vector<Value> all(size());
    all_gather(&own, all.data(), sizeof own);
    return all;
  }
};

class Mpi : Pinned {
 public:
  Mpi() = default;
  virtual ~Mpi() = default;

  /// Loads it, and starts it unless other code has. `on_finalize` runs as it begins to end, whoever
  /// ends it. Throws DistributedError.
  static Mpi& start(const Launcher& launcher, void (*on_finalize)());

  virtual std::unique_ptr<Communicator> world() = 0;

  /// Other code may have started it for one thread at a time, or for one thread only.
  virtual bool takes_threads_at_once() const = 0;
  virtual bool takes_this_thread() const = 0;

  virtual bool is_finalized() const = 0;
  /// Does nothing if other code started it.
  virtual void finalize() = 0;

  /// Prints the reason, and stops every rank.
  [[noreturn]] static void end_job(std::string_view reason, int status = 1);

 private:
  virtual int world_rank() const = 0;
  virtual void abort(int status) = 0;
};

}  // namespace plait::distributed

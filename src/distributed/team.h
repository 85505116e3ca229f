// What stands behind a Group, and how its ranks keep in step.
//
// Before any data moves, the ranks vote: on a hash of what each is about to do, on whether one has
// failed, and on whether one is leaving. So MPI and NCCL see only calls that match, and a rank that
// exits answers the others with one last vote. `send` and `recv` involve two ranks, which exchange
// notes instead. A rank that is voting refuses such notes, and their writers then join the vote.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "distributed/description.h"
#include "distributed/mpi.h"
#include "plait/distributed.h"

namespace plait::ein {
class Recipe;
}

namespace plait::distributed {

struct Note {
  enum class Kind : std::uint8_t { sending, receiving, refusal };

  Kind kind = Kind::refusal;
  bool wants_nccl = false;
  int writer = 0;
  std::int64_t votes = 0;  // How many the writer has taken part in.
};

class Team : Pinned {
 public:
  /// One of a process on its own, which has no MPI.
  Team() = default;
  Team(Mpi& mpi, std::unique_ptr<Communicator> communicator);

  static Team& of(const Group& group);
  static Group group_of(std::shared_ptr<Team> team) { return Group(std::move(team)); }

  int rank() const { return rank_; }
  int size() const { return size_; }
  /// Throws ValueError, blamed on the operation `name`, unless it has such a rank.
  void check_rank(std::string_view name, int rank) const;

  /// What follows needs this thread to have its turn. Throws DistributedError if the group cannot
  /// be used from here, or any more.
  std::unique_lock<std::recursive_mutex> take_turn(std::string_view name);

  /// Null without MPI.
  Communicator* communicator() const { return communicator_.get(); }

  /// Votes. Throws DistributedError if the ranks' calls differ, if one has left, or if another has
  /// failed and this one has not. `failure` is the message of this one's.
  void agree(const Description& call, const std::optional<std::string>& failure = {});

  void post(int reader, Note::Kind kind, bool wants_nccl = false);
  /// Those that have come and have not been answered, by writer and then in order.
  std::multimap<int, Note>& notes();

  /// Needs no turn. Starts the last vote, or goes on with it. Returns whether it is over.
  bool leave();

  /// NCCL between this rank and one other, or the whole group. Null where MPI stands in for it.
  static constexpr int kEveryone = -1;
  std::map<int, std::unique_ptr<Transport>> nccl;
  bool has_nccl() const;

  /// Tensors that came before they were asked for, by sender.
  std::map<int, std::deque<Tensor>> inboxes;

  /// By the descriptions of their calls. Every rank makes the same calls, and so has the same ones.
  std::map<std::string, std::shared_ptr<const ein::Recipe>> recipes;

 private:
  void start_vote(std::int64_t hash, bool has_failed, bool is_leaving);
  std::optional<Communicator::Ballot> vote_result();
  std::vector<std::string> gathered(const std::string& own);

  Mpi* mpi_ = nullptr;
  std::unique_ptr<Communicator> communicator_;
  int rank_ = 0;
  int size_ = 1;
  std::int64_t process_ = 0;
  std::recursive_mutex own_mutex_;
  std::recursive_mutex* mutex_ = &own_mutex_;

  std::int64_t votes_ = 0;
  std::multimap<int, Note> notes_;
  bool is_leaving_ = false;
  std::optional<int> leaver_;  // Once there is one, the group is at an end.
};

}  // namespace plait::distributed

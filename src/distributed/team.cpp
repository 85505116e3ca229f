#include "distributed/team.h"

#include <algorithm>
#include <utility>

#include "distributed/polling.h"
#include "os/process.h"

namespace plait::distributed {
namespace {

/// Places on a ballot. The least of a hash and of its complement match only if all hashes do. The
/// other two hold the voter's rank, or the group's size for no.
enum Place : std::uint8_t { kHash, kComplement, kFailed, kLeaving };

[[noreturn]] void fail_left(std::string_view name, int leaver) {
  fail<DistributedError>("{}: rank {} has exited, or dropped the group, without making this call",
                         name, leaver);
}

}  // namespace

Team::Team(Mpi& mpi, std::unique_ptr<Communicator> communicator)
    : mpi_(&mpi),
      communicator_(std::move(communicator)),
      rank_(communicator_->rank()),
      size_(communicator_->size()),
      process_(os::process_id()) {
  static const Immortal<std::recursive_mutex> shared;
  if (!mpi.takes_threads_at_once()) mutex_ = &*shared;
}

Team& Team::of(const Group& group) {
  if (group.team_ == nullptr) fail<ValueError>("group: it has been moved from");
  return *group.team_;
}

void Team::check_rank(std::string_view name, int rank) const {
  if (rank < 0 || rank >= size_)
    fail<ValueError>("{}: there is no rank {} in a group of {}", name, rank, size_);
}

std::unique_lock<std::recursive_mutex> Team::take_turn(std::string_view name) {
  if (mpi_ == nullptr) return std::unique_lock(*mutex_);
  if (os::process_id() != process_)
    fail<DistributedError>("{}: a child of fork is no rank, and cannot use a group", name);
  std::unique_lock turn(*mutex_);
  if (mpi_->is_finalized()) fail<DistributedError>("{}: MPI has been finalized", name);
  if (!mpi_->takes_this_thread()) {
    fail<DistributedError>(
        "{}: MPI was started for its main thread only; start it with MPI_THREAD_MULTIPLE", name);
  }
  if (leaver_) fail_left(name, *leaver_);
  return turn;
}

void Team::start_vote(std::int64_t hash, bool has_failed, bool is_leaving) {
  ++votes_;
  communicator_->start_vote({hash, ~hash, has_failed ? rank_ : size_, is_leaving ? rank_ : size_});
}

std::optional<Communicator::Ballot> Team::vote_result() {
  const auto least = communicator_->vote_result();
  if (least) {
    if ((*least)[kLeaving] < size_) leaver_ = (*least)[kLeaving];
    return least;
  }
  // A rank that wrote before this vote waits for this one, which waits for it.
  std::erase_if(notes(), [&](const auto& entry) {
    if (entry.second.votes >= votes_) return false;
    post(entry.first, Note::Kind::refusal);
    return true;
  });
  return std::nullopt;
}

std::vector<std::string> Team::gathered(const std::string& own) {
  const std::vector<std::size_t> lengths = communicator_->gathered(own.size());
  std::string padded = own;
  padded.resize(std::ranges::max(lengths));
  std::string joined(padded.size() * size_, '\0');
  communicator_->all_gather(padded.data(), joined.data(), std::ssize(padded));
  std::vector<std::string> all(size_);
  for (int rank = 0; rank < size_; ++rank)
    all[rank] = joined.substr(rank * padded.size(), lengths[rank]);
  return all;
}

void Team::agree(const Description& call, const std::optional<std::string>& failure) {
  if (size_ == 1) return;
  start_vote(call.hash(), failure.has_value(), false);
  Communicator::Ballot least{};
  poll_until([&] {
    const auto result = vote_result();
    least = result.value_or(least);
    return result.has_value();
  });
  if (leaver_ && failure) return;
  if (leaver_) fail_left(call.operation(), *leaver_);
  const std::int64_t failed = least[kFailed];
  if (least[kHash] == ~least[kComplement] && failed == size_) return;

  const auto difference = first_difference(gathered(call.str()));
  const std::vector<std::string> failures = gathered(failure.value_or(""));
  if (difference) fail<DistributedError>("{}: {}", call.operation(), *difference);
  if (failure) return;
  if (failed == size_) fail<DistributedError>("{}: the ranks are out of step", call.operation());
  fail<DistributedError>("{}: rank {} failed: {}", call.operation(), failed, failures[failed]);
}

void Team::post(int reader, Note::Kind kind, bool wants_nccl) {
  const Note note{kind, wants_nccl, rank_, votes_};
  communicator_->post(std::as_bytes(std::span(&note, 1)), reader);
}

std::multimap<int, Note>& Team::notes() {
  for (Note note; communicator_->collect(std::as_writable_bytes(std::span(&note, 1)));)
    notes_.emplace(note.writer, note);
  return notes_;
}

bool Team::leave() {
  const std::unique_lock turn(*mutex_, std::try_to_lock);
  if (!turn) Mpi::end_job("it is exiting while one of its threads still uses a group");
  if (leaver_) return true;
  if (!std::exchange(is_leaving_, true)) start_vote(0, false, true);
  return vote_result().has_value();
}

bool Team::has_nccl() const {
  return std::ranges::any_of(nccl, [](const auto& entry) { return entry.second != nullptr; });
}

}  // namespace plait::distributed

// send and recv. Each of the two ranks writes the other a note, and the tensor moves once both have
// read theirs.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "distributed/nccl.h"
#include "distributed/parcel.h"
#include "distributed/polling.h"
#include "distributed/team.h"
#include "plait/autograd.h"
#include "plait/detail/interrupt.h"
#include "plait/manipulation.h"

namespace plait::distributed {
namespace {

using Kind = Note::Kind;

/// What goes ahead of a tensor's bytes.
struct Header {
  std::int64_t dtype = 0;
  std::int64_t ndim = 0;
  std::array<std::int64_t, max_rank> extents{};
};

/// Two ranks that have read each other's notes. One that failed now would leave the other waiting
/// inside MPI, so a failure ends the job.
class Meeting {
 public:
  /// `device` is that of this rank's note, and `note` the other's.
  Meeting(Team& team, Device device, const Note& note)
      : team_(team), mpi_(*team.communicator()), peer_(note.writer) {
    if (!is_cuda(device) || !note.wants_nccl) return;
    if (!team.nccl.contains(peer_)) {
      team.nccl[peer_] =
          open_nccl(device, is_first() ? 0 : 1, 2,
                    [&](const void* own, void* all, std::int64_t bytes) { pool(own, all, bytes); });
    }
    if (team.nccl[peer_] == nullptr) return;
    transport_ = team.nccl[peer_].get();
    address_ = is_first() ? 1 : 0;
  }

  bool is_first() const { return team_.rank() < peer_; }

  void give(const Tensor& x) const try {
    Header header{static_cast<std::int64_t>(x.dtype()), x.ndim()};
    std::ranges::copy(x.shape(), header.extents.begin());
    mpi_.send(&header, sizeof header, peer_);
    const Outgoing from(x.to(transport_->device()));
    if (x.size() > 0) transport_->send(from.data(), bytes_of(x), address_);
  } catch (const std::exception& error) {
    Mpi::end_job(text("send: {}", error.what()));
  }

  /// The tensor goes to the inbox.
  void take() const try {
    Header header;
    mpi_.receive(&header, sizeof header, peer_);
    Incoming to(transport_->device(), static_cast<DType>(header.dtype),
                Shape(std::span<const std::int64_t>(header.extents).first(header.ndim)));
    if (to.tensor.size() > 0) transport_->receive(to.data, bytes_of(to.tensor), address_);
    team_.inboxes[peer_].push_back(std::move(to.tensor));
  } catch (const std::exception& error) {
    Mpi::end_job(text("recv: {}", error.what()));
  }

 private:
  void pool(const void* own, void* all, std::int64_t bytes) const {
    for (const bool first : {true, false}) {
      void* place = static_cast<std::byte*>(all) + (first ? 0 : bytes);
      if (first == is_first()) {
        std::memcpy(place, own, bytes);
        mpi_.send(own, bytes, peer_);
      } else {
        mpi_.receive(place, bytes, peer_);
      }
    }
  }

  Team& team_;
  Communicator& mpi_;
  int peer_;
  Transport* transport_ = &mpi_;
  int address_ = peer_;  // The peer's rank in the transport.
};

/// A sender that is kept waiting takes what higher ranks want to send it. Any ring of senders has
/// such a pair, and no ring is made of them alone. One tensor from each is all that is held.
void unblock_a_sender(Team& team, Device device, int awaited) {
  std::multimap<int, Note>& notes = team.notes();
  const auto found =
      std::find_if(notes.upper_bound(team.rank()), notes.end(), [&](const auto& each) {
        return each.first != awaited && each.second.kind == Kind::sending &&
               team.inboxes[each.first].empty();
      });
  if (found == notes.end()) return;
  const Note note = notes.extract(found).mapped();
  team.post(note.writer, Kind::receiving, is_cuda(device));
  Meeting(team, device, note).take();
}

/// Gives the peer's note. Throws DistributedError, as all ranks do, if the peer is in a collective.
Note swap_notes(Team& team, std::string_view name, Kind kind, int peer, Device device) {
  team.post(peer, kind, is_cuda(device));
  Note answer;
  poll_until([&] {
    std::multimap<int, Note>& notes = team.notes();
    if (notes.contains(peer)) {
      answer = notes.extract(notes.lower_bound(peer)).mapped();
      return true;
    }
    if (kind == Kind::sending) unblock_a_sender(team, device, peer);
    return false;
  });
  if (answer.kind != Kind::refusal) return answer;
  team.agree(Description(name));
  internal_error("a rank that refused a note was in the same call");
}

}  // namespace

void Group::send(const Tensor& x, int destination) const {
  Team& team = Team::of(*this);
  const auto turn = team.take_turn("send");
  team.check_rank("send", destination);
  const detail::InterruptScope uninterrupted(nullptr);
  const Tensor value = contiguous(detach(x));
  // If computing it fails, that is thrown before the other rank is involved.
  const Outgoing computed(value);
  if (destination == team.rank()) {
    team.inboxes[destination].push_back(value);
    return;
  }
  const Note answer = swap_notes(team, "send", Kind::sending, destination, x.device());
  const Meeting meeting(team, x.device(), answer);
  const bool is_mutual = answer.kind == Kind::sending;
  if (is_mutual && meeting.is_first()) meeting.take();
  meeting.give(value);
  if (is_mutual && !meeting.is_first()) meeting.take();
}

Tensor Group::recv(int source, std::optional<Device> device) const {
  Team& team = Team::of(*this);
  const auto turn = team.take_turn("recv");
  team.check_rank("recv", source);
  const detail::InterruptScope uninterrupted(nullptr);
  const Device home = device ? graph::Graph::of(*device).context().device() : default_device();
  std::deque<Tensor>& inbox = team.inboxes[source];
  if (inbox.empty()) {
    if (source == team.rank())
      fail<DistributedError>("recv: rank {} would wait for itself, and has sent nothing", source);
    const Note answer = swap_notes(team, "recv", Kind::receiving, source, home);
    if (answer.kind == Kind::receiving) {
      fail<DistributedError>("recv: ranks {} and {} each wait for the other to send",
                             std::min(source, team.rank()), std::max(source, team.rank()));
    }
    Meeting(team, home, answer).take();
  }
  const Tensor x = std::move(inbox.front());
  inbox.pop_front();
  return x.to(home);
}

}  // namespace plait::distributed

#include "distributed/call.h"

#include <utility>

#include "base/dtypes.h"
#include "base/shapes.h"
#include "distributed/nccl.h"
#include "distributed/parcel.h"
#include "plait/autograd.h"
#include "plait/manipulation.h"

namespace plait::distributed {

Call::Call(Team& team, std::string_view name)
    : team_(team), turn_(team.take_turn(name)), description_(name) {
  if (team.size() > 1) uninterrupted_.emplace(nullptr);
}

void Call::agree() {
  is_known_to_all_ = true;
  team_.agree(description_);
  is_known_to_all_ = false;
}

void Call::report(const std::string& failure) {
  if (!is_known_to_all_) team_.agree(description_, failure);
}

Transport* Call::transport_for(Device device) {
  Communicator* mpi = team_.communicator();
  if (mpi == nullptr || !is_cuda(device)) return mpi;
  if (!team_.nccl.contains(Team::kEveryone)) {
    agree();
    team_.nccl[Team::kEveryone] = open_nccl(
        device, team_.rank(), team_.size(),
        [&](const void* own, void* all, std::int64_t bytes) { mpi->all_gather(own, all, bytes); });
  }
  Transport* nccl = team_.nccl[Team::kEveryone].get();
  return nccl != nullptr ? nccl : mpi;
}

Tensor Call::placed(Tensor x) {
  const Transport* transport = transport_for(x.device());
  x = detach(std::move(x));
  return transport == nullptr ? std::move(x) : x.to(transport->device());
}

Tensor Call::step(Tensor x, const Shape& result, Move move) {
  check_shape(name(), result);
  Transport* transport = transport_for(x.device());
  if (transport == nullptr) return reshape(std::move(x), result);
  const Outgoing from(x);
  Incoming to(x.device(), x.dtype(), result);
  agree();
  if (x.size() > 0) move(*transport, from.data(), to.data, bytes_of(x));
  return std::move(to.tensor);
}

Tensor Call::summed(Tensor x) {
  const Shape shape = x.shape();
  const DType part = real_type(x.dtype());
  return step(std::move(x), shape,
              [&](Transport& transport, const void* from, void* to, std::int64_t bytes) {
                transport.sum(from, to, bytes / itemsize(part), part);
              });
}

Tensor Call::stacked(Tensor x) {
  const Shape shape = joined({team_.size()}, x.shape());
  return step(std::move(x), shape, std::mem_fn(&Transport::all_gather));
}

Tensor Call::exchanged(Tensor rows) {
  const Shape shape = rows.shape();
  return step(std::move(rows), shape,
              [&](Transport& transport, const void* from, void* to, std::int64_t bytes) {
                transport.all_to_all(from, to, bytes / team_.size());
              });
}

Tensor Call::broadcast(Tensor x, int root) {
  Transport* transport = transport_for(x.device());
  if (transport == nullptr) return x;
  const auto pass = [&](void* data) {
    agree();
    if (x.size() > 0) transport->broadcast(data, bytes_of(x), root);
  };
  if (team_.rank() == root) {
    pass(Outgoing(x).data());
    return x;
  }
  Incoming to(x.device(), x.dtype(), x.shape());
  pass(to.data);
  return std::move(to.tensor);
}

}  // namespace plait::distributed

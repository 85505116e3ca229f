// The calls that a whole group makes, and their derivatives, which are such calls too.
#include <utility>

#include "base/shapes.h"
#include "distributed/job.h"
#include "distributed/patterns.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "tensor/tape.h"

namespace plait::distributed {
namespace {

int described_axis(Call& call, std::string_view what, int axis, int ndim) {
  call.description().add(what, axis < 0 && axis >= -ndim ? axis + ndim : axis);
  return resolve_axis(call.name(), axis, ndim);
}

/// The parts of an axis, along a new first one.
Tensor cut_into_rows(const Call& call, Tensor x, int axis) {
  const int ranks = call.team().size();
  Shape shape = x.shape();
  if (shape[axis] % ranks != 0) {
    fail<ShapeError>("{}: axis {} of {} cannot be cut evenly among {} ranks", call.name(), axis,
                     shape, ranks);
  }
  shape[axis] /= ranks;
  shape.insert(axis, ranks);
  return moveaxis(reshape(detach(std::move(x)), shape), axis, 0);
}

/// The reverse.
Tensor joined_rows(Tensor rows, int axis) {
  Shape shape = sub_shape(rows.shape(), 1, rows.ndim());
  shape[axis] *= rows.shape(0);
  return reshape(moveaxis(std::move(rows), 0, axis), shape);
}

bool is_extreme(Reduce op) { return op == Reduce::min || op == Reduce::max; }

/// The ranks that hold an element's extreme share its gradient evenly, as within one tensor.
Tensor share_of_extreme(const Group& group, const Tensor& x, const Tensor& extreme,
                        Tensor gradient) {
  const Tensor holds = (x == extreme) | isnan(x);
  return where(holds, std::move(gradient) / group.all_reduce(astype(holds, int32)), 0);
}

/// For a linear collective, whose derivative needs only the result's gradient.
template <class Adjoint>
Tensor finish_linear(tape::Entry& entry, Tensor result, Adjoint adjoint) {
  if (entry) {
    entry.set([adjoint = std::move(adjoint)](const tape::Visit& visit) {
      return Tensors{adjoint(visit.gradient())};
    });
  }
  return entry.finish(std::move(result));
}

}  // namespace

int Group::rank() const { return Team::of(*this).rank(); }
int Group::size() const { return Team::of(*this).size(); }

Group Group::split(int color, int key) const {
  return Call::make(*this, "split", [&](Call& call) {
    if (color < 0) fail<ValueError>("split: a color of {} is negative", color);
    call.agree();
    Communicator* whole = call.team().communicator();
    return whole != nullptr ? add_group(whole->split(color, key))
                            : Team::group_of(std::make_shared<Team>());
  });
}

void Group::barrier() const { Call::make(*this, "barrier", std::mem_fn(&Call::agree)); }

Tensor Group::all_reduce(Tensor x, Reduce op) const {
  tape::Entry entry(x);
  const Tensor saved = entry && is_extreme(op) ? detach(x) : Tensor();
  Tensor result = Call::make(*this, "all_reduce", [&](Call& call) {
    describe_reduction(call, x, op);
    return all_reduced(call, std::move(x), op);
  });
  if (!saved.has_value()) {
    return finish_linear(entry, std::move(result),
                         [group = *this, op](const Tensor& g) { return group.all_reduce(g, op); });
  }
  entry.set(
      [group = *this](const tape::Visit& visit) {
        return Tensors{share_of_extreme(group, visit.saved[0], visit.saved[1],
                                        group.all_reduce(visit.gradient()))};
      },
      saved, result);
  return entry.finish(std::move(result));
}

Tensor Group::reduce_scatter(Tensor x, Reduce op, int axis) const {
  tape::Entry entry(x);
  const Tensor saved = entry && is_extreme(op) ? detach(x) : Tensor();
  Tensor result = Call::make(*this, "reduce_scatter", [&](Call& call) {
    describe_reduction(call, x, op);
    axis = described_axis(call, "the axis", axis, x.ndim());
    return reduced_row(call, cut_into_rows(call, std::move(x), axis), op);
  });
  if (!saved.has_value()) {
    return finish_linear(entry, std::move(result), [group = *this, op, axis](const Tensor& g) {
      return group.all_gather(op == Reduce::mean ? g / group.size() : g, axis);
    });
  }
  entry.set(
      [group = *this, axis](const tape::Visit& visit) {
        const Tensor extreme = group.all_gather(visit.saved[1], axis);
        return Tensors{share_of_extreme(group, visit.saved[0], extreme,
                                        group.all_gather(visit.gradient(), axis))};
      },
      saved, result);
  return entry.finish(std::move(result));
}

Tensor Group::broadcast(Tensor x, int root) const {
  tape::Entry entry(x);
  Tensor result = Call::make(*this, "broadcast", [&](Call& call) {
    call.description().add("the root", root);
    call.description().add_tensor(x);
    call.team().check_rank(call.name(), root);
    return broadcast_from(call, std::move(x), root);
  });
  return finish_linear(entry, std::move(result), [group = *this, root](const Tensor& g) {
    const Tensor total = group.all_reduce(g);
    // Unlike plain zeros, this keeps every rank in the history, for a second derivative.
    return where(full({}, group.rank() == root, total.device()), total, 0);
  });
}

Tensor Group::all_gather(Tensor x, int axis) const {
  if (x.has_value() && x.ndim() == 0) x = expand_dims(std::move(x));
  tape::Entry entry(x);
  Tensor result = Call::make(*this, "all_gather", [&](Call& call) {
    call.description().add_tensor(x);
    axis = described_axis(call, "the axis", axis, x.ndim());
    return joined_rows(gathered_rows(call, std::move(x)), axis);
  });
  return finish_linear(entry, std::move(result), [group = *this, axis](const Tensor& g) {
    return group.reduce_scatter(g, Reduce::sum, axis);
  });
}

Tensor Group::all_to_all(Tensor x, int split_axis, int concat_axis) const {
  tape::Entry entry(x);
  Tensor result = Call::make(*this, "all_to_all", [&](Call& call) {
    call.description().add_tensor(x);
    split_axis = described_axis(call, "split_axis", split_axis, x.ndim());
    concat_axis = described_axis(call, "concat_axis", concat_axis, x.ndim());
    return joined_rows(exchanged_rows(call, cut_into_rows(call, std::move(x), split_axis)),
                       concat_axis);
  });
  return finish_linear(entry, std::move(result),
                       [group = *this, split = concat_axis, concat = split_axis](const Tensor& g) {
                         return group.all_to_all(g, split, concat);
                       });
}

}  // namespace plait::distributed

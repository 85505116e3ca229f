// One program in many processes, as mpirun or srun starts it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/einsum.h"
#include "plait/error.h"
#include "plait/nn/module.h"

namespace plait::distributed {

/// Ranks that disagree, a rank that has failed or exited, or a launcher with no MPI to match.
class DistributedError : public Error {
 public:
  using Error::Error;
};

enum class Reduce : std::uint8_t { sum, mean, min, max };

class Team;

/// Ranks that work together. Copies are the same group.
///
/// All of its ranks make each call but `send` and `recv`, in one order, with the same arguments
/// except tensors' values. Otherwise all throw DistributedError, as the others do if one throws.
/// Gradients flow through those calls, and are of the sum of all ranks' losses.
class Group {
 public:
  int rank() const;
  int size() const;

  /// The group of the ranks that pass the same `color`, in order of `key` and then of rank.
  Group split(int color, int key = 0) const;

  /// Combines the ranks' tensors element by element. The dtype stays, except in the mean of bools
  /// or integers, which is of the default float. Throws DTypeError for `min` or `max` of complex
  /// ones.
  Tensor all_reduce(Tensor x, Reduce op = Reduce::sum) const;

  /// The tensor of rank `root`. Throws ValueError if there is no such rank.
  Tensor broadcast(Tensor x, int root = 0) const;

  /// The ranks' tensors, joined along an axis. One with no axes counts as a vector of one element.
  Tensor all_gather(Tensor x, int axis = 0) const;

  /// This rank's part of `all_reduce`, which is cut evenly along an axis. Throws ShapeError if it
  /// cannot be.
  Tensor reduce_scatter(Tensor x, Reduce op = Reduce::sum, int axis = 0) const;

  /// Cuts `x` evenly along one axis, gives each rank its part, and joins the parts that arrive
  /// along another. Throws ShapeError if it cannot be cut.
  Tensor all_to_all(Tensor x, int split_axis = 0, int concat_axis = 0) const;

  /// Waits until rank `destination` takes the tensor. Ranks that all send before they receive, as
  /// round a ring, do not block each other. No gradient flows back.
  void send(const Tensor& x, int destination) const;

  /// The next tensor that rank `source` sends, on `device` or the default one.
  Tensor recv(int source, std::optional<Device> device = {}) const;

  /// Returns once every rank has called it.
  void barrier() const;

 private:
  friend class Team;
  explicit Group(std::shared_ptr<Team> team) : team_(std::move(team)) {}

  std::shared_ptr<Team> team_;
};

/// The group of all ranks; without a launcher, of this process alone. The first call gives each
/// rank a GPU, its share of the cores, and its own stream in `random::default_generator()`. Throws
/// DistributedError if there is a launcher, and no MPI that works with it.
Group init();

/// Gives every rank the values that rank `root` has: `broadcast_parameters(group, model.state())`.
void broadcast_parameters(const Group& group, const nn::State& state, int root = 0);

/// Replaces each gradient by its mean over the ranks. One that only some ranks have counts as zeros
/// on the others.
void average_gradients(const Group& group, const std::vector<nn::Parameter>& parameters);

/// `plait::einsum` of rank 0's operands, with the search and the slices shared among the ranks.
/// Each gets the whole result, and in backward the whole gradients.
Tensor einsum(const Group& group, std::string_view equation, std::vector<Tensor> operands,
              const EinsumOptions& options = {});
Tensor einsum(const Group& group, std::vector<Labelled> operands,
              const std::optional<Labels>& output = {}, const EinsumOptions& options = {});

}  // namespace plait::distributed

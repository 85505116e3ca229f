#pragma once

#include <exception>
#include <type_traits>

#include "base/function_ref.h"
#include "distributed/team.h"
#include "plait/detail/interrupt.h"

namespace plait::distributed {

/// One call that all ranks of a group make. It is described first, and then moves data in any
/// number of steps. Each step votes once its memory is ready, so that nothing can fail after.
class Call : Pinned {
 public:
  /// Gives what `body(call)` does. If that throws, the other ranks throw too.
  template <class Body>
  static std::invoke_result_t<Body, Call&> make(const Group& group, std::string_view name,
                                                const Body& body) {
    Call call(Team::of(group), name);
    try {
      return body(call);
    } catch (const std::exception& error) {
      call.report(error.what());
      throw;
    } catch (...) {
      call.report("it threw an exception");
      throw;
    }
  }

  Team& team() const { return team_; }
  std::string_view name() const { return description_.operation(); }
  Description& description() { return description_; }

  void agree();

  /// Without its history, on the device that it travels from: its GPU for NCCL, or else the host.
  Tensor placed(Tensor x);

  // These take what `placed` gives, and their results are on that device.

  /// For a dtype whose real numbers have 32 or 64 bits.
  Tensor summed(Tensor x);
  /// It reads only the root's values.
  Tensor broadcast(Tensor x, int root);
  /// The ranks' tensors along a new first axis.
  Tensor stacked(Tensor x);
  /// Row `i` goes to rank `i`, and row `i` of the result comes from it.
  Tensor exchanged(Tensor rows);

 private:
  Call(Team& team, std::string_view name);
  void report(const std::string& failure);
  Transport* transport_for(Device device);

  using Move = FunctionRef<void(Transport&, const void* from, void* to, std::int64_t bytes)>;
  Tensor step(Tensor x, const Shape& result, Move move);

  Team& team_;
  std::unique_lock<std::recursive_mutex> turn_;
  Description description_;
  bool is_known_to_all_ = false;  // Whether a vote has failed.
  // A rank that stopped and began again would be out of step.
  std::optional<detail::InterruptScope> uninterrupted_;
};

}  // namespace plait::distributed

// Whether a tensor's values are allowed, as indices or exponents say, is known only once a device
// has looked. The CPU looks at once. Waiting for a GPU would stall it, so there the question
// travels with every value that depends on the answer, until a read, a write or a backward pass
// asks it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "graph/node.h"

namespace plait::graph {

struct Check : Pinned {
  /// Throws the error for a `worst` that is not below the limit.
  using Raise = std::function<void(std::uint64_t worst)>;

  Check(Ref worst_value, std::uint64_t bound, Raise on_failure)
      : worst(std::move(worst_value)), limit(bound), raise(std::move(on_failure)) {}

  /// Waits for the device if it must.
  bool passes();

  Ref worst;  // One stored, unsigned number.
  std::uint64_t limit;
  Raise raise;

  std::atomic<bool> known = false;
  std::atomic<std::uint64_t> result = 0;
};

/// Makes `node` depend on a check, whose arguments these are. On the CPU a failure is thrown here.
void add_check(Node& node, Ref worst, std::uint64_t limit, Check::Raise raise);

void merge_checks(Node& node, const Checks& more);

/// Throws if the node depends on a check that fails.
void verify_checks(const Ref& node);

/// The same before `value` is written to `target`, which must not come to depend on a failure.
/// Checks that the target has already are not waited for.
void verify_before_write(const Ref& target, const Ref& value);

}  // namespace plait::graph

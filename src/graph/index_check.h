// Whether an index tensor was in range is known only once a device has looked, and waiting for that
// would stall it. So the question travels with every value that depends on the indices, and the
// first read of such a value asks it.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "graph/node.h"

namespace plait::graph {

struct IndexCheck : Pinned {
  /// What the indices pick from.
  struct Axis {
    int number;
    std::int64_t extent;
    bool wraps = true;  // If negative indices are refused, they count as `extent` further out.
  };

  IndexCheck(std::string_view operation, Ref furthest_index, Axis of)
      : name(operation), furthest(std::move(furthest_index)), axis(of) {}

  /// Waits for the device if it must.
  bool passes();
  [[noreturn]] void fail() const;

  std::string name;
  /// Stored and unsigned: the largest of 2 * i over indices i >= 0, and -2 * i - 1 over the rest.
  Ref furthest;
  Axis axis;

  std::atomic<bool> known = false;
  std::atomic<std::uint64_t> result = 0;
};

/// Makes `node` depend on a check. See IndexCheck for the arguments.
void add_check(Node& node, std::string_view name, Ref furthest, IndexCheck::Axis axis);

void merge_checks(Node& node, const Checks& more);

/// The lock must be held.
inline void inherit_checks(Node& node, const Node& source) {
  if (source.checks != nullptr) merge_checks(node, source.checks);
}

/// Throws IndexError if the node depends on an index that was out of range.
void verify_checks(const Ref& node);

}  // namespace plait::graph

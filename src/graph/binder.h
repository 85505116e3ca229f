#pragma once

#include <bit>
#include <span>
#include <variant>
#include <vector>

#include "graph/node.h"
#include "kernel/kernel_cache.h"
#include "planner/plan.h"

namespace plait::graph {

/// Fills in what a plan leaves out of its kernels: addresses, offsets and scalars.
class Binder {
 public:
  /// `nodes` are those that the plan's request was captured from. `start_of` gives the
  /// kernel::Origin of one of the plan's buffers.
  template <class StartOf>
  const kernel::AnyKernel& bind(planner::Launch& launch, std::span<Node* const> nodes,
                                const StartOf& start_of) {
    arrays_.clear();
    for (const planner::Slot& slot : launch.slots) {
      kernel::Origin start;
      if (slot.value != planner::kNone) {
        Storage& storage = *nodes[slot.value]->storage;
        start = {storage.memory(), nodes[slot.value]->layout.offset,
                 storage.is_exposed || storage.buffer.is_borrowed() ? nullptr : &storage.packed};
      } else if (slot.buffer != planner::kNone) {
        start = start_of(slot.buffer);
      }
      arrays_.push_back({start.memory, slot.offset + slot.scale * start.offset, start.packed});
    }
    planner::bind(launch.kernel, arrays_);
    for (const auto [position, constant, part] : launch.scalars)
      planner::scalar_at(launch.kernel, position) = nodes[constant]->value[part];
    return launch.kernel;
  }

  /// Tells the launch that was bound last, with all that it was bound to, from any other.
  const kernel::Key& key_of(planner::Launch& launch, std::span<Node* const> nodes) {
    if (launch.serial == 0) launch.serial = ++serial_;
    key_.clear();
    key_.add(launch.serial);
    for (const kernel::Origin& array : arrays_)
      key_.add(std::bit_cast<std::uintptr_t>(array.memory), array.offset);
    for (const auto [position, constant, part] : launch.scalars)
      key_.add(nodes[constant]->value[part]);
    return key_;
  }

 private:
  std::vector<kernel::Origin> arrays_;
  kernel::Key key_;
  std::uint64_t serial_ = 0;
};

}  // namespace plait::graph

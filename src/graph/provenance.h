// What is known of a graph's nodes and buffers while the program is watched. It is kept beside
// them, so that they are no larger for it. The device's lock must be held.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "graph/node.h"
#include "runtime/watching.h"

namespace plait::graph {

struct Anomaly;

struct Provenance {
  struct Recording {
    const runtime::Site* site = nullptr;
    bool is_inspected = false;  // Whether its thread was detecting anomalies.
  };

  Recording of(const Node& node) const {
    const auto found = pending.find(&node);
    return found == pending.end() ? Recording() : found->second;
  }

  /// Once a node is no longer pending, or a buffer dies.
  void forget(const Node& node) noexcept { drop(pending, &node); }
  void forget(Storage& storage) noexcept {
    drop(writers, &storage);
    drop(anomalies, &storage);
  }

  std::unordered_map<const Node*, Recording> pending;
  std::unordered_map<Storage*, std::vector<std::uint64_t>> writers;  // See Activity::step.
  std::unordered_map<Storage*, std::shared_ptr<const Anomaly>> anomalies;

 private:
  /// With no watch left the whole table goes, so that nothing is looked up in it again.
  static void drop(auto& table, auto* key) noexcept {
    if (table.empty()) return;
    if (runtime::Watch::any()) {
      table.erase(key);
    } else {
      table.clear();
    }
  }
};

}  // namespace plait::graph

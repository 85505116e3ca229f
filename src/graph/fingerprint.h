// A node's fingerprint tells whether two nodes hold the same value, without a look at either. It is
// how a checkpoint finds that its function, run again, has read something else than at first.
//
// A new node gets one that no other has, which a copy keeps and a write changes. Within a
// FingerprintScope it is instead a hash of how the node was made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "graph/node.h"

namespace plait::graph {

/// It holds for the nodes that this thread makes.
class [[nodiscard]] FingerprintScope : Pinned {
 public:
  FingerprintScope();
  ~FingerprintScope();

  static bool is_open();

 private:
  bool outer_;
};

inline void mix_fingerprint(Node& node, std::uint64_t word) {
  constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  const std::uint64_t product = node.fingerprint * kOddMultiplier;
  node.fingerprint = ((product ^ product >> 32) + word) * kOddMultiplier + 1;
}

void mix_fingerprint(Node& node, const Layout& layout);
void mix_fingerprint(Node& node, std::span<const std::byte> bytes);

}  // namespace plait::graph

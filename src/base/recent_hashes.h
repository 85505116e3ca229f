#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace plait {

/// Remembers about the last thousand hashes, so that a cache can admit only what comes twice.
class RecentHashes {
 public:
  /// Whether it was among them already.
  bool add(std::size_t hash) {
    auto& set = sets_[hash % sets_.size()];
    if (std::ranges::count(set, hash) > 0) return true;
    std::ranges::rotate(set, set.end() - 1);
    set.front() = hash;
    return false;
  }

 private:
  std::array<std::array<std::size_t, 4>, 256> sets_{};  // Each has its latest first.
};

}  // namespace plait

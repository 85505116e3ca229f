// Compiled kernels, found by their structure.
#pragma once

#include <atomic>
#include <cstdint>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "kernel/fault_points.h"
#include "kernel/program.h"

namespace plait::kernel {

/// All that a compiled kernel depends on, which leaves out scalars, extents, strides and offsets;
/// or all that a recording of launches does.
class Key {
 public:
  void clear() { words_.clear(); }

  template <class... Fields>
  void add(Fields... fields) {
    (words_.push_back(static_cast<std::uint64_t>(fields)), ...);
  }

  /// Adds the code and the stores.
  void add_code(const Program& program);
  /// Adds those, and each operand's dtype and level.
  void add_structure(const Program& program);

  bool operator==(const Key&) const = default;

  struct Hash {
    std::size_t operator()(const Key& key) const;
  };

 private:
  std::vector<std::uint64_t> words_;
};

/// The misses of every KernelCache.
std::atomic<std::int64_t>& kernels_compiled();

template <class Kernel>
class KernelCache {
 public:
  bool contains(const Key& key) const { return kernels_.contains(key); }

  /// `on_full` runs before the kernels are thrown away to make room.
  template <class Compile, class OnFull>
  const Kernel& find(const Key& key, Compile compile, OnFull on_full) {
    if (const auto hit = kernels_.find(key); hit != kernels_.end()) return hit->second;
    if (kernels_.size() >= kCapacity) {
      on_full();
      kernels_.clear();
    }
    reach(FaultPoint::compile);
    const Kernel& kernel = kernels_.emplace(key, compile()).first->second;
    ++kernels_compiled();
    return kernel;
  }

 private:
  /// Bounds the memory of a program that never repeats itself. Real ones have a few hundred
  /// kernels.
  static constexpr std::size_t kCapacity = 8192;

  std::unordered_map<Key, Kernel, Key::Hash> kernels_;
};

}  // namespace plait::kernel

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backend/cpu/jit/loop.h"
#include "base/immortal.h"
#include "os/memory.h"

namespace plait::cpu::jit {

enum class Policy : std::uint8_t { never, when_hot, always };

/// When loops are assembled: as `PLAIT_JIT` or `set_policy` says. It is `never` without AVX2, and
/// once the system has refused executable memory.
Policy policy();
void set_policy(Policy policy);

/// Loops in pages of their own, which are never writable and executable at once.
class MachineCode : Pinned {
 public:
  MachineCode(os::Pages pages, std::vector<std::size_t> entries);
  ~MachineCode();

  /// Null if the system gives no such pages.
  static std::unique_ptr<MachineCode> assemble(std::span<const Loop> loops);

  /// The bytes of all that is alive in this process.
  static std::int64_t total_bytes();

  Function function(std::size_t loop) const;
  std::int64_t bytes() const { return pages_.get_deleter().bytes; }

 private:
  os::Pages pages_;
  std::vector<std::size_t> entries_;
};

}  // namespace plait::cpu::jit

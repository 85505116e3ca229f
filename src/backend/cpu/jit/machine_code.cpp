#include "backend/cpu/jit/machine_code.h"

#include <atomic>
#include <cstring>
#include <string>
#include <utility>

#include "backend/cpu/jit/loop_writer.h"
#include "backend/cpu/simd/simd.h"
#include "base/environment.h"
#include "base/fail.h"
#include "os/memory.h"

namespace plait::cpu::jit {
namespace {

/// Before the first loop, since Clang's UBSan reads what comes before a function that is called.
constexpr std::int64_t kMargin = kLine;

std::atomic<std::int64_t> mapped_bytes;

/// Those of the interpreter's own loops, or zero if there is no assembler for them.
int vector_bytes() {
  const std::string name = PLAIT_WITH_JIT ? instruction_set() : "";
  return name == "AVX-512" ? 64 : name == "AVX2" ? 32 : 0;
}

Policy policy_in_environment() {
  const std::string value = environment("PLAIT_JIT").value_or("1");
  if (value != "0" && value != "1" && value != "always")
    fail<ValueError>("PLAIT_JIT: '{}' is not 0, 1 or always", value);
  if (value == "0" || vector_bytes() == 0) return Policy::never;
  return value == "1" ? Policy::when_hot : Policy::always;
}

std::atomic<Policy>& chosen_policy() {
  static std::atomic<Policy> chosen = policy_in_environment();
  return chosen;
}

}  // namespace

Policy policy() { return chosen_policy().load(std::memory_order_relaxed); }

void set_policy(Policy policy) { chosen_policy() = vector_bytes() == 0 ? Policy::never : policy; }

std::unique_ptr<MachineCode> MachineCode::assemble([[maybe_unused]] std::span<const Loop> loops) {
  Assembly assembly;
#if PLAIT_WITH_JIT
  assembly = write_loops(loops, vector_bytes());
#endif
  os::Pages pages = os::map_pages(kMargin + std::ssize(assembly.bytes));
  if (pages == nullptr) return nullptr;
  std::memcpy(pages.get() + kMargin, assembly.bytes.data(), assembly.bytes.size());
  const os::Grant grant = os::make_executable(pages);
  if (grant == os::Grant::forbidden) set_policy(Policy::never);
  if (grant != os::Grant::given) return nullptr;
  return std::make_unique<MachineCode>(std::move(pages), std::move(assembly.entries));
}

MachineCode::MachineCode(os::Pages pages, std::vector<std::size_t> entries)
    : pages_(std::move(pages)), entries_(std::move(entries)) {
  mapped_bytes += bytes();
}

MachineCode::~MachineCode() { mapped_bytes -= bytes(); }

std::int64_t MachineCode::total_bytes() { return mapped_bytes; }

Function MachineCode::function(std::size_t loop) const {
  return reinterpret_cast<Function>(pages_.get() + kMargin + entries_[loop]);
}

}  // namespace plait::cpu::jit

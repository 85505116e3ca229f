#include "backend/cpu/jit/machine_code.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <string>

#include "backend/cpu/jit/loop_writer.h"
#include "backend/cpu/simd/simd.h"
#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/fail.h"

namespace plait::cpu::jit {
namespace {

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
  auto code = std::make_unique<MachineCode>();
  const std::int64_t bytes = round_up(std::ssize(assembly.bytes), ::sysconf(_SC_PAGESIZE));
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  mapped_bytes += bytes;
  code->pages_ = {static_cast<std::byte*>(pages), {bytes}};
  code->entries_ = std::move(assembly.entries);
  std::memcpy(pages, assembly.bytes.data(), assembly.bytes.size());
  if (::mprotect(pages, bytes, PROT_READ | PROT_EXEC) == 0) return code;
  if (errno != ENOMEM) set_policy(Policy::never);
  return nullptr;
}

std::int64_t MachineCode::total_bytes() { return mapped_bytes; }

Function MachineCode::function(std::size_t loop) const {
  return reinterpret_cast<Function>(pages_.get() + entries_[loop]);
}

void MachineCode::Unmap::operator()(std::byte* pages) const {
  ::munmap(pages, bytes);
  mapped_bytes -= bytes;
}

}  // namespace plait::cpu::jit

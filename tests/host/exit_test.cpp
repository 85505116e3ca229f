#include <gtest/gtest.h>

#include <cstdlib>

#include "backend/gpu/process.h"

namespace plait::test {
namespace {

using kernel::Memory;
using kernel::Workspace;

/// It only knows whether it has been waited for.
struct BusyBackend final : kernel::Backend {
  const kernel::Properties& properties() const override { return own; }
  Memory allocate(std::int64_t /*bytes*/) override { return nullptr; }
  void free(Memory /*memory*/, std::int64_t /*bytes*/) noexcept override {}
  void upload(Memory /*to*/, std::int64_t /*at*/, std::span<const std::byte> /*from*/) override {}
  void download(std::span<std::byte> /*to*/, Memory /*from*/, std::int64_t /*at*/) override {}
  void run(const kernel::Program& /*kernel*/, Workspace /*workspace*/) override {}
  void run(const kernel::Contraction& /*kernel*/, Workspace /*workspace*/) override {}
  void run(const kernel::Scatter& /*kernel*/, Workspace /*workspace*/) override {}
  void run(const kernel::Attention& /*kernel*/, Workspace /*workspace*/) override {}
  void run(const kernel::Scan& /*kernel*/, Workspace /*workspace*/) override {}
  void run(const kernel::Sort& /*kernel*/, Workspace /*workspace*/) override {}
  void synchronize() override { is_busy = false; }

  kernel::Properties own;
  bool is_busy = true;
};

[[noreturn]] void exit_beside_a_late_static() {
  static BusyBackend backend;
  gpu::drain_at_exit(backend);
  std::atexit([] { std::_Exit(backend.is_busy ? 1 : 7); });
  std::exit(1);
}

TEST(Exit, AProcessMayExitAfterADriverHasMadeMoreStatics) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_beside_a_late_static(), testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace plait::test

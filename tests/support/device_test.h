// The fixture of the suite that every backend runs.
#pragma once

#include <gtest/gtest.h>
#include <plait/plait.h>

#include <optional>
#include <string>

#include "support/expect.h"

namespace plait::test {

/// Makes its parameter the default device, or skips the test if there is no such device. A
/// backend that PLAIT_TEST_REQUIRES names fails instead.
class DeviceTest : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override;

  static bool on_host() { return Device(GetParam()) == Device("cpu"); }

  /// Whether the CPU imitates this GPU. It then takes a minute to compile a large tile of
  /// cooperative matrices.
  static bool is_imitated() {
    return device_info(GetParam()).name.find("llvmpipe") != std::string::npos;
  }

 private:
  std::optional<DeviceScope> scope_;
};

/// Sets fusion while it lives.
class FusionScope {
 public:
  explicit FusionScope(bool enabled) { set_fusion_enabled(enabled); }
  FusionScope(const FusionScope&) = delete;
  FusionScope& operator=(const FusionScope&) = delete;
  ~FusionScope() { set_fusion_enabled(before_); }

 private:
  bool before_ = fusion_enabled();
};

/// While it lives, small work on the CPU is either done directly, or planned as large work is.
class DirectScope {
 public:
  explicit DirectScope(bool enabled);
  DirectScope(const DirectScope&) = delete;
  DirectScope& operator=(const DirectScope&) = delete;
  ~DirectScope();

 private:
  bool before_;
};

/// For tests that count the planner's kernels or bytes, which PLAIT_FUSION=0 would change.
class FusedTest : public DeviceTest {
  FusionScope fusion_{true};
  DirectScope direct_{false};
};

/// Stored values from [0.5, 1.5), different at each call.
Tensor sample(const Shape& shape, DType dtype = float32);

/// 0, 1, 2 and so on, stored in row-major order.
Tensor counting(const Shape& shape, DType dtype = int64);

/// What `work` adds to the counts. `peak_bytes` is over what was in use before.
template <class Work>
Stats cost_of(const Work& work) {
  reset_stats();
  const std::int64_t before = stats().bytes_in_use;
  work();
  Stats cost = stats();
  cost.bytes_in_use -= before;
  cost.peak_bytes -= before;
  return cost;
}

}  // namespace plait::test

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are class names.
/// Declares a suite with the given fixture, and runs it on the backends that are named.
#define PLAIT_SUITE_ON(Suite, Fixture, ...)                         \
  class Suite : public Fixture {};                                  \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values(__VA_ARGS__), \
                           [](const auto& each) { return std::string(each.param); })
#define PLAIT_GPUS "cuda", "rocm", "vulkan", "webgpu"
#define PLAIT_DEVICE_SUITE(Suite, Fixture) PLAIT_SUITE_ON(Suite, Fixture, "cpu", PLAIT_GPUS)
// NOLINTEND(bugprone-macro-parentheses)

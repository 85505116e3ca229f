#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <plait/error.h>

#include <string_view>

#if PLAIT_WITH_VULKAN
#include "support/vulkan_devices.h"
#endif

#if PLAIT_WITH_WEBGPU
#include "support/webgpu_devices.h"
#endif

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == "--baseline") hwy::DisableTargets(~HWY_STATIC_TARGET);
  try {
#if PLAIT_WITH_VULKAN
    if (mode == "--least-vulkan")
      plait::test::lower_to_minimums(plait::vulkan::usable_devices().front());
#endif
#if PLAIT_WITH_WEBGPU
    if (mode == "--least-webgpu")
      plait::test::lower_to_defaults(plait::webgpu::usable_adapters().front());
#endif
  } catch (const plait::DeviceError&) {  // NOLINT(bugprone-empty-catch): each test says why.
  }
  return RUN_ALL_TESTS();
}

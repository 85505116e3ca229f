#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <string_view>

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (argc > 1 && std::string_view(argv[1]) == "--baseline") {
    hwy::DisableTargets(~HWY_STATIC_TARGET);
  }
  return RUN_ALL_TESTS();
}

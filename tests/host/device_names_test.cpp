#include <gtest/gtest.h>
#include <plait/plait.h>

#include "support/expect.h"

namespace plait::test {
namespace {

TEST(DeviceNames, AreParsedAndPrinted) {
  EXPECT_EQ(to_string(Device("cpu")), "cpu");
  EXPECT_EQ(to_string(Device("cuda")), "cuda:0");
  EXPECT_EQ(Device("cuda:3").index(), 3);
  EXPECT_FAILS(DeviceError, "no backend named 'gpu'; there are cpu, cuda, vulkan, rocm, webgpu",
               Device("gpu"));
  for (const char* name : {"cuda:", "cuda:-1", "cuda:1x", "cuda:999"}) {
    EXPECT_FAILS(DeviceError, "needs an index", Device(name));
  }
}

TEST(DeviceNames, AnAbsentDeviceIsRefusedWhenUsed) {
  EXPECT_EQ(devices().front(), Device("cpu"));
  EXPECT_FAILS(DeviceError, "cuda:63 is not available: ", zeros({1}, "cuda:63"));
  EXPECT_FAILS(DeviceError, "not available", set_default_device("cpu:1"));
  EXPECT_FALSE(zeros({1}, "cpu").can_transfer_to("cuda:63"));
}

TEST(Settings, RefuseNonsense) {
  EXPECT_FAILS(ValueError, "0 is not from 1 to 1024", set_num_threads(0));
  EXPECT_FAILS(DTypeError, "int32 is not a real floating dtype", set_default_float(int32));
  EXPECT_FAILS(ValueError, "negative", set_cache_limit("cpu", -1));
  EXPECT_FAILS(DTypeError, "no dtype named 'float'", parse_dtype("float"));
}

}  // namespace
}  // namespace plait::test

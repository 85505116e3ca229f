// What is true of every GPU, and has no meaning on the CPU.
#include "support/device_test.h"
#include "support/scratch_folder.h"

namespace plait::test {
namespace {

PLAIT_SUITE_ON(Gpu, DeviceTest, PLAIT_GPUS);

TEST_P(Gpu, MixingDevicesNamesBoth) {
  const Tensor here = ones({1, 1});
  const Tensor there = ones({1, 1}, "cpu");
  const std::string name = to_string(here.device());
  EXPECT_FAILS(DeviceError,
               "add: operands are on cpu and " + name + "; move one with .to(\"" + name + "\")",
               there + here);
  EXPECT_FAILS(DeviceError, "matmul: operands are on", matmul(here, there));
  EXPECT_FAILS(DeviceError, "concat: operands are on", concat({here, there}));
  EXPECT_FAILS(DeviceError, "operands are on", here[arange(1, "cpu")]);
}

TEST_P(Gpu, TensorsMoveToAndFromEveryEarlierDevice) {
  const Tensor x = flip(counting({300, 70}, int32).T()) * 2;
  for (const Device other : devices()) {
    if (other == x.device()) break;
    const Tensor there = x.to(other);
    EXPECT_EQ(there.device(), other);
    EXPECT_TRUE(same(there, x)) << other;
    EXPECT_TRUE(same((there + 1).to(GetParam()), x + 1)) << other;
  }
}

TEST_P(Gpu, CompiledKernelsGoToTheCacheFolder) {
  if (default_device().backend() == "webgpu") GTEST_SKIP() << "wgpu hands out no binary to keep";
  const ScratchFolder folder;
  const std::string before = cache_dir();
  const Tensor x = sample({3, 5, 7}, bfloat16);
  synchronize(x + 1);
  set_cache_dir(folder.path());
  const Stats cost = cost_of([&] { synchronize(atanh(flip(x, 1))); });
  set_cache_dir(before);
  EXPECT_EQ(cost.kernels_compiled, 1);
  EXPECT_EQ(folder.count(), 1);
}

TEST_P(Gpu, AKernelMayHaveMoreBlocksThanOneDispatchTakes) {
  const std::int64_t count = 65'536 * 512 + 777;
  const Tensor x = astype(arange(count), uint8);
  eval(x);
  EXPECT_HOLDS(x[Slice(-2, {})], {(count - 2) % 256, (count - 1) % 256});
  EXPECT_EQ(sum(x).item(), count / 256 * 32'640 + 36);
}

TEST_P(Gpu, ManyReductionsFitInSharedMemory) {
  const FusionScope fusion(true);
  const Tensor x = counting({64, 40}, float64);
  Tensor total = zeros({40}, float64);
  for (int i = 1; i <= 28; ++i) total += max(x * i, 0);
  EXPECT_TRUE(same(total, x[-1] * 406));
}

}  // namespace
}  // namespace plait::test

// A user's own WGSL.
#include <plait/webgpu.h>

#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_SUITE_ON(OwnWgsl, DeviceTest, "webgpu");

constexpr std::string_view kAddProduct = R"wgsl(
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> total: array<f32>;

@compute @workgroup_size(64) fn add_product(@builtin(global_invocation_id) id: vec3u) {
  if id.x < arrayLength(&total) { total[id.x] += a[id.x] * b[id.x]; }
}
)wgsl";

TEST_P(OwnWgsl, RunsBetweenPlaitsKernels) {
  const Tensor x = counting({10, 13}, float32);
  const Tensor result = webgpu::run(kAddProduct, {x.T(), full({130}, 2.0)}, {x.T() + 1}, {3})[0];
  EXPECT_TRUE(same(result - 1, 3 * x.T()));
}

TEST_P(OwnWgsl, ChangesNoOtherTensor) {
  const Tensor x = counting({4}, float32);
  const Tensor pending = x + 1;
  EXPECT_HOLDS(webgpu::run(kAddProduct, {x, x}, {x}, {1})[0], {0, 2, 6, 12});
  EXPECT_HOLDS(x, {0, 1, 2, 3});
  EXPECT_HOLDS(pending, {1, 2, 3, 4});
}

TEST_P(OwnWgsl, AnOutputThatIsMovedInIsNotCopied) {
  const Tensor x = counting({1000}, float32);
  std::vector<Tensor> totals{counting({1000}, float32)};
  const Stats cost = cost_of([&] {
    for (int i = 0; i < 3; ++i) totals = webgpu::run(kAddProduct, {x, x}, std::move(totals), {16});
  });
  EXPECT_EQ(cost.peak_bytes, 0);
  EXPECT_EQ(cost.host_transfers, 0);
  EXPECT_TRUE(same(totals[0], x + 3 * x * x));
}

TEST_P(OwnWgsl, SeesEachTensorsLengthAndThreeAxes) {
  constexpr std::string_view kSizes = R"wgsl(
@group(0) @binding(0) var<storage, read> bytes: array<u32>;
@group(0) @binding(1) var<storage, read_write> sizes: vec4u;
@compute @workgroup_size(1) fn main(@builtin(num_workgroups) groups: vec3u) {
  sizes = vec4u(groups, arrayLength(&bytes));
})wgsl";
  EXPECT_HOLDS(webgpu::run(kSizes, {ones({9}, uint8)}, {zeros({4}, uint32)}, {2, 3, 4})[0],
               {2, 3, 4, 3});
}

TEST_P(OwnWgsl, AMistakeIsNamedAndLosesNoWork) {
  const Tensor x = counting({4}, float32);
  const Tensor queued = x * 2;
  eval(queued);
  EXPECT_FAILS(ValueError, "nonsense", webgpu::run("nonsense", {}, {x}, {1}));
  EXPECT_FAILS(ValueError, "binding: 1", webgpu::run(kAddProduct, {x}, {x}, {1}));
  EXPECT_FAILS(ValueError, "binding: 2", webgpu::run(kAddProduct, {x, x, x}, {x}, {1}));
  EXPECT_FAILS(ValueError, "workgroups, not 4294967296",
               webgpu::run(kAddProduct, {x, x}, {x}, {1L << 32}));
  EXPECT_FAILS(ValueError, "41 buffers are past the limit",
               webgpu::run(kAddProduct, std::vector(40, x), {x}, {1}));
  // This one is found only as the commands are recorded.
  constexpr std::string_view kTooLong = R"wgsl(
@group(0) @binding(0) var<storage, read_write> hundred: array<f32, 100>;
@compute @workgroup_size(1) fn main() { hundred[99] = 1; })wgsl";
  EXPECT_FAILS(ValueError, "400", webgpu::run(kTooLong, {}, {x}, {1}));
  EXPECT_FAILS(ValueError, "needs an output", webgpu::run(kAddProduct, {x}, {}, {1}));
  EXPECT_FAILS(ShapeError, "one to three axes", webgpu::run(kAddProduct, {x, x}, {x}, {}));
  EXPECT_FAILS(ShapeError, "cannot be bound", webgpu::run(kAddProduct, {x, ones({0})}, {x}, {1}));
  EXPECT_FAILS(DeviceError, "operands are on cpu and webgpu:0",
               webgpu::run(kAddProduct, {x, x.to("cpu")}, {x}, {1}));
  EXPECT_FAILS(DeviceError, "cpu is not a WebGPU device",
               webgpu::run(kAddProduct, {}, {x.to("cpu")}, {1}));
  EXPECT_HOLDS(queued + x, {0, 3, 6, 9});
}

}  // namespace
}  // namespace plait::test

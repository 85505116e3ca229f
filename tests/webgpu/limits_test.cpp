// A device that was asked for WebGPU's default limits, to which wgpu holds it.
#include "support/device_test.h"
#include "support/webgpu_devices.h"

namespace plait::test {
namespace {

class StandardTest : public FusedTest {
 protected:
  void SetUp() override {
    FusedTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    scope_.emplace(standard_webgpu_device());
  }

  void TearDown() override { scope_.reset(); }

 private:
  std::optional<DeviceScope> scope_;
};

PLAIT_SUITE_ON(DefaultLimits, StandardTest, "webgpu");

std::vector<Tensor> multiples(const Shape& shape, int count) {
  std::vector<Tensor> all;
  for (int i = 1; i <= count; ++i) {
    all.push_back(counting(shape, int32) * i);
    eval(all.back());
  }
  return all;
}

TEST_P(DefaultLimits, AFormulaOfManyTensorsIsCutIntoKernelsOfEightBuffers) {
  const std::vector<Tensor> terms = multiples({50}, 20);
  Tensor total = terms[0];
  for (const Tensor& term : terms) total = where(term > terms[1], total + term, total);
  EXPECT_TRUE(same(total, terms[0] * 208));
}

TEST_P(DefaultLimits, ManyResultsAreStoredEightBuffersAtATime) {
  const std::vector<Tensor> terms = multiples({50}, 9);
  const Tensor shared = terms[0] + terms[1] + terms[2];
  std::vector<Tensor> results;
  results.reserve(terms.size());
  for (const Tensor& term : terms) results.push_back(shared - term);
  eval(results);
  for (int i = 0; i < 9; ++i) EXPECT_TRUE(same(results[i], terms[0] * (5 - i)));
}

TEST_P(DefaultLimits, ASplitReductionHasABufferForItsParts) {
  const std::vector<Tensor> terms = multiples({40'000}, 8);
  for (std::size_t count = 4; count <= terms.size(); ++count) {
    Tensor total = terms[0];
    for (std::size_t i = 1; i < count; ++i) total += terms[i];
    EXPECT_EQ(max(total).item(), 39'999 * count * (count + 1) / 2);
    EXPECT_EQ(total[-1].item(), 39'999 * count * (count + 1) / 2);
  }
}

TEST_P(DefaultLimits, ATensorIsAtMostOneBinding) {
  constexpr std::int64_t kBinding = 128 << 20;
  const Tensor largest = astype(arange(kBinding), uint8);
  eval(largest);
  EXPECT_HOLDS(largest[Slice(-2, {})], {254, 255});
  EXPECT_FAILS(OutOfMemoryError, "limit for one tensor is 134217728",
               eval(astype(arange(kBinding + 1), uint8)));
}

TEST_P(DefaultLimits, BytesMoveAtAnyOffset) {
  std::vector<std::uint8_t> bytes((8 << 20) + 7);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 251;
  const Tensor x = asarray(bytes);
  for (const int first : {0, 1, 2, 3}) {
    EXPECT_TRUE(x[Slice(first, {})].to_vector<std::uint8_t>() ==
                std::vector(bytes.begin() + first, bytes.end()));
  }
}

TEST_P(DefaultLimits, ForeignMemoryIsRefused) {
  const float value = 1;
  const Loan loan = borrow({.data = &value, .shape = {1}, .device = default_device()});
  EXPECT_FAILS(DeviceError, "memory that is not plait's own", (loan.tensor() + 1).item());
  EXPECT_HOLDS(arange(2) + 1, {1, 2});
}

}  // namespace
}  // namespace plait::test

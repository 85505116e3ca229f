// tests/python/test_quantized.py compares the formats themselves with the gguf package's.
#include <cmath>

#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(QuantizedWeights, DeviceTest);
PLAIT_SUITE_ON(QuantizedOnCpu, DeviceTest, "cpu");
PLAIT_DEVICE_SUITE(FusedQuantized, FusedTest);

constexpr std::array kFormats{"q8_0", "q4_0", "q4_1", "q5_0",    "q5_1",
                              "q4_k", "q5_k", "q6_k", "f8_e4m3", "f8_e5m2"};

Quantized made_on_cpu(const char* format, const Shape& shape) {
  const Device device = default_device();
  const DeviceScope host("cpu");
  return quantize(sample(shape) - 1, format).to(device);
}

/// The largest error of `x @ w.T`, over the largest that its terms could add up to.
double product_error(const Tensor& product, const Tensor& x, const Quantized& w) {
  const Tensor rows = astype(x.to("cpu"), float64);
  const Tensor weights = astype(copy(w.to("cpu")), float64);
  const Tensor exact = sum(expand_dims(rows, -2) * weights, -1);
  return max(abs(product.to("cpu") - exact) / sum(abs(expand_dims(rows, -2) * weights), -1)).item();
}

TEST_P(QuantizedWeights, UnpackAsOnTheCpuAndMultiply) {
  for (const char* format : {"q4_0", "q5_k", "q6_k", "f8_e4m3"}) {
    const Quantized w = made_on_cpu(format, {20, 256});
    EXPECT_TRUE(same(dequantize(w), dequantize(w.to("cpu")))) << format;
    const Tensor x = sample({1, 256});
    EXPECT_LT(product_error(nn::linear(x, w), x, w), 1e-6) << format;
  }
}

TEST_P(QuantizedOnCpu, EveryFormatMultipliesAnyNumberOfRows) {
  for (const char* format : kFormats) {
    const Quantized w = made_on_cpu(format, {181, 768});
    for (const int rows : {1, 2, 7, 41}) {
      const Tensor x = sample({rows, 768}) - 1;
      EXPECT_LT(product_error(nn::linear(x, w), x, w), 1e-6) << format << rows;
      const AllowInt8 rounding;
      EXPECT_LT(product_error(matmul(x, w.T()), x, w), 2e-3) << format << rows;
    }
  }
}

TEST_P(QuantizedOnCpu, RoundingLeavesWholeNumbersAloneEvenAtTheLimits) {
  const AllowInt8 rounding;
  for (const char* format : kFormats) {
    const Quantized w = quantize(where(sample({531, 256}) > 0.6, 1.0, -1.0), format);
    for (const int rows : {1, 5}) {
      Tensor x = where(sample({rows, 256}) > 0.55, 127.0, round(sample({rows, 256}) * 50));
      x.at(Slice(), Slice({}, {}, 32)) = -127;
      EXPECT_LT(product_error(nn::linear(x, w), x, w), 3e-6) << format << rows;
      x.at(0, 40) = NAN;
      EXPECT_EQ(count_nonzero(isnan(nn::linear(x, w))).item<int>(), 531) << format << rows;
    }
  }
}

TEST_P(QuantizedWeights, RoundingAFewRowsLosesLittleAndHidesNoNan) {
  for (const auto& [format, rows] :
       {std::pair("q8_0", 3), {"q4_0", 1}, {"q5_1", 1}, {"q4_k", 2}, {"q6_k", 1}}) {
    const Quantized w = made_on_cpu(format, {21, 4352});
    const Tensor x = sample({rows, 4352}) - 1;
    Tensor whole = round(x * 100);
    whole.at(Slice(), Slice(5, {}, 32)) = -127;
    const AllowInt8 rounding;
    const double error = product_error(nn::linear(x, w), x, w);
    EXPECT_LT(error, 1e-3) << format;
    if (default_device() != Device("cpu") && fusion_enabled()) {
      EXPECT_GT(error, 1e-5) << format;
    }
    EXPECT_LT(product_error(nn::linear(whole, w), whole, w), 3e-6) << format;
    for (const double odd : {NAN, INFINITY}) {
      whole.at(0, 4000) = odd;
      EXPECT_EQ(count_nonzero(isfinite(nn::linear(whole, w))).item<int>(), (rows - 1) * 21);
    }
  }
}

TEST_P(FusedQuantized, RoundedRowsKeepTheirFormulasAndBatches) {
  for (const DType dtype : {float32, float16, bfloat16}) {
    const Quantized w = made_on_cpu("q4_0", {2, 24, 96}).to({dtype});
    const Tensor x = astype(sample({2, 2, 96}) - 1, dtype);
    const Tensor bias = astype(sample({24}), dtype);
    const Tensor exact = relu(matmul(x * x, matrix_transpose(dequantize(w))) + bias);
    const AllowInt8 rounding;
    const Tensor rounded = relu(matmul(x * x, matrix_transpose(dequantize(w))) + bias);
    EXPECT_LT(max(abs(rounded - exact)).item(), 0.02 * max(exact).item()) << dtype;
  }
}

TEST_P(FusedQuantized, ComputingTheirValuesKeepsNoneWithThem) {
  for (const char* format : {"q4_k", "f8_e5m2"}) {
    const Quantized w = made_on_cpu(format, {64, 256});
    const std::int64_t before = stats().bytes_in_use;
    EXPECT_TRUE(same(dequantize(w), dequantize(w.to("cpu")))) << format;
    EXPECT_EQ(stats().bytes_in_use, before) << format;
  }
}

TEST_P(FusedQuantized, TrainingOverThemStoresNoFloatsOfTheirs) {
  const Quantized w = made_on_cpu("q4_0", {512, 512});
  const Tensor x = sample({40, 512}).set_requires_grad();
  const Stats cost = cost_of([&] {
    const Tensor y = relu(nn::linear(x, w));
    eval(y);
    const std::int64_t before = stats().bytes_in_use;
    sum(y).backward();
    eval(x.grad());
    EXPECT_LT(stats().bytes_in_use - before, w.size());
  });
  // A GPU may unpack them into its workspace, for one product.
  EXPECT_LT(cost.peak_bytes, w.size() * (on_host() ? 2 : 7));
  EXPECT_LT(cost.bytes_in_use, w.size());
}

TEST_P(QuantizedWeights, RowsArePickedBeforeTheyAreUnpacked) {
  const Quantized w = made_on_cpu("q4_1", {300, 64});
  const Tensor rows = asarray({{299, 0}, {7, 7}});
  EXPECT_TRUE(same(nn::embedding(rows, w), dequantize(w)[rows]));
  EXPECT_TRUE(same(w[Slice(3, 5)], dequantize(w)[Slice(3, 5)]));
  EXPECT_FAILS(IndexError, "300", nn::embedding(rows + 1, w).to_vector<float>());
}

}  // namespace
}  // namespace plait::test

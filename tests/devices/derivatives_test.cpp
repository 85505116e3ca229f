// Every derivative, first and second, against finite differences.
#include <complex>

#include "support/device_test.h"
#include "support/differences.h"

namespace plait::test {
namespace {

/// Each test draws the same points, whichever ran before it.
class SeededTest : public DeviceTest {
 protected:
  SeededTest() { random::seed(1); }

  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (GetParam() == std::string_view("webgpu") && is_imitated())
      GTEST_SKIP() << "derivatives are the same tensor code as on Vulkan, and slower to compile";
  }
};

PLAIT_DEVICE_SUITE(Derivatives, SeededTest);

using Unary = Tensor (*)(Tensor);
using Binary = Tensor (*)(Operand, Operand);

Tensor reals(const Shape& shape, double low = -1.5, double high = 1.5) {
  return random::default_generator()
      .uniform(shape, low, high, {float64, "cpu"})
      .to(default_device());
}

Tensor complexes(const Shape& shape) {
  return (reals(shape, 0.2, 0.8).to("cpu") +
          reals(shape, -0.7, 0.7).to("cpu") * std::complex(0.0, 1.0))
      .to(default_device());
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define EXPECT_DERIVATIVES(formula, ...) \
  EXPECT_TRUE(agrees_with_differences([&](const Tensors& x) { return formula; }, {__VA_ARGS__}))

constexpr auto kAnalytic =
    std::to_array<Unary>({negative, abs,   sign, square, reciprocal, sqrt,  rsqrt, exp,  expm1,
                          log,      log1p, log2, log10,  sin,        cos,   tan,   asin, acos,
                          atan,     sinh,  cosh, tanh,   asinh,      atanh, real,  imag, conj});

TEST_P(Derivatives, OfRealFunctions) {
  for (std::size_t i = 0; i < kAnalytic.size(); ++i)
    EXPECT_DERIVATIVES(kAnalytic[i](x[0]), reals({5}, 0.2, 0.8)) << i;
  EXPECT_DERIVATIVES(acosh(x[0]), reals({5}, 1.2, 3));
  EXPECT_DERIVATIVES(erf(x[0]) + abs(x[0]) + floor(x[0]) * round(x[0]) + ceil(x[0]) * trunc(x[0]),
                     reals({5}));
  EXPECT_DERIVATIVES(pow(x[0], 3) + pow(abs(x[0]), 1.5) + pow(2, x[0]), reals({5}));
}

TEST_P(Derivatives, OfComplexFunctions) {
  for (std::size_t i = 0; i < kAnalytic.size(); ++i)
    EXPECT_DERIVATIVES(kAnalytic[i](x[0]), complexes({5})) << i;
  EXPECT_DERIVATIVES(acosh(x[0]) + acosh(-x[0]), complexes({5}));
  for (const Binary f : std::initializer_list<Binary>{add, subtract, multiply, divide, pow}) {
    EXPECT_DERIVATIVES(f(x[0], x[1]), complexes({2, 1}), complexes({3}));
  }
  EXPECT_DERIVATIVES(x[0] * x[1] + where(x[0] > 0, x[1], 2), reals({3}), complexes({3}));
}

TEST_P(Derivatives, OfBinaryFunctionsThatBroadcast) {
  const std::vector<Binary> all{add,       subtract,     multiply, divide,   pow,
                                remainder, floor_divide, minimum,  maximum,  atan2,
                                hypot,     logaddexp,    copysign, nextafter};
  for (std::size_t i = 0; i < all.size(); ++i)
    EXPECT_DERIVATIVES(all[i](x[0], x[1]), reals({2, 1}, 0.3, 1.5), reals({3})) << i;
  EXPECT_DERIVATIVES(clip(x[0], x[1], x[2]), reals({9}), reals({}, -0.6, -0.4), reals({9}, 0, 1));
}

TEST_P(Derivatives, OfActivations) {
  for (const Unary f : {relu, relu6, selu, sigmoid, silu, mish, hard_swish, softplus})
    EXPECT_DERIVATIVES(f(x[0]), reals({12}, -7, 7));
  EXPECT_DERIVATIVES(gelu(x[0]) + gelu(x[0] * 2, Gelu::tanh), reals({12}));
  EXPECT_DERIVATIVES(elu(x[0], 0.7) + leaky_relu(x[0]) + prelu(x[0], x[1]), reals({12}), reals({}));
  EXPECT_DERIVATIVES(softmax(x[0], 0) + log_softmax(x[0]), reals({3, 4}));
}

TEST_P(Derivatives, OfReductionsAndScans) {
  EXPECT_DERIVATIVES(sum(x[0], {0, 2}) + mean(x[0]) + var(x[0], {0, 2}) + plait::std(x[0]),
                     reals({2, 3, 2}));
  EXPECT_DERIVATIVES(max(x[0], 1, keepdims) * min(x[0]), reals({2, 3, 2}));
  const Tensor with_zeros =
      asarray({{2.0, 0.0, 3.0, 0.5}, {0.0, 1.5, 0.0, 2.0}, {1.0, -2.0, 0.5, 3.0}}, float64);
  for (const Tensor& given : {with_zeros, complexes({3, 4})}) {
    EXPECT_DERIVATIVES(prod(x[0], 1) + sum(x[0]), given);
    EXPECT_DERIVATIVES(cumulative_prod(x[0], 1) + cumulative_sum(x[0], 0), given);
  }
  EXPECT_DERIVATIVES(prod(x[0], {0, 2}), reals({2, 3, 2}));
  EXPECT_DERIVATIVES(diff(x[0], 0, 2), reals({4, 2}));
}

TEST_P(Derivatives, OfViews) {
  EXPECT_DERIVATIVES(reshape(flip(permute_dims(x[0], {2, 0, 1}), {0, 2}), {6, 4}),
                     reals({2, 3, 4}));
  EXPECT_DERIVATIVES((x[0][{Slice(1, {}), Slice({}, {}, -2)}] * x[0][{Slice(0, -1), Slice(0, 3)}]),
                     reals({3, 5}));
  EXPECT_DERIVATIVES(diagonal(x[0], 1, 0, 2) * trace(x[0])[Slice(0, 2)], reals({3, 3, 3}));
  EXPECT_DERIVATIVES(broadcast_to(x[0], {2, 3, 2})[Slice(1, {})], reals({3, 1}));
  EXPECT_DERIVATIVES(stack(unstack(x[0]), 1) + tile(repeat(x[0][0], 10), {2})[Slice(0, 20)],
                     reals({20, 2}));
  EXPECT_DERIVATIVES(concat({x[0], x[1][Slice(0, 0)], roll(x[0], {1}), tril(x[1])}), reals({1, 3}),
                     reals({2, 3}));
  for (const PadMode mode : {PadMode::constant, PadMode::edge, PadMode::reflect, PadMode::wrap})
    EXPECT_DERIVATIVES(pad(x[0], {{1, 4}}, mode), reals({3}));
}

TEST_P(Derivatives, OfIndexedReads) {
  const Tensor i = asarray({{2, 0, 2}, {2, -1, 1}});
  EXPECT_DERIVATIVES(x[0][i], reals({4, 2}));
  EXPECT_DERIVATIVES((x[0][{i, Slice(1, {}), asarray({1, 1, 0})}]), reals({4, 3, 2}));
  EXPECT_DERIVATIVES(take_along_axis(x[0], i), complexes({2, 4}));
  EXPECT_DERIVATIVES(
      take_along_axis(x[0], i[{Slice(), Slice(0, 1)}]) + take_along_axis(x[0][Slice(0, 1)], i),
      reals({2, 4}));
  EXPECT_DERIVATIVES(x[0][x[0] > 0], reals({3, 3}));
  EXPECT_DERIVATIVES((x[0][{Slice(), i}] * x[0][{1, i}] * sum(x[0])), complexes({2, 4}));
  EXPECT_DERIVATIVES(index_add(x[0], i[0], x[1], 1) * x[0], reals({2, 4}), reals({3}));
  EXPECT_DERIVATIVES(top_k(x[0], 2).values, reals({256}));
  EXPECT_DERIVATIVES(sort(x[0], 0) * top_k(x[0], 1).values, reals({4, 3}));
}

TEST_P(Derivatives, OfWrites) {
  const auto written = [](Tensor x, const Tensor& row, const Tensor& number) {
    x.at(1) = row * x[0];
    x.at(Slice(), Slice({}, {}, -2)) *= number;
    x.at(asarray({2, 0, 2}), Slice(1, 3)) = x[{Slice(), Slice(0, 2)}] * 2;
    x.at(Slice(), asarray({3, 1})) += number;
    x.at(x > 1) = number;
    x -= row;
    return x;
  };
  EXPECT_DERIVATIVES(written(x[0], x[1], x[2]), reals({3, 4}), reals({4}), reals({}));
}

TEST_P(Derivatives, OfProducts) {
  EXPECT_DERIVATIVES(matmul(x[0], x[1]), reals({2, 1, 3, 4}), reals({3, 4, 2}));
  EXPECT_DERIVATIVES(matmul(x[0], matmul(x[1], x[0])), complexes({3}), complexes({3, 3}));
  EXPECT_DERIVATIVES(kron(x[0], x[1]) + vecdot(x[0], x[1])[0] + tensordot(x[0], x[1]),
                     reals({2, 2}), reals({2, 2}));
  EXPECT_DERIVATIVES(einsum("iij,jkb,kl,blm->bi", x[0], x[1], x[2], x[3]), reals({2, 2, 3}),
                     reals({3, 4, 2}), complexes({4, 2}), reals({1, 2, 3}));
  const EinsumOptions sliced{.search = {.memory_limit = 20}};
  EXPECT_DERIVATIVES(einsum("ij,jk,ki->", x, sliced), reals({5, 6}), reals({6, 5}), reals({5, 5}));
}

TEST_P(Derivatives, OfEmptyTensors) {
  EXPECT_DERIVATIVES(sum(x[0]) + sum(matmul(x[0], x[1])) + sum(einsum("ij,jk->", x[0], x[1])),
                     reals({2, 0}), reals({0, 3}));
  EXPECT_DERIVATIVES(sum(x[0][zeros({0}, int64)]) + sum(cumulative_prod(x[0][Slice(0, 0)])),
                     reals({2}));
}

TEST_P(Derivatives, OfCheckpointsAndCustomFunctions) {
  const auto nested = [](const Tensors& x) {
    const auto inner = [captured = x[1]](Tensor t) { return tanh(std::move(t) * captured); };
    return checkpoint([=](const Tensor& t) { return sin(checkpoint(inner, t * t)) * t; }, x[0]);
  };
  EXPECT_DERIVATIVES(nested(x), reals({3}), reals({3}));
  const TensorFunction polar =
      custom_vjp([](const Tensors& x) { return Tensors{x[0] * cos(x[1]), x[0] * sin(x[1])}; },
                 [](const Tensors& x, const Tensors& y, const Tensors& g) {
                   return Tensors{(g[0] * y[0] + g[1] * y[1]) / x[0], g[1] * y[0] - g[0] * y[1]};
                 });
  EXPECT_DERIVATIVES(polar(x)[1], reals({3}, 0.5, 1), reals({3}));
}

TEST_P(Derivatives, OfConvolutionAndPooling) {
  EXPECT_DERIVATIVES(nn::conv2d(x[0], x[1], x[2],
                                {.stride = {2, 1}, .padding = 1, .dilation = {1, 2}, .groups = 2}),
                     reals({2, 4, 5, 4}), reals({6, 2, 3, 2}), reals({6}));
  EXPECT_DERIVATIVES(nn::conv1d(x[0], x[1], {}, {.same = true}), reals({2, 5}), reals({3, 2, 4}));
  EXPECT_DERIVATIVES(nn::max_pool2d(x[0], 3, {.stride = 2, .padding = 1}) +
                         nn::avg_pool2d(x[0], 2, {.ceil_mode = true}),
                     reals({2, 5, 5}));
  EXPECT_DERIVATIVES(nn::adaptive_avg_pool2d(x[0], {3, 2}) + nn::adaptive_max_pool2d(x[0], {3, 2}),
                     reals({1, 5, 4}));
  EXPECT_DERIVATIVES(
      nn::interpolate(x[0], {5, 2}, nn::Resize::linear) + nn::interpolate(x[0], {5, 2}),
      reals({1, 1, 2, 3}));
}

TEST_P(Derivatives, OfAttentionInSeveralBlocks) {
  const Tensors given{reals({2, 260, 2}), reals({2, 200, 2}), reals({200, 3})};
  const Tensor mask = reals({200}) > -1;
  const auto in_blocks = [&](const Tensors& x) {
    return nn::attention(x[0], x[1], x[2], {.mask = mask, .causal = true, .scale = 1});
  };
  const Tensor e = tril(exp(matmul(given[0], matrix_transpose(given[1]))), -60) * mask;
  const Tensor plain = matmul(e / maximum(sum(e, -1, keepdims), 1e-300), given[2]);
  EXPECT_TRUE(near(in_blocks(given), plain.to_vector<double>(), 1e-12));
  EXPECT_TRUE(agrees_with_differences(in_blocks, given));
}

TEST_P(Derivatives, OfNormsAttentionAndLosses) {
  EXPECT_DERIVATIVES(nn::layer_norm(x[0], 4, x[1], x[2]) + nn::rms_norm(x[0], 4, x[1]),
                     reals({3, 4}), reals({4}), reals({4}));
  EXPECT_DERIVATIVES(nn::batch_norm(x[0], {}, {}, x[1], x[2], {.training = true}), reals({3, 2, 2}),
                     reals({2}), reals({2}));
  EXPECT_DERIVATIVES(nn::attention(x[0], x[1], x[2], {.mask = x[3], .causal = true}),
                     reals({2, 3, 2}), reals({1, 4, 2}), reals({4, 3}), reals({4}));
  EXPECT_DERIVATIVES(nn::cross_entropy(nn::linear(nn::embedding(asarray({1, 0, 1}), x[0]), x[0]),
                                       asarray({2, -100, 0}), {.label_smoothing = 0.1}),
                     reals({3, 2}));
  EXPECT_DERIVATIVES(nn::huber_loss(x[0], x[1]) + nn::binary_cross_entropy_with_logits(x[0], x[1]) +
                         nn::kl_div(x[0], x[1]),
                     reals({6}), reals({6}, 0.1, 0.9));
}

}  // namespace
}  // namespace plait::test

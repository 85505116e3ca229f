// The C++ side of vmap, jvp and the Jacobians. tests/python/test_transforms.py has the breadth.
#include <map>
#include <string>

#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Transforms, DeviceTest);

using Weights = std::map<std::string, Tensor>;

Tensor floats(const NestedList& values) { return asarray(values, float32); }

TEST_P(Transforms, VmapTakesAnAxisForEachArgument) {
  const Tensor x = floats({{1, 2, 3}, {4, 5, 6}});
  const auto scaled = [](const Tensor& a, const Tensor& b, int by) { return dot(a, b) * by; };
  EXPECT_HOLDS(vmap(scaled, {0, std::nullopt, std::nullopt})(x, floats({1, 0, 1}), 2), {8, 20});
  EXPECT_HOLDS(vmap(scaled, 1)(x, x, 1), {17, 29, 45});
  EXPECT_THROW(vmap(scaled, {0, 1, std::nullopt})(x, x, 1), ShapeError);
  EXPECT_THROW(vmap(scaled, {0, 0})(x, x, 1), ValueError);

  const auto [sums, copies] =
      vmap([](const Tensor& a) { return std::pair(sum(a), a); }, 0, {0, 1})(x);
  EXPECT_HOLDS(sums, {6, 15});
  EXPECT_HOLDS(copies, {{1, 4}, {2, 5}, {3, 6}});
  EXPECT_EQ(vmap([] { return random::default_generator().normal({2}); }, 0, 0, 5)().shape(),
            Shape({5, 2}));
}

TEST_P(Transforms, EachExampleHasItsOwnGradients) {
  const auto loss = [](const Weights& w, const Tensor& x) {
    return square(dot(w.at("slope"), x) + w.at("bias"));
  };
  const Weights weights{{"slope", floats({1, -1})}, {"bias", floats(1)}};
  const auto [values, gradients] =
      vmap(value_and_grad(loss), {std::nullopt, 0})(weights, floats({{3, 1}, {1, 3}}));
  EXPECT_HOLDS(values, {9, 1});
  EXPECT_HOLDS(gradients.at("slope"), {{18, 6}, {-2, -6}});
  EXPECT_HOLDS(gradients.at("bias"), {6, -2});
}

TEST_P(Transforms, BackwardSumsOverExamples) {
  const Tensor w = floats({1, 2}).set_requires_grad();
  sum(vmap([&](const Tensor& x) { return dot(w, x); })(floats({{3, 1}, {1, 5}}))).backward();
  EXPECT_HOLDS(w.grad(), {4, 6});
}

TEST_P(Transforms, ACopyMayBeWrittenToButNotTheOriginal) {
  Tensor outside = floats({7, 8});
  const auto on_copy = [&](const Tensor& x) {
    Tensor own = outside;
    own.at(0) = x;
    return own;
  };
  EXPECT_HOLDS(vmap(on_copy)(floats({1, 2})), {{1, 8}, {2, 8}});
  EXPECT_THROW(vmap([&](const Tensor& x) { return outside += x; })(floats({1, 2})), ValueError);
  EXPECT_HOLDS(outside, {7, 8});
}

TEST_P(Transforms, AMappedTensorIsNeitherReadNorKept) {
  const Tensor x = floats({1, 2});
  const auto read = [&](const std::function<void(Tensor)>& reader) {
    vmap([&](const Tensor& own) { return reader(own), own; })(x);
  };
  EXPECT_THROW(read([](const Tensor& own) { own.item(); }), ValueError);
  EXPECT_THROW(read([](const Tensor& own) { own.to_vector<float>(); }), ValueError);
  EXPECT_THROW(read([](const Tensor& own) { native_pointer(own); }), ValueError);
  EXPECT_THROW(read([](Tensor own) { mutable_native_pointer(own); }), ValueError);
  Tensor kept;
  read([&](const Tensor& own) { kept = own; });
  EXPECT_THROW(kept + 1, ValueError);
}

TEST_P(Transforms, ForwardModeAndJacobians) {
  const auto f = [](const Tensor& x) { return x * x[0]; };
  const Tensor x = floats({2, 3});
  const auto [value, slope] = jvp(f, x, floats({1, 10}));
  EXPECT_HOLDS(value, {4, 6});
  EXPECT_HOLDS(slope, {4, 23});
  EXPECT_HOLDS(jacobian(f)(x), {{4, 0}, {3, 2}});
  EXPECT_HOLDS(hessian([&](const Tensor& at) { return sum(f(at)); })(x), {{2, 1}, {1, 0}});

  const auto product = [](const Tensors& xs) { return xs[0] * xs[0] * xs[1]; };
  const std::vector<Tensors> blocks = hessian(product)(Tensors{floats(3), floats(5)});
  EXPECT_HOLDS(stack({stack(blocks[0]), stack(blocks[1])}), {{10, 6}, {6, 0}});
}

}  // namespace
}  // namespace plait::test

#include "support/device_test.h"

#include "base/environment.h"
#include "graph/direct_evaluator.h"

namespace plait::test {

void DeviceTest::SetUp() {
  try {
    scope_.emplace(GetParam());
  } catch (const DeviceError& error) {
    ASSERT_EQ(environment("PLAIT_TEST_REQUIRES").value_or("").find(GetParam()), std::string::npos)
        << error.what();
    GTEST_SKIP() << error.what();
  }
}

DirectScope::DirectScope(bool enabled) : before_(graph::direct_enabled()) {
  graph::set_direct_enabled(enabled);
}

DirectScope::~DirectScope() { graph::set_direct_enabled(before_); }

Tensor sample(const Shape& shape, DType dtype) {
  static random::Generator generator(2026);
  Tensor x = generator.uniform(shape, 0.5, 1.5, {dtype, "cpu"}).to(default_device());
  eval(x);
  return x;
}

Tensor counting(const Shape& shape, DType dtype) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  std::vector<std::int64_t> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = i;
  Tensor x = asarray(values, shape, {dtype, "cpu"}).to(default_device());
  eval(x);
  return x;
}

}  // namespace plait::test

#pragma once

#include <gtest/gtest.h>
#include <plait/plait.h>

#include <functional>

namespace plait::test {

using Formula = std::function<Tensor(const Tensors&)>;

/// Whether the first and second derivatives agree with central differences, along random
/// directions in each input. The inputs are float64 or complex128.
testing::AssertionResult agrees_with_differences(const Formula& formula, const Tensors& inputs);

}  // namespace plait::test

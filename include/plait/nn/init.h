// New values for a parameter, drawn from `random::default_generator()`. Nothing is recorded. Fans
// are counted as for a weight of shape (out, in, kernel...); fewer axes throw ShapeError.
#pragma once

#include <cstdint>
#include <numbers>

#include "plait/nn/module.h"

namespace plait::nn::init {

void constant(const Parameter& x, double value);
void uniform(const Parameter& x, double low = 0, double high = 1);
void normal(const Parameter& x, double mean = 0, double deviation = 1);

/// A normal distribution without what lies outside [low, high].
void trunc_normal(const Parameter& x, double mean = 0, double deviation = 1, double low = -2,
                  double high = 2);

/// With a deviation of gain * sqrt(2 / (fan in + fan out)).
void xavier_uniform(const Parameter& x, double gain = 1);
void xavier_normal(const Parameter& x, double gain = 1);

enum class Fan : std::uint8_t { in, out };

/// With a deviation of gain / sqrt(fan). The default gain is that of `relu`.
void kaiming_uniform(const Parameter& x, double gain = std::numbers::sqrt2, Fan fan = Fan::in);
void kaiming_normal(const Parameter& x, double gain = std::numbers::sqrt2, Fan fan = Fan::in);

}  // namespace plait::nn::init

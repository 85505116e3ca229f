#include "plait/nn/init.h"

#include <algorithm>
#include <cmath>

#include "nn/checks.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"

namespace plait::nn::init {
namespace {

Options drawn_for(const Parameter& x) { return {compute_type(real_type(x->dtype())), x->device()}; }

double fan_of(const Parameter& x, Fan fan) {
  if (x->ndim() < 2) fail<ShapeError>("init: shape {} has no fan in and fan out", x->shape());
  const std::int64_t taps = element_count(sub_shape(x->shape(), 2, x->ndim()));
  return static_cast<double>(std::max<std::int64_t>(x->shape(fan == Fan::in ? 1 : 0) * taps, 1));
}

double xavier_deviation(const Parameter& x, double gain) {
  return gain * std::sqrt(2 / (fan_of(x, Fan::in) + fan_of(x, Fan::out)));
}

void uniform_with(const Parameter& x, double deviation) {
  uniform(x, -std::numbers::sqrt3 * deviation, std::numbers::sqrt3 * deviation);
}

}  // namespace

void constant(const Parameter& x, double value) { x.assign(full_like(*x, value)); }

void uniform(const Parameter& x, double low, double high) {
  x.assign(random::default_generator().uniform(x->shape(), low, high, drawn_for(x)));
}

void normal(const Parameter& x, double mean, double deviation) {
  x.assign(random::default_generator().normal(x->shape(), mean, deviation, drawn_for(x)));
}

/// Inverts the distribution function by bisection, which takes the same time whatever the bounds.
void trunc_normal(const Parameter& x, double mean, double deviation, double low, double high) {
  constexpr int kHalvings = 26;
  constexpr double kFurthest = 4;  // In units of erf's argument, past which float32 has no tail.
  if (const bool exists = deviation > 0 && low < high; !exists) {
    fail<ValueError>("trunc_normal: there is none with a deviation of {} from {} to {}", deviation,
                     low, high);
  }
  const auto scaled = [&](double bound) {
    return std::clamp((bound - mean) / (deviation * std::numbers::sqrt2), -kFurthest, kFurthest);
  };
  const Tensor wanted = random::default_generator().uniform(x->shape(), std::erf(scaled(low)),
                                                            std::erf(scaled(high)), drawn_for(x));
  double step = (scaled(high) - scaled(low)) / 2;
  Tensor z = full_like(wanted, scaled(low) + step);
  for (int i = 0; i < kHalvings; ++i) {
    step /= 2;
    z = where(erf(z) < wanted, z + step, z - step);
  }
  x.assign(clip(z * (deviation * std::numbers::sqrt2) + mean, low, high));
}

void xavier_uniform(const Parameter& x, double gain) { uniform_with(x, xavier_deviation(x, gain)); }
void xavier_normal(const Parameter& x, double gain) { normal(x, 0, xavier_deviation(x, gain)); }

void kaiming_uniform(const Parameter& x, double gain, Fan fan) {
  uniform_with(x, gain / std::sqrt(fan_of(x, fan)));
}

void kaiming_normal(const Parameter& x, double gain, Fan fan) {
  normal(x, 0, gain / std::sqrt(fan_of(x, fan)));
}

}  // namespace plait::nn::init

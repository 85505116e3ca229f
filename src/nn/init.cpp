#include "plait/nn/init.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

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

/// From this many deviations out, erf is too near one to be inverted.
constexpr double kTail = 2;

/// Standard normal draws from [low, high]. It inverts the distribution function by bisection, which
/// takes the same time whatever the bounds.
Tensor central_normal(const Shape& shape, double low, double high, const Options& options) {
  const bool is_double = options.dtype == float64;
  // In units of erf's argument, past which it rounds to one.
  const double furthest = is_double ? 6 : 4;
  const double first = std::max(low / std::numbers::sqrt2, -furthest);
  const double last = std::min(high / std::numbers::sqrt2, furthest);
  const Tensor wanted =
      random::default_generator().uniform(shape, std::erf(first), std::erf(last), options);
  double step = (last - first) / 2;
  Tensor z = full_like(wanted, first + step);
  for (int halvings = is_double ? 55 : 26; halvings > 0; --halvings) {
    step /= 2;
    z = where(erf(z) < wanted, z + step, z - step);
  }
  return z * std::numbers::sqrt2;
}

/// How far past `start` standard normal draws from [start, start + width] lie, by Marsaglia's
/// method: z^2 / 2 is proposed from an exponential distribution, and accepted with odds start / z.
Tensor tail_excess(const Shape& shape, double start, double width, const Options& options) {
  // At least 84% are accepted, so after this many rounds 3 in 10^10 keep a rejected proposal.
  constexpr int kRounds = 12;
  random::Generator& generator = random::default_generator();
  const double mass = -std::expm1(-width * (start + width / 2));
  Tensor excess;
  for (int round = 0; round < kRounds; ++round) {
    const Tensor rise = log1p(generator.uniform(shape, options) * -mass) * (-2 / start);
    const Tensor ratio = sqrt(1 + rise * (1 / start));  // z / start
    const Tensor proposal = rise / (1 + ratio);
    excess = round == 0 ? proposal
                        : where(generator.uniform(shape, options) * ratio < 1, proposal, excess);
    eval(excess);
  }
  return excess;
}

/// Rounds to the dtype, but not out of [low, high].
Tensor rounded_within(Tensor x, DType dtype, double low, double high) {
  const DType wide = x.dtype();
  Tensor y = astype(clip(std::move(x), low, high), dtype);
  if (dtype == wide) return y;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return where(astype(y, wide) < low, nextafter(y, kInfinity),
               where(astype(y, wide) > high, nextafter(y, -kInfinity), y));
}

}  // namespace

void constant(const Parameter& x, double value) { x.assign(full_like(*x, value)); }

void uniform(const Parameter& x, double low, double high) {
  x.assign(random::default_generator().uniform(x->shape(), low, high, drawn_for(x)));
}

void normal(const Parameter& x, double mean, double deviation) {
  x.assign(random::default_generator().normal(x->shape(), mean, deviation, drawn_for(x)));
}

void trunc_normal(const Parameter& x, double mean, double deviation, double low, double high) {
  if (const bool exists = std::isfinite(mean + deviation) && deviation > 0 && low < high; !exists) {
    fail<ValueError>(
        "trunc_normal: there is none with a deviation of {} from {} to {}, about a mean of {}",
        deviation, low, high, mean);
  }
  const double first = (low - mean) / deviation;
  const double last = (high - mean) / deviation;
  const double width = (high - low) / deviation;
  const Shape& shape = x->shape();
  const Options options = drawn_for(x);
  Tensor values = first >= kTail   ? low + tail_excess(shape, first, width, options) * deviation
                  : last <= -kTail ? high - tail_excess(shape, -last, width, options) * deviation
                                   : central_normal(shape, first, last, options) * deviation + mean;
  x.assign(rounded_within(std::move(values), real_type(x->dtype()), low, high));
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

#include "plait/random.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/elementwise.h"
#include "plait/settings.h"
#include "plait/sorting.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait::random {
namespace {

constexpr std::uint64_t kLowWord = 0xffffffffU;

DType float_dtype(std::string_view name, const Options& options) {
  const DType dtype = options.dtype ? *options.dtype : default_float();
  if (!is_real_floating(dtype)) fail_dtype(name, dtype);
  return dtype;
}

/// Evenly spaced values in [0, 1) that `dtype` holds exactly, from the top bits. In the compute
/// type.
Tensor unit_interval(Tensor bits, DType dtype) {
  const int digits = dtype == float64 ? 53 : dtype == float32 ? 24 : dtype == float16 ? 11 : 8;
  Tensor top = astype(std::move(bits) >> (64 - digits), digits > 31 ? int64 : int32);
  return astype(std::move(top), compute_type(dtype)) * std::ldexp(1.0, -digits);
}

/// The upper half of a 128-bit product.
Tensor multiply_high(const Tensor& a, std::uint64_t b) {
  const Tensor low = a & kLowWord;
  const Tensor high = a >> 32;
  const Tensor middle = high * (b & kLowWord) + ((low * (b & kLowWord)) >> 32);
  if (b <= kLowWord) return middle >> 32;
  return high * (b >> 32) + (middle >> 32) + ((low * (b >> 32) + (middle & kLowWord)) >> 32);
}

}  // namespace

Generator& Generator::operator=(const Generator& other) {
  if (this == &other) return *this;
  seed_ = other.seed();
  position_ = other.position();
  return *this;
}

/// Element `i` of the stream is Philox of the counter `i`, with the seed as key.
Tensor Generator::bits(const char* name, const Shape& shape, const Options& options) {
  check_shape(name, shape);
  const Device device = options.device ? *options.device : default_device();
  Tensor counters = astype(primitive::iota(device, shape), uint64);
  counters += position_.fetch_add(element_count(shape));
  return primitive::map(name, kernel::Op::philox, std::move(counters),
                        primitive::constant(device, uint64, {}, seed_));
}

Tensor Generator::uniform(const Shape& shape, const Options& options) {
  const DType dtype = float_dtype("uniform", options);
  return astype(unit_interval(bits("uniform", shape, options), dtype), dtype);
}

Tensor Generator::uniform(const Shape& shape, double low, double high, const Options& options) {
  const DType dtype = float_dtype("uniform", options);
  if (!std::isfinite(high - low) || low > high) {
    fail<ValueError>("uniform: there is no range from {} to {}", low, high);
  }
  const Tensor unit = unit_interval(bits("uniform", shape, options), compute_type(dtype));
  const Tensor value = astype(unit * (high - low) + low, dtype);
  // Rounding may reach the open end.
  return where(value < high, value, low);
}

/// The method of Box and Muller. A float32 takes both of its uniform numbers from one draw.
Tensor Generator::normal(const Shape& shape, const Options& options) {
  const DType dtype = float_dtype("normal", options);
  const DType wide = compute_type(dtype);
  const Tensor first = bits("normal", shape, options);
  const Tensor second = wide == float64 ? bits("normal", shape, options) : first << 32;
  const Tensor radius = sqrt(-2 * log(1 - unit_interval(first, wide)));
  return astype(radius * cos(2 * std::numbers::pi * unit_interval(second, wide)), dtype);
}

Tensor Generator::normal(const Shape& shape, double mean, double deviation,
                         const Options& options) {
  const DType dtype = float_dtype("normal", options);
  if (std::isnan(deviation) || deviation < 0) {
    fail<ValueError>("normal: a deviation of {} is not zero or more", deviation);
  }
  return astype(normal(shape, {compute_type(dtype), options.device}) * deviation + mean, dtype);
}

Tensor Generator::integers(const Shape& shape, std::int64_t low, std::int64_t high,
                           const Options& options) {
  const DType dtype = options.dtype.value_or(int64);
  if (!is_integer(dtype)) fail_dtype("integers", dtype);
  if (low >= high) fail<ValueError>("integers: there are none from {} up to {}", low, high);
  check_fits("integers", low, dtype);
  check_fits("integers", high - 1, dtype);

  // A fraction of 64 random bits times the range is off from uniform by range / 2^64 at most. A
  // larger range gets 64 more bits, which can only carry.
  const std::uint64_t range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  const Tensor fraction = bits("integers", shape, options);
  Tensor offset = multiply_high(fraction, range);
  if (range > kLowWord) {
    const Tensor lower = fraction * range;
    offset += lower + multiply_high(bits("integers", shape, options), range) < lower;
  }
  return astype(astype(std::move(offset), int64) + low, dtype);
}

Tensor Generator::permutation(std::int64_t count, const Options& options) {
  const DType dtype = options.dtype.value_or(int64);
  if (count > 0) check_fits("permutation", count - 1, dtype);
  return astype(argsort(bits("permutation", {count}, options)), dtype);
}

}  // namespace plait::random

#include "plait/random.h"

#include <cmath>
#include <numbers>
#include <random>
#include <ranges>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "ops/options.h"
#include "ops/philox.h"
#include "ops/random_stream.h"
#include "os/process.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/settings.h"
#include "plait/sorting.h"
#include "runtime/registry.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/region.h"

namespace plait::random {
namespace {

constexpr std::uint64_t kWordRange = std::uint64_t{1} << 32;

/// Streams lie this far apart among the seeds, so that none meets another at a seed that a person
/// would choose, such as the next one.
constexpr std::uint64_t kStreamSpacing = 0x9E3779B97F4A7C15;

std::atomic<std::uint64_t> own_stream = 0;

/// Since the default generator was seeded; and the number of the one that this thread is making.
std::atomic<std::uint64_t> forks = 0;
thread_local std::uint64_t own_fork = 0;

/// SplitMix64's finaliser: each bit of the result depends on all of those of `x`.
std::uint64_t mixed(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

/// Workers must repeat neither each other's numbers nor an earlier epoch's, and a seeded program
/// must still repeat its own.
void reseed_in_child() {
  Generator& generator = default_generator();
  seed(mixed(mixed(generator.seed() + own_fork * kStreamSpacing) + generator.position()));
}

DType float_dtype(std::string_view name, const Options& options) {
  const DType dtype = options.dtype ? *options.dtype : default_float();
  if (!is_real_floating(dtype)) fail_dtype(name, dtype);
  return dtype;
}

/// Evenly spaced values in [0, 1) that `dtype` holds exactly, from the top bits. In the compute
/// type.
Tensor unit_interval(const Tensor& bits, DType dtype) {
  const int digits = dtype == float64 ? 53 : dtype == float32 ? 24 : dtype == float16 ? 11 : 8;
  Tensor top = astype(bits >> (8 * itemsize(bits.dtype()) - digits), digits > 31 ? int64 : int32);
  return astype(std::move(top), compute_type(dtype)) * std::ldexp(1.0, -digits);
}

Tensor unit_interval(const Words& bits, DType dtype) {
  return unit_interval(dtype == float64 ? bits.joined() : bits.high, dtype);
}

/// The whole part of `range` times the fraction whose bits are `high` and then `low`. With twice
/// the bits of the range, it is as good as uniform.
Tensor scaled(const Tensor& high, const Tensor& low, std::uint64_t range) {
  const auto upper_half = [&](const Tensor& x) {
    return primitive::map("integers", kernel::Op::multiply_high, x, full_like(x, range));
  };
  const Tensor middle = high * range;
  return upper_half(high) + (middle + upper_half(low) < middle);
}

}  // namespace

Generator& default_generator() {
  static Generator generator = [] {
    std::random_device entropy;
    return Generator(std::uint64_t{entropy()} << 32 | entropy());
  }();
  [[maybe_unused]] static const bool registered =
      os::on_fork({.before = [] { own_fork = ++forks; }, .in_child = reseed_in_child});
  return generator;
}

void seed(std::uint64_t value) {
  default_generator() = Generator(value + seed_offset());
  forks = 0;
}

std::uint64_t seed_offset() { return own_stream * kStreamSpacing; }

void choose_stream(std::uint64_t stream) {
  Generator& generator = default_generator();
  const std::uint64_t given = generator.seed() - seed_offset();
  own_stream = stream;
  generator = Generator(given + seed_offset(), generator.position());
}

Generator& Generator::operator=(const Generator& other) {
  if (this == &other) return *this;
  seed_ = other.seed();
  position_ = other.position();
  return *this;
}

Words Generator::draw(const char* name, const Shape& shape, DType dtype, const Options& options) {
  check_shape(name, shape);
  const Device device = device_of(options);
  runtime::context_of(device).require(name, dtype);
  const std::uint64_t seed = tape::Region::repeatable([&] { return seed_; });
  // Under vmap each example draws its own.
  const mapping::Levels& levels = mapping::open_levels();
  Shape all = shape;
  for (const mapping::Level level : levels | std::views::reverse)
    all = mapping::with_examples(std::move(all), level);
  const auto advance = [&] { return position_.fetch_add(element_count(all)); };
  Words words = philox(seed, tape::Region::repeatable(advance), all, device);
  for (const mapping::Level level : levels) {
    for (Tensor* word : {&words.high, &words.low})
      *word = primitive::mapped(std::move(*word), level);
  }
  return words;
}

Tensor Generator::uniform(const Shape& shape, const Options& options) {
  const DType dtype = float_dtype("uniform", options);
  return astype(unit_interval(draw("uniform", shape, dtype, options), dtype), dtype);
}

Tensor Generator::uniform(const Shape& shape, double low, double high, const Options& options) {
  const DType dtype = float_dtype("uniform", options);
  if (!std::isfinite(high - low) || low > high) {
    fail<ValueError>("uniform: there is no range from {} to {}", low, high);
  }
  const Tensor unit = unit_interval(draw("uniform", shape, dtype, options), compute_type(dtype));
  const Tensor value = astype(unit * (high - low) + low, dtype);
  // Rounding may reach the open end.
  return where(value < high, value, low);
}

/// The method of Box and Muller. A float32 takes both of its uniform numbers from one draw.
Tensor Generator::normal(const Shape& shape, const Options& options) {
  const DType dtype = float_dtype("normal", options);
  const DType wide = compute_type(dtype);
  const Words first = draw("normal", shape, dtype, options);
  const Words second = wide == float64 ? draw("normal", shape, dtype, options) : Words{first.low};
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
  if (low >= high) fail<ValueError>("integers: there are none from {} up to {}", low, high);
  return integers_inclusive(shape, low, high - 1, options);
}

Tensor Generator::integers_inclusive(const Shape& shape, const Scalar& low, const Scalar& high,
                                     const Options& options) {
  const DType dtype = dtype_for(options, Scalar::Kind::integer);
  if (!is_integer(dtype)) fail_dtype("integers", dtype);
  if (!low.is_integral() || !high.is_integral())
    fail<DTypeError>("integers: the bounds {} and {} are not both integers", low, high);
  const auto order = [](const Scalar& x) { return std::pair(x.real() >= 0, x.bits()); };
  if (order(low) > order(high))
    fail<ValueError>("integers: there are none from {} through {}", low, high);
  check_fits("integers", low, dtype);
  check_fits("integers", high, dtype);

  const std::uint64_t range = high.bits() - low.bits() + 1;  // All 2^64 wrap around to zero.
  const auto next = [&] { return draw("integers", shape, dtype, options); };
  const Words first = next();
  const Tensor offset = range == 0            ? first.joined()
                        : range < kWordRange  ? scaled(first.high, first.low, range)
                        : range == kWordRange ? first.high
                                              : scaled(first.joined(), next().joined(), range);
  return astype(offset, dtype) + low;
}

Tensor Generator::permutation(std::int64_t count, const Options& options) {
  const DType dtype = dtype_for(options, Scalar::Kind::integer);
  if (count > 0) check_fits("permutation", count - 1, dtype);
  const Words keys = draw("permutation", {count}, dtype, options);
  if (index_dtype(keys.low) == int64) return astype(argsort(keys.joined()), dtype);
  const Tensor by_low = argsort(keys.low);
  return astype(by_low[argsort(keys.high[by_low])], dtype);
}

}  // namespace plait::random

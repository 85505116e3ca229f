#pragma once

#include <atomic>
#include <cstdint>

#include "plait/creation.h"

namespace plait::random {

struct Words;

/// A seeded stream of Philox4x32-10 numbers, the same on every device. Any thread may draw from it,
/// and draws fuse with what follows them.
class Generator {
 public:
  /// `position` is how many numbers to skip, as `position()` gives it.
  explicit Generator(std::uint64_t seed, std::uint64_t position = 0)
      : seed_(seed), position_(position) {}
  Generator(const Generator& other) : Generator(other.seed(), other.position()) {}
  Generator& operator=(const Generator& other);
  ~Generator() = default;

  std::uint64_t seed() const { return seed_; }
  std::uint64_t position() const { return position_; }

  /// Floats from [low, high). Throws DTypeError unless the dtype is a real floating one.
  Tensor uniform(const Shape& shape, const Options& options = {});
  Tensor uniform(const Shape& shape, double low, double high, const Options& options = {});

  /// Normally distributed floats. Devices agree on them to within a few ULP.
  Tensor normal(const Shape& shape, const Options& options = {});
  Tensor normal(const Shape& shape, double mean, double deviation, const Options& options = {});

  /// Integers from [low, high). Throws ValueError if that is empty, or does not fit the dtype.
  Tensor integers(const Shape& shape, std::int64_t low, std::int64_t high,
                  const Options& options = {});
  /// The same from [low, high], which reaches the top of a 64-bit dtype.
  Tensor integers_inclusive(const Shape& shape, const Scalar& low, const Scalar& high,
                            const Options& options = {});

  /// The numbers from 0 up to `count`, in a random order.
  Tensor permutation(std::int64_t count, const Options& options = {});

 private:
  Words draw(const char* name, const Shape& shape, DType dtype, const Options& options);

  std::uint64_t seed_;
  std::atomic<std::uint64_t> position_;
};

/// The one that layers draw their weights and dropout from. The system seeds it, unless you do.
/// In a child of `fork` it has a stream of its own, which follows from the parent's state and from
/// how many forks came before since it was seeded.
Generator& default_generator();
void seed(std::uint64_t value);

}  // namespace plait::random

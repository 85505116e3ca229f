#pragma once

#include <cmath>
#include <cstdint>

namespace plait::ein {

/// SplitMix64 (Steele, Lea and Flood). The standard's distributions differ between libraries.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  /// Strictly between 0 and 1.
  double unit() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }
  /// Evenly on a logarithmic scale.
  double between(double low, double high) { return low * std::pow(high / low, unit()); }
  double gumbel() { return -std::log(-std::log(unit())); }

 private:
  std::uint64_t state_;
};

}  // namespace plait::ein

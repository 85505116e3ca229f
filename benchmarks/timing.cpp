#include "timing.h"

#include <algorithm>
#include <chrono>

namespace plait::bench {
namespace {

constexpr int kTurns = 7;

/// A turn repeats the work for this long, after a first call that is not counted.
constexpr double kTurnSeconds = 0.04;

double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

std::vector<double> median_seconds(const std::vector<Work>& contenders, const Work& settle) {
  std::vector<std::vector<double>> samples(contenders.size());
  for (int turn = 0; turn < kTurns; ++turn) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      settle();
      contenders[i]();
      for (double spent = 0; spent < kTurnSeconds;) {
        spent += samples[i].emplace_back(seconds_of(contenders[i]));
      }
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& own : samples) {
    std::ranges::sort(own);
    medians.push_back(own[own.size() / 2]);
  }
  return medians;
}

}  // namespace plait::bench

// What an operation costs when its tensors are too small to matter.
#include <fmt/format.h>

#include "suites.h"
#include "timing.h"

namespace plait::bench {

void run_overheads(std::string_view filter) {
  const Tensor x = sample({16});
  const Tensor y = sample({16});
  const auto report = [&](std::string_view name, int operations, const Work& work) {
    if (!is_chosen(name, filter)) return;
    fmt::print("{:<34}{:>10.0f}\n", name, median_seconds({work})[0] / operations * 1e9);
  };
  // Chains are short enough that nothing starts to run. The time includes dropping them.
  constexpr int kChain = 100;
  const auto chain = [&](auto step) {
    return [&x, step] {
      Tensor z = x;
      for (int i = 0; i < kChain; ++i) z = step(z);
    };
  };

  fmt::print("\n{:<34}{:>10}\n", "overhead", "ns");
  report("record z + y", kChain, chain([&](const Tensor& z) { return z + y; }));
  report("record z * 0.5", kChain, chain([](const Tensor& z) { return z * 0.5; }));
  report("record exp(z)", kChain, chain([](const Tensor& z) { return exp(z); }));
  report("launch x + y", kChain, [&] {
    for (int i = 0; i < kChain; ++i) eval(x + y);
    synchronize();
  });
  report("launch z + y, each after the last", 10 * kChain, [&] {
    Tensor z = x;
    for (int i = 0; i < 10 * kChain; ++i) eval(z += y);
    synchronize();
  });
  const Tensor square = sample({4, 4});
  report("launch a 4 x 4 einsum", kChain, [&] {
    for (int i = 0; i < kChain; ++i) eval(einsum("ij,jk->ik", square, square));
    synchronize();
  });
  report("launch sum(x) and read it", 1, [&] { sum(x).item<float>(); });
}

}  // namespace plait::bench

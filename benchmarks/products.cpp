// Square matrix products, each beside the device's BLAS.
#include <fmt/format.h>

#include "suites.h"
#include "timing.h"

namespace plait::bench {
namespace {

void run_product(Peers& peers, const std::string& name, DType dtype, int side) {
  const Tensor a = sample({side, side}, dtype);
  const Tensor b = sample({side, side}, dtype);
  const Tensor their_a = a.to(peers.device());
  const Tensor their_b = b.to(peers.device());
  Tensor theirs = zeros_like(their_a);
  const Work blas = [&, left = native_pointer(their_a), right = native_pointer(their_b),
                     out = mutable_native_pointer(theirs)] {
    peers.multiply(dtype, side, left, right, out);
  };
  synchronize();
  const auto seconds =
      median_seconds({[&] { synchronize(matmul(a, b)); }, blas}, [&] { peers.settle(); });

  const double tolerance = itemsize(dtype) == 2 ? 1e-2 : 1e-5;
  if (!all(abs(matmul(a, b).to(peers.device()) - theirs) <= tolerance * theirs).item<bool>()) {
    throw Error(fmt::format("{}: the result differs from the library's", name));
  }
  const double giga_operations = 2e-9 * side * side * side;
  fmt::print("{:<22}{:>10.3f}{:>10.1f}{:>14.1f}{:>8.0f}%\n", name, seconds[0] * 1e3,
             giga_operations / seconds[0], giga_operations / seconds[1],
             100 * seconds[1] / seconds[0]);
}

}  // namespace

void run_products(Peers& peers, std::string_view filter) {
  if (peers.blas_name().empty()) {
    fmt::print("\nproducts are skipped: there is no BLAS library to compare with\n");
    return;
  }
  fmt::print("\n{:<22}{:>10}{:>10}{:>14}{:>9}   {}\n", "product", "ms", "GFLOP/s", "BLAS GFLOP/s",
             "share", peers.blas_name());
  const bool on_cpu = peers.device() == Device("cpu");
  for (const DType dtype : {float32, float64, float16, bfloat16}) {
    if ((on_cpu && itemsize(dtype) == 2) ||
        !zeros({}, {dtype, "cpu"}).can_transfer_to(default_device()))
      continue;
    for (const int base : {256, 512, 1024, 2048}) {
      const int side = on_cpu ? base : 4 * base;
      const std::string name = fmt::format("matmul {} {}", to_string(dtype), side);
      if (is_chosen(name, filter)) run_product(peers, name, dtype, side);
    }
  }
}

}  // namespace plait::bench

// Formulas written with plain operators, each beside a copy, and beside either a streaming copy
// or plait's own speed on the peers' device.
#include <fmt/format.h>

#include "suites.h"
#include "timing.h"

namespace plait::bench {
namespace {

using Tensors = std::vector<Tensor>;

struct Workload {
  const char* name;
  std::vector<Shape> inputs;
  Tensors (*formula)(const Tensors& in);
};

Tensors add(const Tensors& in) { return {in[0] + in[1]}; }

Tensors channel_affine(const Tensors& in) { return {in[0] * in[1] + in[2]}; }

Tensors gelu(const Tensors& in) {
  const Tensor& x = in[0];
  return {0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x)))};
}

Tensor normal_cdf(const Tensor& d) {
  const Tensor k = 1 / (1 + 0.2316419 * abs(d));
  Tensor series = k * 1.330274429;
  for (const double term : {-1.821255978, 1.781477937, -0.356563782, 0.31938153}) {
    series = k * (term + series);
  }
  const Tensor tail = 0.3989422804 * exp(-0.5 * d * d) * series;
  return where(d > 0, 1 - tail, tail);
}

Tensors black_scholes(const Tensors& in) {
  constexpr double kRate = 0.02;
  constexpr double kVolatility = 0.3;
  const Tensor& spot = in[0];
  const Tensor& strike = in[1];
  const Tensor& years = in[2];
  const Tensor spread = kVolatility * sqrt(years);
  const Tensor d = (log(spot / strike) + (kRate + kVolatility * kVolatility / 2) * years) / spread;
  return {spot * normal_cdf(d) - strike * exp(-kRate * years) * normal_cdf(d - spread)};
}

Tensors adam(const Tensors& in) {
  const Tensor& g = in[3];
  const Tensor m = 0.9 * in[1] + 0.1 * g;
  const Tensor v = 0.999 * in[2] + 0.001 * g * g;
  return {in[0] - 0.001 * (m / 0.1) / (sqrt(v / 0.001) + 1e-8), m, v};
}

Tensors softmax(const Tensors& in) {
  const Tensor e = exp(in[0] - max(in[0], -1, keepdims));
  return {e / sum(e, -1, keepdims)};
}

Tensors layer_norm(const Tensors& in) {
  const Tensor d = in[0] - mean(in[0], -1, keepdims);
  return {d / sqrt(mean(d * d, -1, keepdims) + 1e-5) * in[1] + in[2]};
}

Tensors column_mse(const Tensors& in) {
  const Tensor d = in[0] - in[1];
  return {mean(d * d, 0)};
}

Tensors nearest_centre(const Tensors& in) {
  const Tensor d = in[0][{Slice(), newaxis}] - in[1][newaxis];
  return {min(sum(d * d, -1), -1)};
}

Tensors symmetrise(const Tensors& in) { return {0.5 * (in[0] + in[0].T())}; }

Tensors stencil(const Tensors& in) {
  const Tensor& u = in[0];
  const Slice inner(1, -1);
  return {0.25 * (u[{Slice(0, -2), inner}] + u[{Slice(2, {}), inner}] + u[{inner, Slice(0, -2)}] +
                  u[{inner, Slice(2, {})}])};
}

Tensors small_chain(const Tensors& in) {
  Tensor x = in[0];
  for (int i = 0; i < 25; ++i) x = tanh(x * 0.5 + in[1]) - 0.1;
  return {x};
}

/// A GPU gets four times the elements.
std::vector<Workload> workloads(std::int64_t scale) {
  const Shape flat{scale * scale << 24};
  const Shape rows{scale * scale * 16384, 1024};
  const Shape square{scale * 4096, scale * 4096};
  return {{"add", {flat, flat}, add},
          {"channel_affine",
           {{scale * scale * 64, 64, 64, 64}, {64, 1, 1}, {64, 1, 1}},
           channel_affine},
          {"gelu", {flat}, gelu},
          {"black_scholes", {flat, flat, flat}, black_scholes},
          {"adam", {flat, flat, flat, flat}, adam},
          {"softmax", {rows}, softmax},
          {"layer_norm", {rows, {1024}, {1024}}, layer_norm},
          {"column_mse", {rows, rows}, column_mse},
          {"nearest_centre", {{2 * rows[0], 32}, {64, 32}}, nearest_centre},
          {"symmetrise", {square}, symmetrise},
          {"stencil", {square}, stencil},
          {"small_chain", {{1024}, {1024}}, small_chain}};
}

double bytes_of(const Tensors& tensors) {
  double bytes = 0;
  for (const Tensor& x : tensors) bytes += static_cast<double>(x.size()) * itemsize(x.dtype());
  return bytes;
}

Tensors moved(const Tensors& tensors, Device device) {
  Tensors all;
  for (const Tensor& x : tensors) all.push_back(x.to(device));
  return all;
}

/// Throws unless the results agree with the same formula in float64.
void verify(const Workload& workload, const Tensors& inputs, const Tensors& results) {
  Tensors wide;
  for (const Tensor& x : inputs) wide.push_back(astype(x, float64));
  const Tensors exact = workload.formula(wide);
  for (std::size_t i = 0; i < exact.size(); ++i) {
    if (all(abs(results[i] - exact[i]) <= 1e-5 * max(abs(exact[i]))).item<bool>()) continue;
    throw Error(fmt::format("{}: the result differs from float64's", workload.name));
  }
}

Work running(const Workload& workload, const Tensors& inputs) {
  return [&] {
    const Tensors outputs = workload.formula(inputs);
    synchronize(outputs);
  };
}

}  // namespace

void run_fusion_suite(Peers& peers, std::string_view filter) {
  const std::vector<Workload> all = workloads(peers.device() == Device("cpu") ? 1 : 2);
  const bool is_home = peers.device() == default_device();
  const Tensor from = sample(all[0].inputs[0]).to(peers.device());
  Tensor to = sample(from.shape()).to(peers.device());
  void* out = mutable_native_pointer(to);
  const void* in = native_pointer(from);
  const std::int64_t bytes = from.size() * itemsize(float32);
  const Work copy = [&] { peers.copy(out, in, bytes); };
  const Work streaming_copy = [&] { peers.streaming_copy(out, in, bytes); };

  fmt::print("\n{:<16}{:>10}{:>9}{:>9}{:>11}{:>8}{:>16}{:>8}\n", "formula", "ms", "kernels", "GB/s",
             "copy GB/s", "share", is_home ? "streaming GB/s" : to_string(peers.device()) + " GB/s",
             "share");
  for (const Workload& workload : all) {
    if (!is_chosen(workload.name, filter)) continue;
    Tensors inputs;
    for (const Shape& shape : workload.inputs) inputs.push_back(sample(shape));
    reset_stats();
    const Tensors results = workload.formula(inputs);
    synchronize(results);
    const std::int64_t kernels = stats().kernels_launched;
    const Tensors theirs = moved(inputs, peers.device());
    verify(workload, theirs, moved(results, peers.device()));

    const auto seconds = median_seconds(
        {running(workload, inputs), copy, is_home ? streaming_copy : running(workload, theirs)});
    const double rate = (bytes_of(inputs) + bytes_of(results)) / seconds[0] / 1e9;
    const double plain = bytes_of({from, to}) / seconds[1] / 1e9;
    const double other =
        is_home ? bytes_of({from, to}) / seconds[2] / 1e9 : rate * seconds[0] / seconds[2];
    fmt::print("{:<16}{:>10.3f}{:>9}{:>9.1f}{:>11.1f}{:>7.0f}%{:>16.1f}{:>7.0f}%\n", workload.name,
               seconds[0] * 1e3, kernels, rate, plain, 100 * rate / plain, other,
               100 * rate / other);
  }
}

}  // namespace plait::bench

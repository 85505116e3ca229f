// What no device says of itself is tried: shading languages let `fma` round twice, for one.
#include <algorithm>
#include <cmath>

#include "backend/gpu/gpu_backend.h"
#include "backend/gpu/process.h"
#include "backend/gpu/source.h"
#include "base/arithmetic.h"
#include "plait/detail/interrupt.h"

namespace plait::gpu {

const Dialect& GpuBackend::probed_dialect(FunctionRef<Dialect()> make) {
  if (!probed_) {
    auto dialect = std::make_unique<Dialect>(make());
    use_fma_where_fused(*dialect);
    probed_ = std::move(dialect);
    // A software driver's compiler starts with the first kernel, and must outlive this wait.
    drain_at_exit(*this);
  }
  return *probed_;
}

std::vector<std::uint32_t> GpuBackend::probe(const Dialect& dialect, int words,
                                             FunctionRef<void(Source&, Arguments&)> write) {
  if (is_recording()) fail<DeviceError>("a recording cannot wait for the device");
  const std::int64_t bytes = round_up(std::int64_t{words} * itemsize(uint32), kKiB);
  const auto release = [&](kernel::Memory memory) { free(memory, bytes); };
  const std::unique_ptr<void, decltype(release)> memory(allocate(bytes), release);
  if (memory == nullptr) fail<OutOfMemoryError>("{}: there is no room to start", properties().name);

  Arguments arguments;
  arguments.reset(false, true);
  arguments.output("answers", memory.get(), uint32, 0);
  Source body(false);
  write(body, arguments);
  const std::unique_ptr<Module> module = build(body.finish(dialect, arguments, limits_.warp));
  std::vector<std::uint32_t> answers(words);
  const detail::InterruptScope uninterrupted(nullptr);
  launch(*module, {1, limits_.warp, 1, arguments.bytes(), arguments.touches()});
  download(std::as_writable_bytes(std::span(answers)), memory.get(), 0);
  return answers;
}

void GpuBackend::use_fma_where_fused(Dialect& dialect) {
  std::vector<DType> dtypes{float32};
  if (properties().has(float64)) dtypes.push_back(float64);
  // The square of 1 + e is 1 + 2e + e^2, of which rounding would drop the last term.
  const auto write = [&](Source& body, Arguments& arguments) {
    for (int i = 0; i < std::ssize(dtypes); ++i) {
      const auto bits = [&](int exponent) {
        return dtypes[i] == float32 ? kernel::scalar_bits(1 + std::ldexp(1.0F, exponent - 13))
                                    : kernel::scalar_bits(1 + std::ldexp(1.0, exponent - 27));
      };
      arguments.scalar({"root", i}, dtypes[i], bits(0));
      arguments.scalar({"rounded", i}, dtypes[i], bits(1));
      body.line("if (thread == 0) {}", store(uint32, "answers", std::to_string(i),
                                             text("fma(-root{0}, root{0}, rounded{0}) < 0", i)));
    }
  };
  const std::vector<std::uint32_t> is_fused =
      probe(dialect, static_cast<int>(dtypes.size()), write);
  for (int i = 0; i < std::ssize(dtypes); ++i) {
    if (is_fused[i] == 0) continue;
    dialect.prelude.add(text("{0} residual_{0}({0} a, {0} b, {0} c) {{ return fma(-b, c, a); }}",
                             type_name(dtypes[i])));
  }
}

}  // namespace plait::gpu

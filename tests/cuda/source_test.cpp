// Compiles generated kernels with NVRTC, which needs no GPU. The kernels are those that the CPU is
// asked to run.
#include <complex>
#include <variant>

#include "backend/cuda/dialect.h"
#include "backend/cuda/nvrtc.h"
#include "backend/cuda/tensor_cores.h"
#include "backend/gpu/gpu_backend.h"
#include "plait/nn.h"
#include "runtime/context.h"
#include "support/device_test.h"
#include "support/random_program.h"

namespace plait::test {
namespace {

using namespace std::complex_literals;
using kernel::Memory;

gpu::MatrixUnits hopper_units() {
  gpu::MatrixUnits units = cuda::tensor_cores(90, 132, 227 * 1024);
  units.make_map = [](const gpu::BulkMatrices& /*matrices*/) { return gpu::TensorMap{}; };
  return units;
}

/// An H100 that compiles what it is given, and launches nothing.
class CompilingBackend final : public gpu::GpuBackend {
 public:
  CompilingBackend()
      : GpuBackend({.shared_bytes = 48 * 1024,
                    .resident_threads = 132 * 2048,
                    .units = hopper_units(),
                    .has_ballots = true}) {
    dialect_.translate = [this](std::string_view code, const gpu::Signature& /*signature*/) {
      sources_ += code;
      return std::string(code);
    };
  }

  const kernel::Properties& properties() const override { return properties_; }
  Memory allocate(std::int64_t /*bytes*/) override { return nullptr; }
  void free(Memory /*memory*/, std::int64_t /*bytes*/) noexcept override {}
  void upload(Memory /*to*/, std::int64_t /*at*/, std::span<const std::byte> /*from*/) override {}
  void download(std::span<std::byte> /*to*/, Memory /*from*/, std::int64_t /*at*/) override {}
  void synchronize() override {}

  int modules() const { return modules_; }
  const std::string& sources() const { return sources_; }

 private:
  const gpu::Dialect& dialect() override { return dialect_; }
  std::string compiler_identity() override { return nvrtc_.identity(); }
  gpu::Compiled compile(const std::string& source) override {
    const std::string binary = nvrtc_.compile(source);
    return {binary, load(binary)};
  }
  std::unique_ptr<gpu::Module> load(const std::string& binary) override {
    EXPECT_TRUE(binary.starts_with("\177ELF"));
    ++modules_;
    return std::make_unique<gpu::Module>();
  }
  void launch(const gpu::Module& /*module*/, const gpu::Launch& launch) override {
    EXPECT_GT(launch.blocks, 0);
    EXPECT_LE(launch.threads, 1024);
    EXPECT_LE(launch.arguments.size(), 4096);
  }

  cuda::Nvrtc nvrtc_ = cuda::Nvrtc::find(90, {13, 0});
  kernel::Properties properties_;
  int modules_ = 0;
  gpu::Dialect dialect_ = cuda::dialect();
  std::string sources_;
};

class CudaSource : public testing::Test {
 protected:
  void SetUp() override {
    try {
      backend_ = std::make_unique<CompilingBackend>();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  /// Returns how many kernels were new.
  int compile(const std::function<void()>& work) {
    const runtime::Trace trace;
    work();
    return compile_kernels(trace.kernels());
  }

  /// Whether a new kernel has the instruction.
  bool uses(std::string_view instruction, const std::function<Tensor()>& work) {
    const std::size_t before = backend_->sources().size();
    compile([&] { eval(work()); });
    return backend_->sources().find(instruction, before) != std::string::npos;
  }

  int compile_kernels(const std::vector<kernel::AnyKernel>& kernels) {
    const int before = backend_->modules();
    alignas(256) static char unused;
    const auto workspace = [](std::int64_t /*bytes*/) -> Memory { return &unused; };
    for (const kernel::AnyKernel& any : kernels) backend_->run_any(any, workspace);
    return backend_->modules() - before;
  }

 private:
  DeviceScope device_{"cpu"};
  FusionScope fusion_{true};
  std::unique_ptr<CompilingBackend> backend_;
};

TEST_F(CudaSource, EveryOperationCompilesInEveryDType) {
  for (const DType dtype : all_dtypes) {
    if (dtype == bool_ || is_complex(dtype)) continue;
    const Tensor x = counting({8}, dtype);
    EXPECT_GT(compile([&] {
                Tensor y = x;
                for (const auto op : {add, subtract, multiply, floor_divide, remainder, pow,
                                      minimum, maximum, equal, not_equal, less, less_equal}) {
                  y = astype(op(abs(-y), x), dtype);
                }
                if (is_integer(dtype)) y = (((y << x) >> x) & x) ^ (y | x);
                for (const DType other : all_dtypes) {
                  if (!is_complex(other)) y = astype(astype(y, other), dtype);
                }
                eval(y);
              }),
              0);
  }
  for (const DType dtype : {float32, float64}) {
    const Tensor x = sample({8}, dtype);
    EXPECT_GT(compile([&] {
                Tensor y = random::Generator(1).uniform({8}, dtype);
                for (const auto op : {floor, ceil, trunc, round, sqrt,  exp,   expm1, log,
                                      log1p, log2, log10, sin,   cos,   tan,   asin,  acos,
                                      atan,  sinh, cosh,  tanh,  asinh, acosh, atanh, erf}) {
                  y = op(y);
                }
                eval(nextafter(copysign(hypot(atan2(y, x), x), x), x));
              }),
              0);
  }
}

TEST_F(CudaSource, EveryScheduleCompiles) {
  const auto reduce_every_way = [](const Tensor& x) {
    for (const int axis : {0, 1}) {
      eval(softmax(x, axis));
      eval(argmax(x, axis) + min(x > 1, axis));
      eval(prod(x * 1i, axis));
    }
  };
  const Tensor square = sample({176, 176}, float16);
  const Tensor tall = sample({300'000, 2});
  EXPECT_GT(compile([&] {
              reduce_every_way(square);
              reduce_every_way(tall);
              reduce_every_way(contiguous(tall.T()));
              eval(square + square.T());
              for (const DType dtype : {int8, bfloat16, float64, complex64}) {
                Tensor product = matmul(astype(square, dtype), astype(square, dtype));
                product.at(asarray({1, 0})) = product[asarray({2, 2})];
                eval(index_add(product, arange(176) % 3, product));
              }
            }),
            20);
}

TEST_F(CudaSource, EachKindOfProductCompilesForTheTensorCores) {
  const Tensor x = sample({4096, 512}, bfloat16);
  const Tensor image = sample({32, 32, 32, 64}, float16);
  const Tensor filters = sample({64, 64, 3, 3}, float16);
  const Tensor bytes = counting({4096, 8, 16}, uint8);
  const Tensor scales = sample({4096, 8, 1}, bfloat16);
  const Tensor singles = sample({512, 512});
  eval(x, image, filters, bytes, scales, singles);
  EXPECT_TRUE(uses("cp.async.bulk", [&] { return relu(matmul(x, x.T())); }));
  EXPECT_TRUE(uses("wgmma", [&] {
    return nn::conv2d(permute_dims(image, {0, 3, 1, 2}), filters, {}, {.padding = 1});
  }));
  EXPECT_TRUE(uses("fma.rn.bf16x2", [&] {
    const Tensor unpacked = astype(concat({bytes & 15, bytes >> 4}, -1), bfloat16);
    return nn::linear(x[{Slice(0, 8), Slice(0, 256)}],
                      reshape((unpacked - 8) * scales, {4096, 256}));
  }));
  const AllowTf32 allowed;
  EXPECT_TRUE(uses("m16n8k8", [&] { return matmul(singles, singles); }));
}

TEST_F(CudaSource, AttentionCompilesForTheTensorCores) {
  const Tensor x = sample({2, 400, 20}, bfloat16);
  eval(x);
  EXPECT_TRUE(uses("wgmma", [&] { return nn::attention(x, x, x, {.causal = true}); }));
  EXPECT_TRUE(
      uses("all_parts", [&] { return nn::attention(x[{ellipsis, Slice(0, 1), Slice()}], x, x); }));
}

TEST_F(CudaSource, ScansAndSortsCompile) {
  EXPECT_GT(compile([&] {
              for (const DType dtype : {int64, float32, complex128}) {
                const Tensor x = counting({40, 40}, dtype);
                for (const int axis : {0, 1})
                  eval(cumulative_sum(x, axis), cumulative_prod(x, axis));
                eval(sort(x), argsort(x, 0, Order::descending), x[x != 1],
                     argsort(counting({300'000}, dtype)));
              }
            }),
            15);
}

TEST_F(CudaSource, EliminationCompilesToAFewKernelsAtAnySize) {
  using enum kernel::Factorisation::Method;
  const auto at_size = [&](std::int64_t n) {
    return compile_kernels({kernel::Factorisation{lu, complex128, 1, n, n, n},
                            kernel::Factorisation{cholesky, complex128, 1, n, n}});
  };
  EXPECT_GT(at_size(1100), 5);
  EXPECT_EQ(at_size(3), 1);
  EXPECT_EQ(at_size(8) + at_size(77) + at_size(2000), 0);
}

TEST_F(CudaSource, GuardedLoadsCompile) {
  const Tensor x = sample({8, 8}, float16);
  const runtime::Trace trace;
  eval(where(x > 1, x, x.T()));
  auto program = std::get<kernel::Program>(trace.kernels().at(0));
  const auto guard = std::ranges::find(program.code, bool_, &kernel::Instruction::dtype);
  const auto load =
      std::ranges::find(guard, program.code.end(), kernel::Op::load, &kernel::Instruction::op);
  ASSERT_NE(load, program.code.end());
  *load = {kernel::Op::guarded_load,
           float16,
           {static_cast<kernel::Value>(guard - program.code.begin()), load->args[0]}};
  EXPECT_EQ(compile_kernels({program}), 1);
}

TEST_F(CudaSource, RandomProgramsCompile) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    EXPECT_GT(compile([&] { EXPECT_TRUE(RandomProgram(seed, float32, 5000).run(40)); }), 0);
  }
}

TEST_F(CudaSource, AThousandLengthsShareAFewKernels) {
  const Tensor x = sample({1000});
  EXPECT_LE(compile([&] {
              for (int i = 1; i <= 1000; ++i) eval(softmax(x[Slice(0, i)] * i));
            }),
            8);
}

}  // namespace
}  // namespace plait::test

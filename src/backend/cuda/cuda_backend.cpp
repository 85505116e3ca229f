#include "backend/cuda/cuda_backend.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/cuda/blas.h"
#include "backend/cuda/dialect.h"
#include "backend/cuda/driver.h"
#include "backend/cuda/fourier.h"
#include "backend/cuda/nvrtc.h"
#include "backend/cuda/solver.h"
#include "backend/cuda/tensor_cores.h"
#include "backend/gpu/bulk_copies.h"
#include "backend/stream/stream_backend.h"
#include "base/environment.h"
#include "base/fail.h"

namespace plait::cuda {
namespace {

constexpr int kOldestGpuOfCuda13 = 75;
constexpr int kHopper = 90;

/// Throws DeviceError if there is none. Each kind of GPU is looked for once.
const Nvrtc& compiler_for(int device) {
  const Driver& driver = Driver::get();
  const int architecture =
      10 * driver.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
      driver.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  static const Immortal<std::map<int, Nvrtc>> found;
  static const Immortal<std::mutex> mutex;
  const std::lock_guard guard(*mutex);
  if (!found->contains(architecture))
    found->emplace(architecture, Nvrtc::find(architecture, driver.cuda_version()));
  return found->at(architecture);
}

/// Only drivers from CUDA 12 on have the call, so it is looked up when a device has warpgroups.
gpu::TensorMap make_map(const gpu::BulkMatrices& matrices) {
  struct Call {
    const SharedLibrary& library;
    PLAIT_FUNCTION(encode, cuTensorMapEncodeTiled);
  };
  const Driver& driver = Driver::get();
  static const Call call{driver.library};
  const auto extents = std::bit_cast<std::array<std::uint64_t, 3>>(matrices.extents);
  const auto strides = std::bit_cast<std::array<std::uint64_t, 2>>(matrices.strides);
  constexpr std::array<unsigned, 3> kBox{gpu::kBulkSide, gpu::kBulkSide, 1};
  constexpr std::array<unsigned, 3> kSteps{1, 1, 1};
  CUtensorMap map{};
  driver.check(
      call.encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3, std::bit_cast<void*>(matrices.address),
                  extents.data(), strides.data(), kBox.data(), kSteps.data(),
                  CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                  CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
      "describing a matrix");
  return std::bit_cast<gpu::TensorMap>(map);
}

gpu::MatrixUnits units_of(int device) {
  const Nvrtc& compiler = compiler_for(device);
  const Driver& driver = Driver::get();
  gpu::MatrixUnits units =
      tensor_cores(compiler.target(), driver.attribute(device, Api::kProcessors),
                   driver.attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  units.has_warpgroups &= compiler.knows_gpu() && environment("PLAIT_WGMMA") != "0";
  if (units.has_warpgroups) units.make_map = make_map;
  return units;
}

class CudaBackend final : public stream::StreamBackend<Api> {
 public:
  explicit CudaBackend(int device)
      : StreamBackend(device, "", units_of(device)), compiler_(compiler_for(device)) {}

  std::optional<std::string> lacks(kernel::Extra extra) override {
    if (!compiler_.knows_gpu()) return "the CUDA toolkit is older than this GPU";
    const Scope scope(queue());
    return extra == kernel::Extra::factorisation ? solver_.lack(queue(), library_major_)
                                                 : transformer_.lack(queue(), library_major_);
  }

  using StreamBackend::run;
  /// Describing an operand to the copy engine takes the context.
  void run(const kernel::Contraction& product, kernel::Workspace workspace) override {
    const Scope scope(queue());
    StreamBackend::run(product, workspace);
  }

  void factorise(const kernel::Factorisation& job, kernel::Workspace workspace) override {
    if (lacks(kernel::Extra::factorisation) || Solver::is_slow_at(job)) {
      GpuBackend::factorise(job, workspace);
    } else if (job.method != kernel::Factorisation::Method::svd) {
      on_stream([&] { solver_->run(job, workspace); });
    } else {
      svd_with_retry(job, workspace);
    }
  }

  void transform(const kernel::Fourier& fourier, kernel::Workspace workspace) override {
    on_stream([&] { transformer_->run(fourier, workspace); });
  }

 private:
  /// cuSOLVER's iterations may not converge. plait's own method takes a fixed number of steps.
  void svd_with_retry(const kernel::Factorisation& job, kernel::Workspace workspace) {
    kernel::Factorisation retry = job;
    on_stream([&] {
      retry.matrices = solver_->copy_matrices(job, workspace);
      solver_->run(job, workspace);
    });
    std::vector<std::int32_t> statuses(job.batch);
    download(std::as_writable_bytes(std::span(statuses)), job.status, 0);
    if (std::ranges::count(statuses, 0) < job.batch) GpuBackend::factorise(retry, workspace);
  }

  const gpu::Dialect& dialect() override { return cuda::dialect(); }
  std::string compiler_identity() override { return compiler_.identity(); }
  gpu::Compiled compile(const std::string& source) override {
    const std::string binary = compiler_.compile(source);
    return {binary, load(binary)};
  }

  bool starts_kernels_early() const override { return compiler_.target() >= kHopper; }

  void allow_shared_memory(CUfunction function, int bytes) override {
    const Driver& driver = Driver::get();
    driver.check(driver.set_function_attribute(
                     function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes),
                 "asking for shared memory");
  }

  bool has_library(DType dtype) override { return may_use_blas_ && blas_.may_take(dtype); }

  bool multiply_natively(const kernel::Contraction& product) override {
    const Scope scope(queue());
    return blas_.multiply(product, [&](FunctionRef<void(CUstream)> calls) {
      if (!is_preparing()) launch_library(calls);
    });
  }

  const Nvrtc& compiler_;
  /// Later versions of the libraries have no code for older GPUs.
  int library_major_ =
      compiler_.target() < kOldestGpuOfCuda13 ? kOldestMajor : Driver::get().cuda_version().major;
  bool may_use_blas_ = compiler_.knows_gpu() && environment("PLAIT_CUBLAS") != "0";
  Blas blas_{library_major_};
  OnDemand<Solver> solver_;
  OnDemand<Transformer> transformer_;
};

}  // namespace

int count_devices() {
  const Driver& driver = Driver::get();
  int count = 0;
  driver.check(driver.device_count(&count), "counting devices");
  if (count == 0) fail<DeviceError>("the NVIDIA driver finds no GPU");
  return count;
}

std::unique_ptr<kernel::Backend> make_backend(int index) {
  const Driver& driver = Driver::get();
  int device = 0;
  driver.check(driver.find_device(&device, index), "finding the device");
  return std::make_unique<CudaBackend>(device);
}

}  // namespace plait::cuda

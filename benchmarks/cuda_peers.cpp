#include "backend/cuda/data_type.h"
#include "backend/cuda/driver.h"
#include "peers.h"

namespace plait::bench {
namespace {

using namespace cuda;

using cublasHandle_t = struct OpaqueHandle*;
constexpr int kDefaultAlgorithm = -1;

class CudaPeers final : public Peers {
 public:
  explicit CudaPeers(Device device) : device_(device) {
    cublasHandle_t handle = nullptr;
    check(library_.function<cublasStatus_t(cublasHandle_t*)>("cublasCreate_v2")(&handle));
    handle_.reset(handle);
    check(library_.function<cublasStatus_t(cublasHandle_t, CUstream)>("cublasSetStream_v2")(
        handle, queue_.stream()));
  }

  Device device() const override { return device_; }

  void copy(void* to, const void* from, std::int64_t bytes) override {
    driver_.check(
        driver_.copy_on_device(device_pointer(to), device_pointer(from), bytes, queue_.stream()),
        "copying");
    wait();
  }

  std::string blas_name() const override { return "cuBLAS"; }

  void multiply(DType dtype, int side, const void* a, const void* b, void* c) override {
    const bool is_double = dtype == float64;
    const cudaDataType type = data_type(dtype);
    const float single_one = 1;
    const double double_one = 1;
    const double zero = 0;
    check(multiply_(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, side, side, side,
                    is_double ? static_cast<const void*>(&double_one) : &single_one, b, type, side,
                    a, type, side, &zero, c, type, side,
                    is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, kDefaultAlgorithm));
    wait();
  }

 private:
  using Multiply = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                  int, const void*, const void*, cudaDataType, int, const void*,
                                  cudaDataType, int, const void*, void*, cudaDataType, int,
                                  cublasComputeType_t, int);

  static void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw DeviceError("cuBLAS: status " + std::to_string(static_cast<int>(status)));
  }
  void wait() const { driver_.check(driver_.wait_for_stream(queue_.stream()), "waiting"); }

  Device device_;
  const Driver& driver_ = Driver::get();
  Queue queue_{device_.index()};
  Queue::Scope scope_{queue_};
  SharedLibrary library_ = open_toolkit_library("cublas", driver_.cuda_version().major);
  Multiply* multiply_ = library_.function<Multiply>("cublasGemmEx");
  Owned<cublasHandle_t, cublasStatus_t> handle_{
      nullptr, library_.function<cublasStatus_t(cublasHandle_t)>("cublasDestroy_v2")};
};

}  // namespace

std::unique_ptr<Peers> cuda_peers(Device device) { return std::make_unique<CudaPeers>(device); }

}  // namespace plait::bench

#include <cublas_v2.h>

#include "backend/cuda/driver.h"
#include "peers.h"

namespace plait::bench {
namespace {

class CudaPeers final : public Peers {
 public:
  explicit CudaPeers(Device device) : device_(device) {
    cublasHandle_t handle = nullptr;
    check(api_.create(&handle));
    handle_.reset(handle);
    check(api_.set_stream(handle, queue_.stream()));
  }

  Device device() const override { return device_; }

  void copy(void* to, const void* from, std::int64_t bytes) override {
    driver_.check(
        copy_(cuda::device_pointer(to), cuda::device_pointer(from), bytes, queue_.stream()),
        "copying");
    wait();
  }

  std::string blas_name() const override { return "cuBLAS"; }

  void multiply(DType dtype, int side, const void* a, const void* b, void* c) override {
    const bool is_double = dtype == float64;
    const cudaDataType type = is_double          ? CUDA_R_64F
                              : dtype == float32 ? CUDA_R_32F
                              : dtype == float16 ? CUDA_R_16F
                                                 : CUDA_R_16BF;
    const float single_one = 1;
    const double double_one = 1;
    const double zero = 0;
    check(multiply_(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, side, side, side,
                    is_double ? static_cast<const void*>(&double_one) : &single_one, b, type, side,
                    a, type, side, &zero, c, type, side,
                    is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    wait();
  }

 private:
  struct Api {
    SharedLibrary library;
    PLAIT_FUNCTION(create, cublasCreate);
    PLAIT_FUNCTION(destroy, cublasDestroy);
    PLAIT_FUNCTION(set_stream, cublasSetStream);
  };
  // The header overloads this one, so its type is spelt out.
  using Multiply = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                  int, const void*, const void*, cudaDataType, int, const void*,
                                  cudaDataType, int, const void*, void*, cudaDataType, int,
                                  cublasComputeType_t, cublasGemmAlgo_t);

  static void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw DeviceError("cuBLAS: status " + std::to_string(status));
  }
  void wait() const { driver_.check(driver_.wait_for_stream(queue_.stream()), "waiting"); }

  Device device_;
  const cuda::Driver& driver_ = cuda::Driver::get();
  cuda::Queue queue_{device_.index()};
  cuda::Queue::Scope scope_{queue_};
  Api api_{cuda::open_toolkit_library("cublas", driver_.major_version())};
  Multiply* multiply_ = api_.library.function<Multiply>("cublasGemmEx");
  decltype(cuMemcpyDtoDAsync)* copy_ =
      driver_.library.function<decltype(cuMemcpyDtoDAsync)>("cuMemcpyDtoDAsync_v2");
  cuda::Owned<cublasHandle_t, cublasStatus_t> handle_{nullptr, api_.destroy};
};

}  // namespace

std::unique_ptr<Peers> cuda_peers(Device device) { return std::make_unique<CudaPeers>(device); }

}  // namespace plait::bench

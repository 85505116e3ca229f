#include <cblas.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <thread>

#include "backend/cpu/simd/simd.h"
#include "backend/cpu/thread_pool.h"
#include "os/shared_library.h"
#include "peers.h"

namespace plait::bench {
namespace {

/// OpenBLAS takes a processor that is newer than itself for a Pentium 4, so it is told the family.
void choose_openblas_kernels() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vl")) {
    ::setenv("OPENBLAS_CORETYPE", "SkylakeX", 0);
  } else if (__builtin_cpu_supports("avx2")) {
    ::setenv("OPENBLAS_CORETYPE", __builtin_cpu_is("amd") ? "Zen" : "Haswell", 0);
  }
#endif
}

class CpuPeers final : public Peers {
 public:
  CpuPeers() {
    choose_openblas_kernels();
    ::setenv("OPENBLAS_NUM_THREADS", std::to_string(num_threads()).c_str(), 1);
    // Its idle threads then poll for 2^24 cycles, some milliseconds, rather than sixteen times
    // that.
    ::setenv("OPENBLAS_THREAD_TIMEOUT", "24", 1);
    try {
      openblas_ =
          std::make_unique<SharedLibrary>("OpenBLAS", std::array{std::string("libopenblas.so.0")});
    } catch (const DeviceError&) {
      openblas_.reset();
    }
  }

  Device device() const override { return "cpu"; }

  void copy(void* to, const void* from, std::int64_t bytes) override {
    cpu::parallel_copy(to, from, bytes);
  }

  void streaming_copy(void* to, const void* from, std::int64_t bytes) override {
    const std::int64_t lines = bytes / cpu::kLine;
    const int threads = num_threads();
    cpu::parallel_for(threads, [&](std::int64_t part) {
      const std::int64_t first = lines * part / threads;
      cpu::find_stream_lines()(static_cast<std::byte*>(to) + first * cpu::kLine,
                               static_cast<const std::byte*>(from) + first * cpu::kLine,
                               lines * (part + 1) / threads - first);
      cpu::end_streaming();
    });
  }

  std::string blas_name() const override {
    return openblas_ ? openblas_->function<char*()>("openblas_get_config")() : "";
  }

  void multiply(DType dtype, int side, const void* a, const void* b, void* c) override {
    const auto call = [&]<class T>(auto* gemm, T one) {
      gemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, side, side, side, one,
           static_cast<const T*>(a), side, static_cast<const T*>(b), side, 0, static_cast<T*>(c),
           side);
    };
    if (dtype == float32) {
      call(openblas_->function<decltype(cblas_sgemm)>("cblas_sgemm"), 1.0F);
    } else {
      call(openblas_->function<decltype(cblas_dgemm)>("cblas_dgemm"), 1.0);
    }
  }

  void settle() override { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }

 private:
  std::unique_ptr<SharedLibrary> openblas_;
};

}  // namespace

std::unique_ptr<Peers> cpu_peers() { return std::make_unique<CpuPeers>(); }

}  // namespace plait::bench

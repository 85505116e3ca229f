// It compiles only if what plait declares of CUDA agrees with NVIDIA's own headers.
#include <cstddef>
#include <cstdio>
#include <string_view>
#include <type_traits>

#include "backend/cuda/libraries_abi.h"

namespace own = plait::cuda;

// Some of NVIDIA's names are macros, so these are taken before its headers come.
namespace ours {
#define CONSTANT(name) constexpr auto value_##name = own::name;
#define FUNCTION(name) using Type_##name = decltype(own::name);
#define ROUTINE(name) using Type_##name = own::generic::name;
#include "cuda_names.inc"
#undef CONSTANT
#undef FUNCTION
#undef ROUTINE
}  // namespace ours

#include <cublasLt.h>
#include <cuda.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <nvrtc.h>

namespace {

/// A type in NVIDIA's terms, without `const`.
template <class T>
struct InCuda : std::type_identity<T> {};
template <class T>
using Theirs = typename InCuda<std::remove_const_t<T>>::type;

template <class T>
struct InCuda<T*> : std::type_identity<Theirs<T>*> {};
template <class Result, class... Parameters>
struct InCuda<Result(Parameters...)> : std::type_identity<Theirs<Result>(Theirs<Parameters>...)> {};

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression)
#define SAME(name)                                        \
  template <>                                             \
  struct InCuda<own::name> : std::type_identity<name> {}; \
  static_assert(sizeof(own::name) == sizeof(name) && alignof(own::name) >= alignof(name))
SAME(CUresult);
SAME(CUdevice_attribute);
SAME(CUfunction_attribute);
SAME(CUlaunchAttributeID);
SAME(CUlaunchAttribute);
SAME(CUlaunchConfig);
SAME(CUstreamCaptureMode);
SAME(CUtensorMapDataType);
SAME(CUtensorMapInterleave);
SAME(CUtensorMapSwizzle);
SAME(CUtensorMapL2promotion);
SAME(CUtensorMapFloatOOBfill);
SAME(nvrtcResult);
SAME(CUcontext);
SAME(CUstream);
SAME(CUevent);
SAME(CUmodule);
SAME(CUfunction);
SAME(CUgraph);
SAME(CUgraphExec);
SAME(nvrtcProgram);
SAME(CUtensorMap);
SAME(cudaDataType);
SAME(cublasStatus_t);
SAME(cublasOperation_t);
SAME(cublasFillMode_t);
SAME(cublasComputeType_t);
SAME(cublasLtMatmulDescAttributes_t);
SAME(cublasLtMatrixLayoutAttribute_t);
SAME(cublasLtMatmulPreferenceAttributes_t);
SAME(cufftResult);
SAME(cusolverStatus_t);
SAME(cusolverEigMode_t);
SAME(cublasLtHandle_t);
SAME(cublasLtMatmulDesc_t);
SAME(cublasLtMatrixLayout_t);
SAME(cublasLtMatmulPreference_t);
SAME(cusolverDnHandle_t);
SAME(cusolverDnParams_t);
SAME(gesvdjInfo_t);
SAME(cublasLtMatmulAlgo_t);
SAME(cublasLtMatmulHeuristicResult_t);
// NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression)
static_assert(offsetof(cublasLtMatmulHeuristicResult_t, algo) == 0);
static_assert(offsetof(CUlaunchAttribute, value) == offsetof(own::CUlaunchAttribute, value));
static_assert(offsetof(CUlaunchConfig, hStream) == offsetof(own::CUlaunchConfig, stream));

/// A driver keeps each version of a function, and its header renames the plain name to the latest.
/// Of this one, drivers before 12.8 have only the first.
constexpr bool is_right_version(std::string_view name, std::string_view latest) {
  return name == latest || name == "cuEventElapsedTime";
}

}  // namespace

// Constants are compared at run time, since those that are pointers cannot be before.
int main() {
  int constants = 0;
  int functions = 0;
  int wrong = 0;
#define CONSTANT(name)                                            \
  ++constants;                                                    \
  if (std::intptr_t(ours::value_##name) != std::intptr_t(name)) { \
    std::printf("%s is wrong\n", #name);                          \
    ++wrong;                                                      \
  }
#define QUOTED(name) #name
#define CHECK(Own, given, name)                                                    \
  ++functions;                                                                     \
  static_assert(std::is_same_v<Theirs<ours::Own>, Theirs<decltype(name)>>, given); \
  static_assert(is_right_version(given, QUOTED(name)), given);
#define FUNCTION(name) CHECK(Type_##name, #name, name)
#if CUSOLVER_VERSION >= 11701
#define ROUTINE(name) CHECK(Type_##name, #name, name)
#else
#define ROUTINE(name)
#endif
#include "cuda_names.inc"
  std::printf("Compared %d constants and %d functions with CUDA %d\n", constants, functions,
              CUDA_VERSION);
  return wrong == 0 && constants > 0 && functions > 0 ? 0 : 1;
}

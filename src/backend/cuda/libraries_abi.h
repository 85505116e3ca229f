// The same as driver_abi.h, for cuBLASLt, cuFFT and cuSOLVER.
#pragma once

#include "backend/cuda/driver_abi.h"

namespace plait::cuda {

// NOLINTBEGIN(performance-enum-size): the sizes are NVIDIA's.
enum class cudaDataType : int;
enum class cublasStatus_t : int;
enum class cublasOperation_t : int;
enum class cublasFillMode_t : int;
enum class cublasComputeType_t : int;
enum class cublasLtMatmulDescAttributes_t : int;
enum class cublasLtMatrixLayoutAttribute_t : int;
enum class cublasLtMatmulPreferenceAttributes_t : int;
enum class cufftResult : int;
enum class cusolverStatus_t : int;
enum class cusolverEigMode_t : int;
// NOLINTEND(performance-enum-size)

using cublasLtHandle_t = struct OpaqueBlas*;
using cublasLtMatmulDesc_t = struct OpaqueOperation*;
using cublasLtMatrixLayout_t = struct OpaqueLayout*;
using cublasLtMatmulPreference_t = struct OpaquePreference*;
using cusolverDnHandle_t = struct OpaqueSolver*;
using cusolverDnParams_t = struct OpaqueSolverOptions*;
using gesvdjInfo_t = struct OpaqueJacobi*;

struct cublasLtMatmulAlgo_t {
  std::array<std::uint64_t, 8> opaque;
};

struct cublasLtMatmulHeuristicResult_t {
  cublasLtMatmulAlgo_t algo;
  std::array<std::byte, 32> after;
};

inline constexpr cudaDataType CUDA_R_32F{0};
inline constexpr cudaDataType CUDA_R_64F{1};
inline constexpr cudaDataType CUDA_R_16F{2};
inline constexpr cudaDataType CUDA_C_32F{4};
inline constexpr cudaDataType CUDA_C_64F{5};
inline constexpr cudaDataType CUDA_R_16BF{14};

inline constexpr cublasStatus_t CUBLAS_STATUS_SUCCESS{0};
inline constexpr cublasStatus_t CUBLAS_STATUS_ALLOC_FAILED{3};
inline constexpr cublasOperation_t CUBLAS_OP_N{0};
inline constexpr cublasOperation_t CUBLAS_OP_T{1};
inline constexpr cublasFillMode_t CUBLAS_FILL_MODE_LOWER{0};
inline constexpr cublasComputeType_t CUBLAS_COMPUTE_32F{68};
inline constexpr cublasComputeType_t CUBLAS_COMPUTE_64F{70};
inline constexpr cublasComputeType_t CUBLAS_COMPUTE_32F_FAST_TF32{77};
inline constexpr cublasLtMatmulDescAttributes_t CUBLASLT_MATMUL_DESC_TRANSA{3};
inline constexpr cublasLtMatmulDescAttributes_t CUBLASLT_MATMUL_DESC_TRANSB{4};
inline constexpr cublasLtMatrixLayoutAttribute_t CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT{5};
inline constexpr cublasLtMatrixLayoutAttribute_t CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET{6};
inline constexpr cublasLtMatmulPreferenceAttributes_t CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES{1};
inline constexpr cublasLtMatmulPreferenceAttributes_t CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK{3};
inline constexpr cublasLtMatmulPreferenceAttributes_t CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES{5};
inline constexpr cublasLtMatmulPreferenceAttributes_t CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES{6};
inline constexpr cublasLtMatmulPreferenceAttributes_t CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES{7};
inline constexpr cublasLtMatmulPreferenceAttributes_t CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES{8};
inline constexpr int CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE{2};
inline constexpr int CUBLASLT_REDUCTION_SCHEME_MASK{7};

const char* cublasLtGetStatusString(cublasStatus_t status);
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle);
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle);
cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t sums,
                                        cudaDataType factors);
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation);
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t which,
                                              const void* value, std::size_t bytes);
cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t columns,
                                          std::int64_t pitch);
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout);
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t which,
                                                const void* value, std::size_t bytes);
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference);
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference);
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t which,
                                                    const void* value, std::size_t bytes);
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t* best, int* count);
cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* work,
                              std::size_t work_bytes, CUstream stream);

inline constexpr cufftResult CUFFT_SUCCESS{0};
inline constexpr cufftResult CUFFT_ALLOC_FAILED{2};
inline constexpr int CUFFT_FORWARD{-1};
inline constexpr int CUFFT_INVERSE{1};

cufftResult cufftCreate(int* plan);
cufftResult cufftDestroy(int plan);
cufftResult cufftSetAutoAllocation(int plan, int allocates);
cufftResult cufftSetStream(int plan, CUstream stream);
cufftResult cufftSetWorkArea(int plan, void* work);
cufftResult cufftXtMakePlanMany(int plan, int rank, long long* lengths, long long* from_extents,
                                long long from_step, long long from_pitch, cudaDataType from,
                                long long* to_extents, long long to_step, long long to_pitch,
                                cudaDataType to, long long batch, std::size_t* work_bytes,
                                cudaDataType computed);
cufftResult cufftXtExec(int plan, void* from, void* to, int direction);

inline constexpr cusolverStatus_t CUSOLVER_STATUS_SUCCESS{0};
inline constexpr cusolverStatus_t CUSOLVER_STATUS_ALLOC_FAILED{2};
inline constexpr cusolverEigMode_t CUSOLVER_EIG_MODE_NOVECTOR{0};
inline constexpr cusolverEigMode_t CUSOLVER_EIG_MODE_VECTOR{1};

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle);
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle);
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, CUstream stream);
cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* options);
cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t options);
cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t* jacobi);
cusolverStatus_t cusolverDnDestroyGesvdjInfo(gesvdjInfo_t jacobi);

/// The routines of cuSOLVER's generic interface, and the functions that size their workspaces.
namespace generic {

template <class... Parameters>
using Call = cusolverStatus_t(cusolverDnHandle_t, cusolverDnParams_t, Parameters...);

using Size = std::int64_t;
using Type = cudaDataType;
using Data = void*;
using Bytes = std::size_t;
using Mode = cusolverEigMode_t;
using Fill = cublasFillMode_t;

/// They go on with the type to compute in, the device's and the host's workspace, and a status.
template <class... Own>
using Routine = Call<Own..., Type, Data, Bytes, Data, Bytes, int*>;
template <class... Own>
using Sizing = Call<Own..., Type, Bytes*, Bytes*>;

using cusolverDnXgetrf = Routine<Size, Size, Type, Data, Size, Size*>;
using cusolverDnXgetrf_bufferSize = Sizing<Size, Size, Type, Data, Size>;
using cusolverDnXgetrs =
    Call<cublasOperation_t, Size, Size, Type, Data, Size, Size*, Type, Data, Size, int*>;
using cusolverDnXpotrf = Routine<Fill, Size, Type, Data, Size>;
using cusolverDnXpotrf_bufferSize = Sizing<Fill, Size, Type, Data, Size>;
using cusolverDnXgeqrf = Routine<Size, Size, Type, Data, Size, Type, Data>;
using cusolverDnXgeqrf_bufferSize = Sizing<Size, Size, Type, Data, Size, Type, Data>;
using cusolverDnXsyevd = Routine<Mode, Fill, Size, Type, Data, Size, Type, Data>;
using cusolverDnXsyevd_bufferSize = Sizing<Mode, Fill, Size, Type, Data, Size, Type, Data>;
using cusolverDnXsyevBatched = Call<Mode, Fill, Size, Type, Data, Size, Type, Data, Type, Data,
                                    Bytes, Data, Bytes, int*, Size>;
using cusolverDnXsyevBatched_bufferSize =
    Call<Mode, Fill, Size, Type, Data, Size, Type, Data, Type, Bytes*, Bytes*, Size>;
using cusolverDnXgeev =
    Routine<Mode, Mode, Size, Type, Data, Size, Type, Data, Type, Data, Size, Type, Data, Size>;
using cusolverDnXgeev_bufferSize =
    Sizing<Mode, Mode, Size, Type, Data, Size, Type, Data, Type, Data, Size, Type, Data, Size>;
using cusolverDnXgesvdp =
    Call<Mode, int, Size, Size, Type, Data, Size, Type, Data, Type, Data, Size, Type, Data, Size,
         Type, Data, Bytes, Data, Bytes, int*, double*>;
using cusolverDnXgesvdp_bufferSize =
    Sizing<Mode, int, Size, Size, Type, Data, Size, Type, Data, Type, Data, Size, Type, Data, Size>;

}  // namespace generic

}  // namespace plait::cuda

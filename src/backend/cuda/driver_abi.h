// The parts of CUDA's driver and of NVRTC that plait uses, under their own names, so that it builds
// without a toolkit. The functions are never linked: they give types to what is looked up at run
// time. tests/cuda/declarations.cpp compares each of them, and each constant, with NVIDIA's own.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace plait::cuda {

// NOLINTBEGIN(performance-enum-size): the sizes are NVIDIA's.
enum class CUresult : int;
enum class CUdevice_attribute : int;
enum class CUfunction_attribute : int;
enum class CUlaunchAttributeID : int;
enum class CUstreamCaptureMode : int;
enum class CUtensorMapDataType : int;
enum class CUtensorMapInterleave : int;
enum class CUtensorMapSwizzle : int;
enum class CUtensorMapL2promotion : int;
enum class CUtensorMapFloatOOBfill : int;
enum class nvrtcResult : int;
// NOLINTEND(performance-enum-size)

using CUcontext = struct OpaqueContext*;
using CUstream = struct OpaqueStream*;
using CUevent = struct OpaqueEvent*;
using CUmodule = struct OpaqueModule*;
using CUfunction = struct OpaqueFunction*;
using CUgraph = struct OpaqueGraph*;
using CUgraphExec = struct OpaqueExecutable*;
using nvrtcProgram = struct OpaqueProgram*;
using CUdeviceptr = unsigned long long;

struct alignas(128) CUtensorMap {
  std::array<std::byte, 128> opaque;
};

struct CUlaunchAttribute {
  CUlaunchAttributeID id;
  alignas(8) std::array<int, 16> value;
};

struct CUlaunchConfig {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned shared_bytes;
  CUstream stream;
  CUlaunchAttribute* attributes;
  unsigned count;
};

inline constexpr CUresult CUDA_SUCCESS{0};
inline constexpr CUresult CUDA_ERROR_OUT_OF_MEMORY{2};
inline constexpr CUresult CUDA_ERROR_NOT_READY{600};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK{1};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK{8};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_WARP_SIZE{10};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT{16};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR{39};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR{75};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR{76};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN{97};
inline constexpr CUfunction_attribute CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES{8};
inline constexpr CUlaunchAttributeID CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION{6};
inline constexpr CUstreamCaptureMode CU_STREAM_CAPTURE_MODE_RELAXED{2};
inline constexpr CUtensorMapDataType CU_TENSOR_MAP_DATA_TYPE_UINT16{1};
inline constexpr CUtensorMapInterleave CU_TENSOR_MAP_INTERLEAVE_NONE{0};
inline constexpr CUtensorMapSwizzle CU_TENSOR_MAP_SWIZZLE_128B{3};
inline constexpr CUtensorMapL2promotion CU_TENSOR_MAP_L2_PROMOTION_L2_128B{2};
inline constexpr CUtensorMapFloatOOBfill CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE{0};
inline constexpr unsigned CU_STREAM_NON_BLOCKING{1};
inline constexpr unsigned CU_EVENT_DEFAULT{0};
inline constexpr unsigned CU_EVENT_DISABLE_TIMING{2};
inline constexpr std::uintptr_t CU_LAUNCH_PARAM_END{0};
inline constexpr std::uintptr_t CU_LAUNCH_PARAM_BUFFER_POINTER{1};
inline constexpr std::uintptr_t CU_LAUNCH_PARAM_BUFFER_SIZE{2};
inline constexpr nvrtcResult NVRTC_SUCCESS{0};

CUresult cuInit(unsigned flags);
CUresult cuDriverGetVersion(int* version);
CUresult cuGetErrorString(CUresult result, const char** text);

CUresult cuDeviceGetCount(int* count);
CUresult cuDeviceGet(int* device, int number);
CUresult cuDeviceGetName(char* name, int room, int device);
CUresult cuDeviceTotalMem_v2(std::size_t* bytes, int device);
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, int device);
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, int device);
CUresult cuDevicePrimaryCtxRelease_v2(int device);
CUresult cuCtxPushCurrent_v2(CUcontext context);
CUresult cuCtxPopCurrent_v2(CUcontext* context);
CUresult cuCtxSynchronize();

CUresult cuStreamCreate(CUstream* stream, unsigned flags);
CUresult cuStreamDestroy_v2(CUstream stream);
CUresult cuStreamSynchronize(CUstream stream);
CUresult cuStreamQuery(CUstream stream);
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags);
CUresult cuStreamAddCallback(CUstream stream, void (*callback)(CUstream, CUresult, void*),
                             void* data, unsigned flags);

CUresult cuEventCreate(CUevent* event, unsigned flags);
CUresult cuEventDestroy_v2(CUevent event);
CUresult cuEventRecord(CUevent event, CUstream stream);
CUresult cuEventQuery(CUevent event);
CUresult cuEventSynchronize(CUevent event);
CUresult cuEventElapsedTime(float* milliseconds, CUevent first, CUevent second);

CUresult cuMemAlloc_v2(CUdeviceptr* memory, std::size_t bytes);
CUresult cuMemFree_v2(CUdeviceptr memory);
CUresult cuMemHostAlloc(void** memory, std::size_t bytes, unsigned flags);
CUresult cuMemFreeHost(void* memory);
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream);
CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream);
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream);
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, unsigned rank,
                                void* memory, const std::uint64_t* extents,
                                const std::uint64_t* strides, const unsigned* box,
                                const unsigned* steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill);

CUresult cuModuleLoadData(CUmodule* module, const void* image);
CUresult cuModuleUnload(CUmodule module);
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name);
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value);
CUresult cuLaunchKernel(CUfunction function, unsigned blocks_x, unsigned blocks_y,
                        unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                        unsigned threads_z, unsigned shared_bytes, CUstream stream,
                        void** arguments, void** packed);
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** packed);

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode);
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph);
CUresult cuGraphDestroy(CUgraph graph);
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long flags);
CUresult cuGraphExecDestroy(CUgraphExec executable);
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream);

nvrtcResult nvrtcVersion(int* major, int* minor);
const char* nvrtcGetErrorString(nvrtcResult result);
nvrtcResult nvrtcGetNumSupportedArchs(int* count);
nvrtcResult nvrtcGetSupportedArchs(int* architectures);
nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name,
                               int count, const char* const* headers,
                               const char* const* header_names);
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program);
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options);
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* bytes);
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log);
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* bytes);
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* binary);
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, std::size_t* bytes);
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* text);

}  // namespace plait::cuda

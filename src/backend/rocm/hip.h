// The parts of HIP and hiprtc that plait uses, under their own names, so that it builds without
// their headers. The functions are never linked: they give types to what is looked up at run time.
// tests/rocm/declarations.cpp compares each of them, and each constant, with HIP's own.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace plait::hip {

// NOLINTBEGIN(performance-enum-size): the sizes are HIP's.
enum class Error : int;
enum class Attribute : int;
enum class CaptureMode : int;
enum class CompilerError : int;
// NOLINTEND(performance-enum-size)

using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Callback = void (*)(Stream stream, Error status, void* data);
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Graph = struct OpaqueGraph*;
using Executable = struct OpaqueExecutable*;
using Program = struct OpaqueProgram*;

/// Of all that HIP says here, only the architecture cannot be asked for by itself.
struct alignas(8) Properties {
  std::array<std::byte, 1160> before;
  std::array<char, 256> architecture;
  std::array<std::byte, 56> after;
};

inline constexpr Error hipSuccess{0};
inline constexpr Error hipErrorOutOfMemory{2};
inline constexpr Error hipErrorNoDevice{100};
inline constexpr Error hipErrorNotReady{600};
inline constexpr Attribute hipDeviceAttributeMaxThreadsPerBlock{56};
inline constexpr Attribute hipDeviceAttributeMaxThreadsPerMultiProcessor{57};
inline constexpr Attribute hipDeviceAttributeMultiprocessorCount{63};
inline constexpr Attribute hipDeviceAttributeMaxSharedMemoryPerBlock{74};
inline constexpr Attribute hipDeviceAttributeWarpSize{87};
inline constexpr CaptureMode hipStreamCaptureModeRelaxed{2};
inline constexpr unsigned hipStreamNonBlocking{1};
inline constexpr unsigned hipEventDefault{0};
inline constexpr unsigned hipEventDisableTiming{2};
inline constexpr std::uintptr_t HIP_LAUNCH_PARAM_BUFFER_POINTER{1};
inline constexpr std::uintptr_t HIP_LAUNCH_PARAM_BUFFER_SIZE{2};
inline constexpr std::uintptr_t HIP_LAUNCH_PARAM_END{3};
inline constexpr CompilerError HIPRTC_SUCCESS{0};

Error hipRuntimeGetVersion(int* version);
const char* hipGetErrorString(Error error);
Error hipGetLastError();
Error hipGetDeviceCount(int* count);
Error hipGetDevice(int* device);
Error hipSetDevice(int device);
Error hipDeviceGetName(char* name, int room, int device);
Error hipDeviceTotalMem(std::size_t* bytes, int device);
Error hipDeviceGetAttribute(int* value, Attribute attribute, int device);
Error hipGetDevicePropertiesR0600(Properties* properties, int device);
Error hipDeviceSynchronize();
Error hipStreamCreateWithFlags(Stream* stream, unsigned flags);
Error hipStreamDestroy(Stream stream);
Error hipStreamSynchronize(Stream stream);
Error hipStreamQuery(Stream stream);
Error hipStreamWaitEvent(Stream stream, Event event, unsigned flags);
Error hipStreamAddCallback(Stream stream, Callback callback, void* data, unsigned flags);
Error hipEventCreateWithFlags(Event* event, unsigned flags);
Error hipEventDestroy(Event event);
Error hipEventRecord(Event event, Stream stream);
Error hipEventSynchronize(Event event);
Error hipEventQuery(Event event);
Error hipEventElapsedTime(float* milliseconds, Event start, Event end);
Error hipMalloc(void** memory, std::size_t bytes);
Error hipFree(void* memory);
Error hipHostMalloc(void** memory, std::size_t bytes, unsigned flags);
Error hipHostFree(void* memory);
Error hipMemcpyHtoDAsync(void* to, void* from, std::size_t bytes, Stream stream);
Error hipMemcpyDtoHAsync(void* to, void* from, std::size_t bytes, Stream stream);
Error hipModuleLoadData(Module* module, const void* image);
Error hipModuleUnload(Module module);
Error hipModuleGetFunction(Function* function, Module module, const char* name);
Error hipModuleLaunchKernel(Function function, unsigned blocks_x, unsigned blocks_y,
                            unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                            unsigned threads_z, unsigned shared_bytes, Stream stream,
                            void** arguments, void** extra);
Error hipStreamBeginCapture(Stream stream, CaptureMode mode);
Error hipStreamEndCapture(Stream stream, Graph* graph);
Error hipGraphDestroy(Graph graph);
Error hipGraphInstantiateWithFlags(Executable* executable, Graph graph, unsigned long long flags);
Error hipGraphExecDestroy(Executable executable);
Error hipGraphLaunch(Executable executable, Stream stream);

const char* hiprtcGetErrorString(CompilerError error);
CompilerError hiprtcCreateProgram(Program* program, const char* source, const char* name,
                                  int header_count, const char** headers, const char** names);
CompilerError hiprtcDestroyProgram(Program* program);
CompilerError hiprtcCompileProgram(Program program, int option_count, const char** options);
CompilerError hiprtcGetProgramLogSize(Program program, std::size_t* bytes);
CompilerError hiprtcGetProgramLog(Program program, char* log);
CompilerError hiprtcGetCodeSize(Program program, std::size_t* bytes);
CompilerError hiprtcGetCode(Program program, char* code);

}  // namespace plait::hip

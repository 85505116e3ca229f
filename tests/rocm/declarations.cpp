// It compiles only if what plait and the fake declare of HIP agrees with HIP's own headers. The
// build lists the names, from hip.h and fake/control.h, so that none can be forgotten.
#include <cstddef>
#include <cstdio>
#include <type_traits>

#include "backend/rocm/hip.h"
#include "fake/control.h"

// Some of HIP's constants are macros, so these are taken before its headers come.
namespace ours {
using namespace plait::hip;
using namespace plait::test::fake;
#define CONSTANT(name) constexpr auto value_##name = name;
#define FUNCTION(name) using Type_##name = decltype(name);
#include "hip_names.inc"
#undef CONSTANT
#undef FUNCTION
}  // namespace ours

#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

namespace {

namespace hip = plait::hip;

/// A type in HIP's terms, without the `const` that its versions disagree on.
template <class T>
struct InHip : std::type_identity<T> {};
template <class T>
using Theirs = typename InHip<std::remove_const_t<T>>::type;

template <class T>
struct InHip<T*> : std::type_identity<Theirs<T>*> {};
template <class Result, class... Parameters>
struct InHip<Result(Parameters...)> : std::type_identity<Theirs<Result>(Theirs<Parameters>...)> {};

#define SAME(own, theirs) \
  template <>             \
  struct InHip<own> : std::type_identity<theirs> {}
SAME(hip::Error, hipError_t);
SAME(hip::Attribute, hipDeviceAttribute_t);
SAME(hip::CaptureMode, hipStreamCaptureMode);
SAME(hip::Graph, hipGraph_t);
SAME(hip::Executable, hipGraphExec_t);
SAME(hip::CompilerError, hiprtcResult);
SAME(hip::Stream, hipStream_t);
SAME(hip::Event, hipEvent_t);
SAME(hip::Module, hipModule_t);
SAME(hip::Function, hipFunction_t);
SAME(hip::Program, hiprtcProgram);
SAME(hip::Properties, hipDeviceProp_t);

static_assert(sizeof(hip::Error) == sizeof(hipError_t));
static_assert(sizeof(hip::Attribute) == sizeof(hipDeviceAttribute_t));
static_assert(sizeof(hip::CaptureMode) == sizeof(hipStreamCaptureMode));
static_assert(sizeof(hip::CompilerError) == sizeof(hiprtcResult));

#if HIP_VERSION_MAJOR >= 6
static_assert(sizeof(hip::Properties) == sizeof(hipDeviceProp_tR0600));
static_assert(alignof(hip::Properties) == alignof(hipDeviceProp_tR0600));
static_assert(offsetof(hip::Properties, architecture) ==
              offsetof(hipDeviceProp_tR0600, gcnArchName));
static_assert(sizeof(hip::Properties::architecture) == sizeof(hipDeviceProp_tR0600::gcnArchName));
#else
#define hipGetDevicePropertiesR0600 hipGetDeviceProperties
#endif

}  // namespace

// Constants are compared at run time, since those that are pointers cannot be before.
int main() {
  int constants = 0;
  int functions = 0;
  int wrong = 0;
#define CONSTANT(name)                                              \
  ++constants;                                                      \
  if (std::uintptr_t(ours::value_##name) != std::uintptr_t(name)) { \
    std::printf("%s is wrong\n", #name);                            \
    ++wrong;                                                        \
  }
#define FUNCTION(name) \
  ++functions;         \
  static_assert(std::is_same_v<Theirs<ours::Type_##name>, Theirs<decltype(name)>>, #name);
#include "hip_names.inc"
  std::printf("Compared %d constants and %d functions with HIP %d.%d%s\n", constants, functions,
              HIP_VERSION_MAJOR, HIP_VERSION_MINOR,
              HIP_VERSION_MAJOR < 6 ? ", which is too old to have hip::Properties" : "");
  return wrong == 0 && constants > 0 && functions > 0 ? 0 : 1;
}

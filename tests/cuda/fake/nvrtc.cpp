// An NVRTC of the version that the build gives it. What it compiles says who made it, and for what.
// Like NVIDIA's, it opens its builtins by their name alone.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <string>

#include "backend/cuda/driver_abi.h"

using plait::cuda::NVRTC_SUCCESS;
using plait::cuda::nvrtcResult;

namespace {

constexpr std::array kArchitectures{FAKE_ARCHITECTURES};
constexpr nvrtcResult kFailure{7};

nvrtcResult measure(const std::string& text, std::size_t* bytes) {
  *bytes = text.size();
  return NVRTC_SUCCESS;
}

nvrtcResult give(const std::string& text, char* to) {
  std::ranges::copy(text, to);
  return NVRTC_SUCCESS;
}

}  // namespace

// A program is its log.
extern "C" {

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = FAKE_MAJOR;
  *minor = FAKE_MINOR;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult /*result*/) { return "the builtins are not found"; }

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = kArchitectures.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(kArchitectures, architectures);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(std::string** program) {
  *program = new std::string(std::to_string(FAKE_MAJOR) + '.' + std::to_string(FAKE_MINOR));
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(std::string** program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(std::string* program, int /*count*/, const char* const* options) {
  *program += ' ' + std::string(options[0]);
  return ::dlopen(FAKE_BUILTINS, RTLD_NOW) != nullptr ? NVRTC_SUCCESS : kFailure;
}

nvrtcResult nvrtcGetProgramLogSize(std::string* log, std::size_t* bytes) {
  return measure(*log, bytes);
}
nvrtcResult nvrtcGetProgramLog(std::string* log, char* to) { return give(*log, to); }
nvrtcResult nvrtcGetCUBINSize(std::string* log, std::size_t* bytes) {
  return measure("cubin " + *log, bytes);
}
nvrtcResult nvrtcGetCUBIN(std::string* log, char* to) { return give("cubin " + *log, to); }
nvrtcResult nvrtcGetPTXSize(std::string* log, std::size_t* bytes) {
  return measure("ptx " + *log, bytes);
}
nvrtcResult nvrtcGetPTX(std::string* log, char* to) { return give("ptx " + *log, to); }
}

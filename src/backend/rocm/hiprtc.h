#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "backend/rocm/libraries.h"

namespace plait::rocm {

/// AMD's run-time compiler. It needs no GPU and no runtime.
class Hiprtc {
 public:
  /// Throws DeviceError if the library lacks a function.
  explicit Hiprtc(SharedLibrary library) : api_{std::move(library)} {}

  /// `architecture` may have features, as in "gfx90a:sramecc+:xnack-". The compiler's version is
  /// not part of its identity, since it gives the same in every release.
  static std::string identity(std::string_view architecture);
  std::string compile(const std::string& source, std::string_view architecture) const;

 private:
  struct Api {
    using Program = hip::Program;
    static constexpr std::string_view kName = "hiprtc";
    static constexpr auto kSuccess = hip::HIPRTC_SUCCESS;

    SharedLibrary library;
    PLAIT_HIP_FUNCTION(error_string, hiprtcGetErrorString);
    PLAIT_HIP_FUNCTION(create, hiprtcCreateProgram);
    PLAIT_HIP_FUNCTION(destroy, hiprtcDestroyProgram);
    PLAIT_HIP_FUNCTION(compile, hiprtcCompileProgram);
    PLAIT_HIP_FUNCTION(log_size, hiprtcGetProgramLogSize);
    PLAIT_HIP_FUNCTION(log, hiprtcGetProgramLog);
    PLAIT_HIP_FUNCTION(binary_size, hiprtcGetCodeSize);
    PLAIT_HIP_FUNCTION(binary, hiprtcGetCode);
  };

  Api api_;
};

}  // namespace plait::rocm

#pragma once

#include <nvrtc.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backend/cuda/toolkit.h"

namespace plait::cuda {

/// NVIDIA's run-time compiler. It needs no GPU and no driver.
class Nvrtc {
 public:
  /// Takes a version that a driver of this major version can run. Throws DeviceError.
  explicit Nvrtc(int newest_major);

  /// `architecture` is the compute capability, such as 90.
  std::string identity(int architecture) const;
  std::string compile(const std::string& source, int architecture) const;

  /// Whether it knows Hopper's `wgmma`.
  bool has_warpgroups() const { return version_.first >= 12; }

 private:
  struct Api {
    using Program = nvrtcProgram;
    static constexpr std::string_view kName = "nvrtc";
    static constexpr auto kSuccess = NVRTC_SUCCESS;

    SharedLibrary library;
    PLAIT_FUNCTION(version, nvrtcVersion);
    PLAIT_FUNCTION(error_string, nvrtcGetErrorString);
    PLAIT_FUNCTION(create, nvrtcCreateProgram);
    PLAIT_FUNCTION(destroy, nvrtcDestroyProgram);
    PLAIT_FUNCTION(compile, nvrtcCompileProgram);
    PLAIT_FUNCTION(log_size, nvrtcGetProgramLogSize);
    PLAIT_FUNCTION(log, nvrtcGetProgramLog);
    PLAIT_FUNCTION(binary_size, nvrtcGetCUBINSize);
    PLAIT_FUNCTION(binary, nvrtcGetCUBIN);
  };

  std::vector<std::string> options_for(int architecture) const;

  Api api_;
  std::pair<int, int> version_;
};

}  // namespace plait::cuda

#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/cuda/driver_abi.h"
#include "backend/cuda/toolkit.h"

namespace plait::cuda {

/// NVIDIA's run-time compiler, set for one kind of GPU. It needs no GPU and no driver.
/// Architectures are compute capabilities, such as 90.
class Nvrtc {
 public:
  /// Of those in the folders that the driver can run, the newest that knows the architecture. If
  /// none does, one that knows an older one, whose PTX the driver translates. Throws DeviceError,
  /// with the cause and the remedy.
  static Nvrtc find(int architecture, Version driver,
                    std::span<const std::filesystem::path> folders = toolkit_folders());

  Version version() const { return version_; }
  /// What it compiles for.
  int target() const { return target_; }
  /// If not, it gives PTX.
  bool knows_gpu() const { return target_ == architecture_; }

  std::string identity() const;
  std::string compile(const std::string& source) const;

 private:
  struct Api {
    using Program = nvrtcProgram;
    static constexpr std::string_view kName = "nvrtc";
    static constexpr auto kSuccess = NVRTC_SUCCESS;

    SharedLibrary library;
    PLAIT_FUNCTION(version, nvrtcVersion);
    PLAIT_FUNCTION(error_string, nvrtcGetErrorString);
    PLAIT_FUNCTION(count_architectures, nvrtcGetNumSupportedArchs);
    PLAIT_FUNCTION(list_architectures, nvrtcGetSupportedArchs);
    PLAIT_FUNCTION(create, nvrtcCreateProgram);
    PLAIT_FUNCTION(destroy, nvrtcDestroyProgram);
    PLAIT_FUNCTION(compile, nvrtcCompileProgram);
    PLAIT_FUNCTION(log_size, nvrtcGetProgramLogSize);
    PLAIT_FUNCTION(log, nvrtcGetProgramLog);
    PLAIT_FUNCTION(binary_size, nvrtcGetCUBINSize);
    PLAIT_FUNCTION(binary, nvrtcGetCUBIN);
    PLAIT_FUNCTION(ptx_size, nvrtcGetPTXSize);
    PLAIT_FUNCTION(ptx, nvrtcGetPTX);
  };

  Nvrtc(const std::string& path, int architecture);
  /// Why it cannot serve, or nothing if it can.
  std::string shortcoming(Version driver) const;
  std::vector<std::string> options() const;

  Api api_;
  Version version_;
  int architecture_;
  int target_ = 0;  // None if the GPU is older than all that it knows.
};

}  // namespace plait::cuda

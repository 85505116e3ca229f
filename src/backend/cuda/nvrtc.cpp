#include "backend/cuda/nvrtc.h"

#include <memory>
#include <type_traits>
#include <vector>

#include "base/fail.h"

namespace plait::cuda {
namespace {

/// Without --fmad=false a product and a sum would round differently once fused.
std::vector<std::string> options_for(int architecture) {
  return {text("--gpu-architecture=sm_{}", architecture), "--fmad=false", "--std=c++17",
          "-default-device", "-w"};
}

}  // namespace

void Nvrtc::check(nvrtcResult result) const {
  if (result != NVRTC_SUCCESS) fail<DeviceError>("nvrtc: {}", api_.error_string(result));
}

std::string Nvrtc::identity(int architecture) const {
  int major = 0;
  int minor = 0;
  check(api_.version(&major, &minor));
  std::string identity = text("nvrtc {}.{}", major, minor);
  for (const std::string& option : options_for(architecture)) identity += ' ' + option;
  return identity;
}

std::string Nvrtc::compile(const std::string& source, int architecture) const {
  nvrtcProgram program = nullptr;
  check(api_.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const auto destroy = [this](nvrtcProgram done) { api_.destroy(&done); };
  const std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, decltype(destroy)> owner(program,
                                                                                      destroy);

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const nvrtcResult result =
      api_.compile(program, static_cast<int>(pointers.size()), pointers.data());

  std::size_t size = 0;
  if (result != NVRTC_SUCCESS) {
    check(api_.log_size(program, &size));
    std::string log(size, '\0');
    check(api_.log(program, log.data()));
    fail<DeviceError>("nvrtc: {}: {}", api_.error_string(result), log.c_str());
  }
  check(api_.binary_size(program, &size));
  std::string binary(size, '\0');
  check(api_.binary(program, binary.data()));
  return binary;
}

}  // namespace plait::cuda

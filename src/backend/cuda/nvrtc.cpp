#include "backend/cuda/nvrtc.h"

#include <vector>

#include "backend/stream/compiler.h"
#include "base/fail.h"

namespace plait::cuda {
namespace {

/// Without --fmad=false a product and a sum would round differently once fused.
std::vector<std::string> options_for(int architecture) {
  return {text("--gpu-architecture=sm_{}", architecture), "--fmad=false", "--std=c++17",
          "-default-device", "-w"};
}

}  // namespace

std::string Nvrtc::identity(int architecture) const {
  int major = 0;
  int minor = 0;
  api_.version(&major, &minor);
  std::string identity = text("nvrtc {}.{}", major, minor);
  for (const std::string& option : options_for(architecture)) identity += ' ' + option;
  return identity;
}

std::string Nvrtc::compile(const std::string& source, int architecture) const {
  return stream::compile(api_, source, options_for(architecture));
}

}  // namespace plait::cuda

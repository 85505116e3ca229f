#include "backend/cuda/nvrtc.h"

#include "backend/stream/compiler.h"
#include "base/fail.h"

namespace plait::cuda {
namespace {

/// From this version on, NVRTC can skip the declarations that no kernel here needs, which saves
/// it about 10 ms.
constexpr std::pair kHasMinimal{12, 4};

}  // namespace

Nvrtc::Nvrtc(int newest_major) : api_{open_toolkit_library("nvrtc", newest_major)} {
  api_.version(&version_.first, &version_.second);
}

/// Without --fmad=false a product and a sum would round differently once fused.
std::vector<std::string> Nvrtc::options_for(int architecture) const {
  std::vector<std::string> options{text("--gpu-architecture=sm_{}{}", architecture,
                                        architecture == 90 && has_warpgroups() ? "a" : ""),
                                   "--fmad=false", "--std=c++17", "-default-device", "-w"};
  if (version_ >= kHasMinimal) options.emplace_back("--minimal");
  return options;
}

std::string Nvrtc::identity(int architecture) const {
  std::string identity = text("nvrtc {}.{}", version_.first, version_.second);
  for (const std::string& option : options_for(architecture)) identity += ' ' + option;
  return identity;
}

std::string Nvrtc::compile(const std::string& source, int architecture) const {
  return stream::compile(api_, source, options_for(architecture));
}

}  // namespace plait::cuda

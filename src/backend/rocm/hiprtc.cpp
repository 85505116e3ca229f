#include "backend/rocm/hiprtc.h"

#include <vector>

#include "backend/stream/compiler.h"
#include "base/fail.h"

namespace plait::rocm {
namespace {

/// With contraction a product and a sum would round differently once fused. Kernels read the same
/// memory as words of several sizes. The built-in header takes six times as long as a small kernel.
std::vector<std::string> options_for(std::string_view architecture) {
  return {text("--offload-arch={}", architecture),
          "-O3",
          "-std=c++17",
          "-ffp-contract=off",
          "-fno-strict-aliasing",
          "--hiprtc-no-builtin-header",
          "-w"};
}

}  // namespace

std::string Hiprtc::identity(std::string_view architecture) {
  std::string identity = "hiprtc";
  for (const std::string& option : options_for(architecture)) identity += ' ' + option;
  return identity;
}

std::string Hiprtc::compile(const std::string& source, std::string_view architecture) const {
  return stream::compile(api_, source, options_for(architecture));
}

}  // namespace plait::rocm

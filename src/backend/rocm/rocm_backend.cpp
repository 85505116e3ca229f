#include "backend/rocm/rocm_backend.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

#include "backend/rocm/dialect.h"
#include "backend/rocm/driver.h"
#include "backend/rocm/hiprtc.h"
#include "backend/stream/stream_backend.h"
#include "base/arithmetic.h"

namespace plait::rocm {
namespace {

/// HIP counts all the threads of a launch in 32 bits.
constexpr std::int64_t kMaxLaunchThreads = std::numeric_limits<std::uint32_t>::max();

const Hiprtc& compiler() {
  static const Immortal<Hiprtc> hiprtc(open_library("hiprtc", {Driver::get().major_version()}));
  return *hiprtc;
}

std::string architecture_of(int device) {
  const Driver& driver = Driver::get();
  hip::Properties properties{};
  driver.check(driver.device_properties(&properties, device),
               "asking for the device's architecture");
  return properties.architecture.data();
}

class RocmBackend final : public stream::StreamBackend<Api> {
 public:
  explicit RocmBackend(int device)
      : StreamBackend(device, kCaveat), architecture_(architecture_of(device)) {}

 private:
  const gpu::Dialect& dialect() override { return rocm::dialect(); }
  std::string compiler_identity() override {
    return text("HIP {} {}", Driver::get().version, Hiprtc::identity(architecture_));
  }
  gpu::Compiled compile(const std::string& source) override {
    const std::string binary = compiler().compile(source, architecture_);
    return {binary, load(binary)};
  }

  /// In as many pieces as HIP needs, each of which is told where it begins.
  void launch(const gpu::Module& module, const gpu::Launch& launch) override {
    const std::int64_t end = round_up(std::ssize(launch.arguments), sizeof(std::int32_t));
    arguments_.assign(launch.arguments.begin(), launch.arguments.end());
    arguments_.resize(end + sizeof(std::int32_t));
    gpu::Launch piece = launch;
    piece.arguments = arguments_;
    for (std::int32_t first = 0; first < launch.blocks; first += piece.blocks) {
      piece.blocks = std::min(launch.blocks - first, kMaxLaunchThreads / launch.threads);
      std::memcpy(&arguments_[end], &first, sizeof first);
      StreamBackend::launch(module, piece);
    }
  }

  std::string architecture_;
  std::vector<std::byte> arguments_;
};

}  // namespace

int count_devices() {
  const int count = Driver::get().device_count;
  compiler();
  return count;
}

std::unique_ptr<kernel::Backend> make_backend(int index) {
  return std::make_unique<RocmBackend>(index);
}

}  // namespace plait::rocm

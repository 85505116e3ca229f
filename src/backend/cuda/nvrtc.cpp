#include "backend/cuda/nvrtc.h"

#include <algorithm>
#include <array>
#include <optional>

#include "backend/stream/compiler.h"
#include "base/fail.h"

namespace plait::cuda {
namespace {

/// From this version on, NVRTC can skip the declarations that no kernel here needs, which saves
/// it about 10 ms.
constexpr Version kHasMinimal{12, 4};

/// Versions this far past the driver's are looked for too, to say why they cannot be used.
constexpr int kMajorsAhead = 2;

constexpr int kHopper = 90;

std::string remedy_for(int major) {
  return text("install NVRTC {0}, as `pip install 'plait[cuda{0}]'` does", major);
}

}  // namespace

Nvrtc::Nvrtc(const std::string& path, int architecture)
    : api_{{"NVRTC", std::array{path}}}, architecture_(architecture) {
  api_.version(&version_.major, &version_.minor);
  // NVRTC opens this by its name alone, and some of its wheels do not say where to look.
  const std::string builtins = text("libnvrtc-builtins.so.{}.{}", version_.major, version_.minor);
  const SharedLibrary beside(
      "NVRTC's builtins",
      std::array<std::string, 2>{api_.library.path().replace_filename(builtins), builtins});

  int count = 0;
  api_.count_architectures(&count);
  std::vector<int> known(count);
  api_.list_architectures(known.data());
  for (const int each : known) target_ = each <= architecture ? std::max(target_, each) : target_;
  if (!knows_gpu()) api_.binary_size = api_.ptx_size, api_.binary = api_.ptx;
}

std::string Nvrtc::shortcoming(Version driver) const {
  const std::string own =
      text("NVRTC {}.{} ({})", version_.major, version_.minor, api_.library.path().string());
  // Machine code runs on any driver of its major version, but PTX on none that is older.
  if (version_.major > driver.major || (target_ > 0 && !knows_gpu() && version_ > driver)) {
    return text("the NVIDIA driver, of CUDA {}.{}, is too old for {}; update it, or {}",
                driver.major, driver.minor, own, remedy_for(driver.major));
  }
  if (target_ > 0) return "";
  return text("{} no longer compiles for compute capability {}.{}{}", own, architecture_ / 10,
              architecture_ % 10,
              version_.major > kOldestMajor ? "; " + remedy_for(kOldestMajor) : "");
}

Nvrtc Nvrtc::find(int architecture, Version driver,
                  std::span<const std::filesystem::path> folders) {
  if (driver.major < kOldestMajor) {
    fail<DeviceError>("the NVIDIA driver is of CUDA {}.{}, and plait needs {}; update it",
                      driver.major, driver.minor, kOldestMajor);
  }
  std::vector<int> majors;
  for (int major = driver.major; major >= kOldestMajor; --major) majors.push_back(major);
  for (int ahead = 1; ahead <= kMajorsAhead; ++ahead) majors.push_back(driver.major + ahead);

  std::optional<Nvrtc> through_ptx;
  std::string reason;
  for (const int major : majors) {
    for (const std::filesystem::path& folder : folders) {
      const std::filesystem::path path = folder / text("libnvrtc.so.{}", major);
      try {
        Nvrtc found(path, architecture);
        if (std::string why = found.shortcoming(driver); !why.empty()) {
          if (reason.empty()) reason = std::move(why);
        } else if (found.knows_gpu()) {
          return found;
        } else if (!through_ptx) {
          through_ptx = found;
        }
      } catch (const DeviceError& error) {
        if (std::error_code absent; reason.empty() && !folder.empty() && exists(path, absent))
          reason = error.what();
      }
    }
  }
  if (through_ptx) return *through_ptx;
  throw DeviceError(reason.empty() ? "NVIDIA's compiler is missing; " + remedy_for(driver.major)
                                   : reason);
}

/// Without --fmad=false a product and a sum would round differently once fused.
std::vector<std::string> Nvrtc::options() const {
  std::vector<std::string> options{
      text("--gpu-architecture={}_{}{}", knows_gpu() ? "sm" : "compute", target_,
           knows_gpu() && target_ == kHopper ? "a" : ""),
      "--fmad=false", "--std=c++17", "-default-device", "-w"};
  if (version_ >= kHasMinimal) options.emplace_back("--minimal");
  return options;
}

std::string Nvrtc::identity() const {
  std::string identity = text("nvrtc {}.{}", version_.major, version_.minor);
  for (const std::string& option : options()) identity += ' ' + option;
  return identity;
}

std::string Nvrtc::compile(const std::string& source) const {
  return stream::compile(api_, source, options());
}

}  // namespace plait::cuda

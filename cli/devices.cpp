// The devices command.
#include <fmt/core.h>
#include <plait/plait.h>

#include <algorithm>
#include <utility>

#include "commands.h"

namespace plait::cli {

void list_devices() {
  const Device chosen = default_device();
  for (const Device device : devices()) {
    const DeviceInfo info = device_info(device);
    fmt::print("{:<10}{}, {:.1f} GiB", to_string(device), info.name,
               static_cast<double>(info.memory) / 0x1p30);
    if (device == Device("cpu"))
      fmt::print(", {} thread{}", num_threads(), num_threads() == 1 ? "" : "s");
    fmt::print("{}\n{:<9}", device == chosen ? " (default)" : "", "");
    for (const DType dtype : info.dtypes) fmt::print(" {}", to_string(dtype));
    const char* label = "; lacks";
    for (const DType dtype : all_dtypes) {
      if (std::ranges::count(info.dtypes, dtype) > 0) continue;
      fmt::print("{} {}", std::exchange(label, ""), to_string(dtype));
    }
    fmt::print("\n");
    if (!info.caveat.empty()) fmt::print("{:<10}{}\n", "", info.caveat);
  }
  for (const auto& [backend, reason] : unavailable_backends())
    fmt::print("{:<10}unavailable: {}\n", backend, reason);
}

}  // namespace plait::cli

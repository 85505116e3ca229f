#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "suites.h"

namespace plait::bench {
namespace {

/// CUDA's on a GPU that has it, whichever backend is under test, and otherwise the CPU's.
std::unique_ptr<Peers> peers_of(Device device) {
  if (device.backend() == "cuda") return cuda_peers(device);
  for (const Device other : devices()) {
    if (other.backend() == "cuda" &&
        device_info(device).name.starts_with(device_info(other).name)) {
      return cuda_peers(other);
    }
  }
  return cpu_peers();
}

void run(Device device, std::string_view filter) {
  const DeviceScope scope(device);
  fmt::print("{}: {}", to_string(device), device_info(device).name);
  if (device == Device("cpu")) fmt::print(", {} threads", num_threads());
  const std::unique_ptr<Peers> peers = peers_of(device);
  if (peers->device() != device) fmt::print(", beside {}", to_string(peers->device()));
  fmt::print("\n");
  run_fusion_suite(*peers, filter);
  run_products(*peers, filter);
  run_overheads(filter);
  fmt::print("\n");
}

}  // namespace
}  // namespace plait::bench

int main(int argc, char** argv) try {
  std::string device;
  std::string filter;
  CLI::App app("Times plait beside the limits of each device.");
  app.add_option("--device", device,
                 "Only this one; otherwise the CPU, and then the default device");
  app.add_option("NAME", filter, "Only the rows whose names contain this");
  CLI11_PARSE(app, argc, argv);

  if (device.empty() && plait::default_device() != "cpu") plait::bench::run("cpu", filter);
  plait::bench::run(device.empty() ? plait::default_device() : device, filter);
} catch (const std::exception& error) {
  std::cerr << "bench: " << error.what() << '\n';
  return 1;
}

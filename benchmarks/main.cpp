#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "suites.h"

namespace plait::bench {
namespace {

std::unique_ptr<Peers> peers_of([[maybe_unused]] Device device) {
#if PLAIT_WITH_CUDA
  if (device.backend() == "cuda") return cuda_peers();
#endif
  return cpu_peers();
}

void run(Device device, std::string_view filter) {
  const DeviceScope scope(device);
  fmt::print("{}: {}", to_string(device), device_info(device).name);
  if (device == Device("cpu")) fmt::print(", {} threads", num_threads());
  fmt::print("\n");
  const std::unique_ptr<Peers> peers = peers_of(device);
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
  app.add_option("--device", device, "Only this device");
  app.add_option("NAME", filter, "Only the rows whose names contain this");
  CLI11_PARSE(app, argc, argv);

  for (const plait::Device each :
       device.empty() ? plait::devices() : std::vector<plait::Device>{device}) {
    plait::bench::run(each, filter);
  }
} catch (const std::exception& error) {
  std::cerr << "bench: " << error.what() << '\n';
  return 1;
}

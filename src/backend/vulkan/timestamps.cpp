#include "backend/vulkan/timestamps.h"

#include <array>

namespace plait::vulkan {
namespace {

constexpr std::string_view kTiming = "timing a kernel";

/// A timestamp there waits for all the commands before it.
constexpr auto kLastStage = VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT;

}  // namespace

Timestamps::Timestamps(const LogicalDevice& device)
    : device_(device),
      pool_(device.make(device.api.create_query_pool, device.api.destroy_query_pool,
                        {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                         .queryType = VK_QUERY_TYPE_TIMESTAMP,
                         .queryCount = 2},
                        kTiming)) {}

void Timestamps::write_start(VkCommandBuffer commands) const {
  device_.api.reset_queries(commands, pool_.get(), 0, 2);
  device_.api.write_timestamp(commands, kLastStage, pool_.get(), 0);
}

void Timestamps::write_end(VkCommandBuffer commands) const {
  device_.api.write_timestamp(commands, kLastStage, pool_.get(), 1);
}

double Timestamps::seconds() const {
  std::array<std::uint64_t, 2> ticks{};
  check(
      device_.api.query_results(device_.handle, pool_.get(), 0, 2, sizeof ticks, ticks.data(),
                                sizeof ticks[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
      kTiming);
  const Capabilities::Clock& clock = device_.capabilities.clock;
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - clock.bits);
  return static_cast<double>((ticks[1] - ticks[0]) & mask) * clock.tick_nanoseconds / 1e9;
}

}  // namespace plait::vulkan

#include "backend/vulkan/recording.h"

#include <algorithm>

namespace plait::vulkan {
namespace {

struct Recorded final : gpu::Recording {
  Recorded(const LogicalDevice& device, const Pipelines& pipelines, std::int64_t argument_room,
           Queue& own)
      : commands(device, pipelines, argument_room), queue(own) {}

  void replay() override { queue.replay(commands); }

  CommandBuffer commands;
  Queue& queue;
};

}  // namespace

void Recorder::add(const Pipeline& pipeline, const gpu::Launch& launch) {
  dispatches_.push_back(
      {&pipeline, {launch.arguments.begin(), launch.arguments.end()}, launch.blocks});
  operations_ += launch.operations;
  most_blocks_ = std::max(most_blocks_, launch.blocks);
  argument_room_ += CommandBuffer::room_for(launch.arguments);
}

std::unique_ptr<gpu::Recording> Recorder::finish(const LogicalDevice& device,
                                                 const Pipelines& pipelines, Queue& queue) const {
  if (!queue.fits_one_batch(operations_, most_blocks_)) return nullptr;
  auto recorded = std::make_unique<Recorded>(device, pipelines, argument_room_, queue);
  CommandBuffer& commands = recorded->commands;
  commands.begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  for (const Dispatch& each : dispatches_) {
    // The kernels of a plan share an arena, so each may conflict with the last.
    if (&each != &dispatches_.front()) commands.barrier(kOwnWrites, kOwnWork);
    commands.dispatch(*each.pipeline, each.arguments, 0, each.blocks);
  }
  commands.end();
  return recorded;
}

}  // namespace plait::vulkan

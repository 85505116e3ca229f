#pragma once

#include <memory>
#include <vector>

#include "backend/gpu/replay_cache.h"
#include "backend/vulkan/queue.h"

namespace plait::vulkan {

/// Collects launches for a command buffer that is submitted again and again.
class Recorder {
 public:
  void add(const Pipeline& pipeline, const gpu::Launch& launch);

  /// Null if they are too much for one batch.
  std::unique_ptr<gpu::Recording> finish(const LogicalDevice& device, const Pipelines& pipelines,
                                         Queue& queue) const;

 private:
  struct Dispatch {
    const Pipeline* pipeline;
    std::vector<std::byte> arguments;
    std::int64_t blocks;
  };

  std::vector<Dispatch> dispatches_;
  double operations_ = 0;
  std::int64_t most_blocks_ = 0;
  std::int64_t argument_room_ = 0;
};

}  // namespace plait::vulkan

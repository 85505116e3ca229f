// Keeps plans of transforms, and runs them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/vulkan/queue.h"
#include "backend/vulkan/vkfft.h"

namespace plait::vulkan {

class Transformer : Pinned {
 public:
  /// Tables are in the backend's memory.
  Transformer(kernel::Backend& backend, const Capabilities& capabilities,
              const Pipelines& pipelines, Queue& queue)
      : backend_(backend), capabilities_(capabilities), pipelines_(pipelines), queue_(queue) {}

  bool takes(const kernel::Fourier& fourier) { return plan_for(fourier).has_value(); }
  void run(const kernel::Fourier& fourier, kernel::Workspace workspace);

 private:
  struct Pass {
    const Pipeline* pipeline;
    gpu::Launch launch;  // Without arguments and touches.
    std::vector<int> arrays;
  };

  struct Freer {
    void operator()(kernel::Memory memory) const { backend->free(memory, bytes); }

    kernel::Backend* backend;
    std::int64_t bytes;
  };
  using Block = std::unique_ptr<void, Freer>;

  struct Plan {
    std::vector<Pass> passes;
    std::map<int, Block> tables;
    std::map<int, std::int64_t> scratch_bytes;
  };

  const std::optional<Plan>& plan_for(const kernel::Fourier& fourier);
  bool fits(const Script& script) const;
  Plan make_plan(const Script& script, DType dtype);
  Pass compile(const Script::Pass& pass, double elements);
  Block allocate(std::int64_t bytes);
  void launch(const Pass& pass, FunctionRef<kernel::Memory(int array)> memory_of);

  kernel::Backend& backend_;
  const Capabilities& capabilities_;
  const Pipelines& pipelines_;
  Queue& queue_;
  std::map<std::vector<std::int64_t>, std::optional<Plan>> plans_;
  // By source. They outlive a plan that fails half made, since queued work may use them.
  std::unordered_map<std::string, std::unique_ptr<Pipeline>> compiled_;
  std::int64_t table_bytes_ = 0;
};

}  // namespace plait::vulkan

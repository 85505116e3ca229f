// From source to pipelines. All of them have one layout. The push constants hold the number of a
// dispatch's first block, and then the arguments; those that do not fit are in a uniform buffer.
#pragma once

#include <memory>
#include <string>

#include "backend/gpu/gpu_backend.h"
#include "backend/vulkan/logical_device.h"

namespace plait::vulkan {

inline constexpr std::int64_t kPushedArgumentsOffset = 8;
/// The largest uniform buffer that every device takes.
inline constexpr std::int64_t kMaxArgumentBytes = 16384;

inline bool are_pushed(std::size_t argument_bytes, const Capabilities& capabilities) {
  return kPushedArgumentsOffset + static_cast<std::int64_t>(argument_bytes) <=
         capabilities.push_bytes;
}

/// Who wrote a shader. Only the emitter's are held to strict floats and to whole subgroups.
enum class Author : std::uint8_t { emitter, library };

struct Pipeline final : gpu::Module {
  explicit Pipeline(Owned<VkPipeline> made) : handle(std::move(made)) {}

  Owned<VkPipeline> handle;
};

class Pipelines : Pinned {
 public:
  explicit Pipelines(const LogicalDevice& device);

  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
  VkPipelineLayout layout() const { return layout_.get(); }

  /// Names all that a binary depends on besides its source.
  std::string identity() const;
  /// A binary holds the SPIR-V, and what the driver has made of it.
  gpu::Compiled compile(const std::string& source, Author author) const;
  std::unique_ptr<Pipeline> load(std::string_view binary, Author author) const;

 private:
  Owned<VkPipelineCache> make_cache(std::string_view data) const;
  Owned<VkPipeline> make_pipeline(std::span<const std::uint32_t> spirv, VkPipelineCache cache,
                                  Author author) const;

  const LogicalDevice& device_;
  const Api& api_ = device_.api;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
};

}  // namespace plait::vulkan

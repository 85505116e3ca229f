// An opened device, and the objects that are made from it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>

#include "backend/vulkan/capabilities.h"
#include "base/immortal.h"

namespace plait::vulkan {

template <class Handle>
struct Destroyer {
  using Function = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  void operator()(Handle handle) const { destroy(device, handle, nullptr); }

  VkDevice device = VK_NULL_HANDLE;
  Function destroy = nullptr;
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle>>;

/// A buffer that has an allocation to itself.
struct Buffer {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> handle;
  VkDeviceAddress address = 0;
  std::byte* mapped = nullptr;  // Null unless the memory was asked to be host-visible.
};

class LogicalDevice : Pinned {
 public:
  /// Turns on just those features that the capabilities name.
  explicit LogicalDevice(const Capabilities& offered);
  ~LogicalDevice() { api.destroy_device(handle, nullptr); }

  /// Calls one of Vulkan's functions that make an object.
  template <class Info, class Handle>
  Owned<Handle> make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                        Handle*),
                     typename Destroyer<Handle>::Function destroy,
                     const std::type_identity_t<Info>& info, std::string_view doing) const {
    Handle made = VK_NULL_HANDLE;
    check(create(handle, &info, nullptr, &made), doing);
    return {made, {handle, destroy}};
  }

  /// In memory with the `needed` flags and, if there is such, the `wanted` ones too. Throws
  /// OutOfMemoryError.
  Buffer make_buffer(std::int64_t bytes, VkMemoryPropertyFlags needed,
                     VkMemoryPropertyFlags wanted = 0) const;

  const Api& api = Api::get();
  const Capabilities& capabilities;
  VkDevice handle = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
};

/// Memory that the host may write and read with no flush.
inline constexpr VkMemoryPropertyFlags kHostMemory =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

}  // namespace plait::vulkan

// What each physical device offers, as far as plait uses it.
#pragma once

#include <deque>
#include <string>

#include "backend/gpu/limits.h"
#include "backend/vulkan/api.h"

namespace plait::vulkan {

/// What can be asked of the arithmetic of one float type.
struct FloatControls {
  bool keeps_specials = false;  // Signed zeros, infinities and NaN.
  bool keeps_subnormals = false;
  bool rounds_to_even = false;
};

struct Capabilities {
  VkPhysicalDevice physical = VK_NULL_HANDLE;
  VkPhysicalDeviceType type = VK_PHYSICAL_DEVICE_TYPE_OTHER;
  std::uint32_t api_version = 0;
  std::uint32_t queue_family = 0;
  std::string name;
  std::string driver;  // Tells apart the drivers and devices whose pipelines differ.

  gpu::Limits limits;
  std::int64_t max_blocks = 0;  // In a dispatch.
  std::int64_t push_bytes = 0;

  VkPhysicalDeviceMemoryProperties memory_types{};
  VkMemoryPropertyFlags tensor_memory = 0;  // Host-visible where the host shares the memory.
  std::int64_t memory = 0;
  std::int64_t max_allocation = 0;

  bool has_float64 = false;
  bool has_narrow_storage = false;  // Loads and stores of 8 and 16 bits.
  bool has_byte_dots = false;       // Dot products of the four bytes of two words.
  FloatControls float32_controls;
  FloatControls float64_controls;

  /// That of the queue's timestamps. It has no bits if there are none.
  struct Clock {
    int bits = 0;
    double tick_nanoseconds = 0;
  } clock;

  bool has_int64() const { return limits.index_dtype == int64; }
  bool has_matrix_unit() const { return limits.units.float16.m > 0; }
  /// The first of the `allowed` types with these flags, or -1.
  int memory_type(VkMemoryPropertyFlags flags, std::uint32_t allowed = ~0U) const;
};

/// The devices that plait can use, the best first. Throws DeviceError, with the reason, if there is
/// none. Tests may lower an entry, or add one, before it is opened.
std::deque<Capabilities>& usable_devices();

}  // namespace plait::vulkan

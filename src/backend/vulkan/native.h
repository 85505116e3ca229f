#pragma once

#include "base/function_ref.h"
#include "plait/detail/vulkan_handles.h"

namespace plait::vulkan {

/// The side of the backend that plait/vulkan.h shows. It needs none of Vulkan's headers.
class Native {
 public:
  virtual Handles handles() = 0;
  /// Without a buffer if the address is not in plait's own memory.
  virtual BufferPlace place_of(const void* address) = 0;
  virtual void lend_queue(FunctionRef<void()> submit) = 0;

 protected:
  ~Native() = default;
};

}  // namespace plait::vulkan

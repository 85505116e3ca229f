// The public calls that ask about one device, or adjust it.
#include "base/fail.h"
#include "os/memory.h"
#include "plait/device.h"
#include "runtime/registry.h"

namespace plait {

DeviceInfo device_info(Device device) {
  const kernel::Properties& properties = runtime::context_of(device).properties();
  return {properties.name, properties.memory, properties.dtypes, properties.caveat};
}

void set_cache_limit(Device device, std::int64_t bytes) {
  if (bytes < 0) fail<ValueError>("set_cache_limit: a limit of {} bytes is negative", bytes);
  runtime::Context& context = runtime::context_of(device);
  const runtime::Lock lock(context);
  context.cache().set_limit(bytes);
}

std::int64_t cached_memory(Device device) {
  runtime::Context& context = runtime::context_of(device);
  const runtime::Lock lock(context);
  return context.cache().size();
}

void release_cached_memory(Device device) {
  runtime::Context& context = runtime::context_of(device);
  const runtime::Lock lock(context);
  context.cache().shrink_to(0);
  if (device == Device("cpu")) os::trim_heap();
}

void* native_stream(Device device) { return runtime::context_of(device).backend().native_stream(); }

}  // namespace plait

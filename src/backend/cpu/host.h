// What the operating system grants this process: cores and memory.
#pragma once

#include <cstdint>
#include <string>

namespace plait::cpu {

/// The cores that affinity and the cgroup's quota allow.
int usable_cores();

/// The bytes of physical memory, or the cgroup's limit if that is lower.
std::int64_t usable_memory();

/// The bytes of one core's second cache, or a common size if the system does not say.
std::int64_t l2_bytes();

std::string processor_name();

/// Aligned to a cache line, and backed by huge pages if it is large. Null if there is no room.
void* allocate_host(std::int64_t bytes);
void free_host(void* memory, std::int64_t bytes);

}  // namespace plait::cpu

// What the operating system grants this process: cores and memory.
#pragma once

#include <bitset>
#include <cstdint>
#include <string>

namespace plait::os {

using CoreSet = std::bitset<1024>;

/// Those that this thread's affinity allows.
CoreSet allowed_cores();

/// How many cores affinity and the cgroup's quota allow.
int usable_cores();

/// The bytes of physical memory, or the cgroup's limit if that is lower.
std::int64_t usable_memory();

/// The bytes of one core's second cache, or a common size if the system does not say.
std::int64_t l2_bytes();

std::string processor_name();

/// Asks the system to save AMX's tile registers for this process. False if it will not.
bool request_matrix_tiles();

}  // namespace plait::os

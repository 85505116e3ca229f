// An Attention in which each thread multiplies for itself. It takes any dtype and any strides.
#pragma once

#include "backend/gpu/attention_source.h"

namespace plait::gpu {

/// The most that a kernel has which redoes flagged results.
inline constexpr int kRepairBlocks = 256;

void write_attention_by_threads(Source& out, const AttentionJob& job);

/// Where keys were split between blocks, combines the parts. A thread takes one result.
void write_attention_merge(Source& out, const AttentionJob& job);

}  // namespace plait::gpu

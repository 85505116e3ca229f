// An Attention of 16-bit floats on the tensor cores.
#pragma once

#include "backend/gpu/attention_source.h"

namespace plait::cuda {

void write_attention(gpu::Source& out, const gpu::AttentionJob& job);

}  // namespace plait::cuda

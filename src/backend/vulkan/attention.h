// An Attention of 16-bit floats on cooperative matrices.
#pragma once

#include <optional>

#include "backend/gpu/attention_source.h"

namespace plait::vulkan {

/// Nothing unless the units are square, and tiles fit.
std::optional<gpu::AttentionSchedule> schedule_attention(const kernel::Attention& attention,
                                                         const gpu::Limits& limits);

void write_attention(gpu::Source& out, const gpu::AttentionJob& job);

}  // namespace plait::vulkan

// Between GGUF's blocks and the parts that plait keeps them in.
#pragma once

#include <cstdint>

#include "io/arrays.h"
#include "quantized/format.h"

namespace plait::io {

std::int64_t bytes_of_block(const quantized::Format& format);

/// The last axis must be of whole blocks. For a GPU, the host holds the whole tensor meanwhile.
Quantized read_blocks(const quantized::Format& format, const Shape& shape, ByteSource next,
                      const Destination& to);

void write_blocks(const Quantized& weights, AtomicFile& file);

}  // namespace plait::io

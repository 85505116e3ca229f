// Each rank of a job draws from a stream of its own, whatever the seed.
#pragma once

#include <cstdint>

namespace plait::random {

/// Moves the default generator, now and after each `seed`, to this stream. At first it is 0.
void choose_stream(std::uint64_t stream);

/// What the stream adds to a seed.
std::uint64_t seed_offset();

}  // namespace plait::random

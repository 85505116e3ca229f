// How one GPU language spells what the emitters write.
//
// Generated code is in the C that these languages share. It relies on the dialect's prelude for the
// types `i8` to `u64`, `f32`, `f64` and `idx`; for `thread_index()`, `block_index()`, `barrier()`
// and `shuffle_xor(value, distance)`; for `read_pack` and `write_pack`; for `widen_<half>` and
// `narrow_<half>`; for `quotient` and `atomic_max`; and for whatever its own spellings call.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "kernel/op.h"
#include "plait/dtype.h"

namespace plait::gpu {

struct Parameter {
  std::string name;
  std::string_view type;
  bool is_pointer = false;
};

struct Dialect {
  std::string_view prelude;
  std::string_view unroll;  // Goes before a loop that must be unrolled.
  std::string_view shared;  // Goes before an array that a block shares.

  /// The kernel's declaration, up to its body. Parameters are laid out as in a C struct.
  std::string (*signature)(std::span<const Parameter> parameters, int max_threads);

  /// An op on arguments of a compute type, with {0}, {1} and {2} in their places.
  std::string (*spell)(kernel::Op op, DType dtype);

  /// The same for a cast between compute types.
  std::string (*spell_cast)(DType from, DType to);
};

/// What schedules need to know of a device.
struct Limits {
  int warp = 32;
  int max_threads = 1024;    // In a block.
  int shared_bytes = 0;      // For a block.
  int resident_threads = 0;  // That the whole device runs at once.
};

}  // namespace plait::gpu

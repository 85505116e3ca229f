// What one GPU language adds to the code that the emitters write.
//
// That code is in the C that these languages share, with every narrowing spelt out. It relies on:
//
// - the types `i32`, `u32`, `i64`, `u64`, `f32`, `f64` and `address`, and vectors such as `u32x2`
//   and `f32x4`, whose parts are `.x` to `.w` or `[0]` to `[3]`;
// - the words `UNROLL`, before a loop, and `SHARED`, before an array;
// - `barrier()`, `fma`, `min`, `max` and `sqrt`; `abs` and `inversesqrt` if the portable maths is
// used;
// - `advance(address, count, bytes)`; `load_<word>` and `store_<word>` for `u8`, `u16`, `u32`,
//   `u64`, `u32x2` and `u32x4`; and `atomic_max(address, u32)`;
// - `bits_F`, `from_bits_F` and `multiply_high_u32`;
// - `shuffle_xor_T(value, distance)`, if `Limits` offers it;
// - where it offers asynchronous copies: `copy_<count>_bytes(to, from, is_inside)`,
//   `commit_copies()`, `AWAIT_COPIES(groups left)` and `barrier_for_warpgroups()`;
// - where it offers ballots: `ballot(bool)`, with a bit for each thread of the warp, `count_bits`,
//   `warp_barrier()`, and the atomic `SHARED_INCREMENT(element)`.
//
// An op is a call of `<op>_<type>`. The portable prelude defines them all, and a dialect replaces
// those that its language does better. A language that is no C translates the finished code.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "backend/gpu/prelude.h"
#include "kernel/program.h"

namespace plait::gpu {

struct Parameter {
  std::string name;
  std::string_view type;
};

/// A block of memory that a launch uses.
struct Touch {
  kernel::Memory memory;
  bool writes;
};

/// What a kernel's declaration depends on.
struct Signature {
  std::span<const Parameter> parameters;  // Laid out as in a C struct,
  std::size_t bytes;                      // of this size.
  int threads;
  std::span<const Touch> addresses;  // What each such parameter is at the first launch; maybe null.
  int resident_blocks = 0;  // If not zero, it should leave registers for so many on a processor.
};

struct Dialect {
  std::string header;
  Prelude prelude;
  /// The kernel up to its opening brace, and then declarations of `thread`, `block_index` and any
  /// parameter that does not yet go by its name.
  std::function<std::string(const Signature&)> begin_kernel;
  std::function<std::string(std::string_view code, const Signature&)> translate = {};
};

}  // namespace plait::gpu

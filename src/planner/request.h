// All that a plan depends on: the pending part of a graph, as plain data. It has no addresses, no
// scalars and no offsets into buffers, so the turns of a loop make equal requests.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/layout.h"
#include "planner/calls.h"

namespace plait::planner {

enum class Kind : std::uint8_t {
  stored,    // In memory, at its layout. Every other kind is pending.
  constant,  // One number everywhere.
  iota,      // Each element's position in row-major order.
  view,      // Its layout gives row-major positions in the input, which is pending and no view.
  copy,      // The input, in a layout of its own.
  map,       // `op` of the inputs, broadcast to this shape. They are real.
  real,      // A part of a complex input.
  imag,
  complex,  // Made of two real inputs.
  reduce,   // `op` over the input's `axes`. Only `complex_prod` has a complex input.
  gather,   // Picks along the last axis of the first input, which is stored first, by the second.
  concat,   // Two inputs, joined along `axis`. Nothing else reads or holds them.
  call,     // The first result of a Call.
  result,   // The result numbered `port` of its input, a call. They are stored together.
  mapped,   // One example under `vmap`. It has no value, and so is in no request.
};

constexpr bool has_layout(Kind kind) { return kind == Kind::stored || kind == Kind::view; }
constexpr bool is_call(Kind kind) { return kind >= Kind::call; }

/// A position in `Request::values`.
using ValueId = std::int32_t;
inline constexpr std::int32_t kNone = -1;

struct Value {
  Kind kind;
  kernel::Op op = kernel::Op::load;
  DType dtype = float32;
  std::uint8_t arity = 0;
  std::uint8_t port = 0;

  bool is_held = false;  // By a user, or by the tape.
  bool is_held_by_user = false;
  bool is_saved = false;       // For a derivative.
  bool is_recomputed = false;  // Whether a kernel has left it pending for the derivatives.
  bool has_outside_readers = false;
  bool has_outside_views_or_calls = false;  // They may count on its being row-major.
  bool overlaps_destination = false;        // If so its offset is counted from the destination's.

  bool is_pairwise = false;  // See graph/pairs.h.
  bool is_unpacked = false;  // See graph::Node.

  std::uint8_t axis = 0;
  std::uint8_t rank = 0;
  std::array<ValueId, 3> inputs{};
  std::int32_t storage = kNone;  // In `Request::storage_bytes`, if it may be overwritten once dead.
  AxisSet axes;

  bool operator==(const Value&) const = default;
};

/// What plans need to know of a device.
struct Limits {
  int max_operands = 0;
  DType widest_float = float64;
  DType widest_unsigned = uint64;
  bool guards_loads = false;
  bool replays = false;

  bool operator==(const Limits&) const = default;
};

struct Request {
  Limits limits;
  std::vector<Value> values;
  /// Each value's shape in turn, followed by its strides and offset if its kind has a layout.
  std::vector<std::int64_t> layouts;
  std::vector<Call> calls;  // Those of the values, in their order.
  std::vector<std::int64_t> storage_bytes;

  /// How many of the first values are to be stored. They are taken in turn. Others may follow
  /// that no root reads, to show what will be needed next.
  int roots = 0;
  /// Where a sole root goes in a buffer of the caller's, with an offset of zero.
  std::optional<Layout> destination;

  /// Empties the request and keeps its capacity.
  void clear();
  /// Adds a value. Of `layout` only the shape counts, unless the value's kind has a layout.
  void add(Value value, const Layout& layout, std::int64_t offset);

  bool operator==(const Request&) const = default;
  /// Whether the two differ at most in layouts and in sizes of storage.
  bool has_structure_of(const Request& other) const;

  std::size_t structure_hash() const;
  std::size_t layout_hash() const;
};

}  // namespace plait::planner

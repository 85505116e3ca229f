// Single operations on small arrays in the host's memory. A device that offers them runs each on
// the calling thread as it is asked for, with no kernel to describe, look up or cut into tiles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/layout.h"
#include "kernel/op.h"
#include "plait/dtype.h"

namespace plait::kernel {

/// Its dtype is no 16-bit float, unless a map changes its sign.
struct HostArray {
  std::byte* memory = nullptr;
  DType dtype = float32;
  const Layout* layout = nullptr;

  std::byte* first() const { return memory + layout->offset * itemsize(dtype); }
  /// Along an axis of a loop of `rank` axes, to which it is broadcast.
  std::int64_t stride(int axis, int rank) const {
    axis -= rank - layout->rank();
    return axis < 0 || layout->shape[axis] == 1 ? 0 : layout->strides[axis];
  }
};

/// Strides count elements.
struct HostMatrix {
  const std::byte* first;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// `c` is row-major, with `m` rows and `n` columns.
struct SmallProduct {
  DType dtype;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  HostMatrix a;
  HostMatrix b;
  std::byte* c;
};

/// Runs of bytes of one length, `pitch` bytes apart.
struct HostRows {
  std::byte* first;
  std::int64_t pitch;
};

/// A Backend may also be one of these. Calls take turns with those to its `run`, and never fail.
/// Elementwise results have the bits that a Program gives.
class Direct {
 public:
  /// The limits of any one array. Narrow ones may have as many bytes as float32, unless they are
  /// indices.
  static constexpr std::int64_t kMaxElements = 32'768;
  static constexpr int kMaxRank = 6;

  /// Inputs are real, unless the op adds, subtracts or multiplies, and broadcast to the shape of
  /// `out`. Each is `out` itself, or lies apart from it. Whole row-major arrays apart from `out`
  /// may pass the limits.
  virtual void map(Op op, const HostArray& out, std::span<const HostArray> inputs) = 0;
  /// The same with no op, for any dtype.
  virtual void copy(const HostArray& out, const HostArray& input) = 0;
  /// `out` is row-major. `op` is not `complex_prod`.
  virtual void reduce(Op op, std::byte* out, const HostArray& input, AxisSet axes) = 0;
  virtual void multiply(const SmallProduct& product) = 0;

  /// Finds the positions among `extent` that some integers name, or that a mask sets, and gives
  /// their count. There is none if an index is out of range. A row-major mask may pass the limits,
  /// and is then shared between threads.
  virtual std::optional<std::int64_t> resolve(const HostArray& indices, std::int64_t extent) = 0;
  /// Straight after that: `to[i] = from[positions[i]]`, and `to[positions[i]] = from[i]`, for rows
  /// of `bytes`.
  virtual void take(HostRows to, HostRows from, std::int64_t bytes) = 0;
  virtual void put(HostRows to, HostRows from, std::int64_t bytes) = 0;

 protected:
  ~Direct() = default;
};

}  // namespace plait::kernel

// How the direct loops walk their arrays.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "backend/cpu/simd/simd.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "kernel/direct.h"

namespace plait::cpu {

/// Bytes of one array in a tile. Larger ones spread the cost of each step; smaller ones stay in L1,
/// and make sums more accurate.
inline constexpr std::int64_t kTileBytes = 4 * kKiB;

/// The axes of a loop over `N` arrays, as few as can be.
template <std::size_t N>
struct Nest {
  struct Axis {
    std::int64_t extent;
    std::array<std::int64_t, N> strides;
  };

  /// Adds an inner axis.
  void add(const Axis& axis) {
    if (axis.extent == 1) return;
    bool continues = rank > 0;
    for (std::size_t i = 0; continues && i < N; ++i)
      continues = axes[rank - 1].strides[i] == axis.strides[i] * axis.extent;
    if (continues) {
      axes[rank - 1] = {axes[rank - 1].extent * axis.extent, axis.strides};
    } else {
      axes[rank++] = axis;
    }
    size *= axis.extent;
  }

  std::array<Axis, kernel::Direct::kMaxRank> axes;
  int rank = 0;
  std::int64_t size = 1;
};

/// How many elements it has if they follow one another in row-major order, and otherwise zero.
inline std::int64_t run_length(const Layout& layout) {
  const std::int64_t* extents = layout.shape.begin();
  const std::int64_t* strides = layout.strides.begin();
  std::int64_t run = 1;
  for (int axis = layout.rank() - 1; axis >= 0; run *= extents[axis--]) {
    if (strides[axis] != run && extents[axis] > 1) return 0;
  }
  return run;
}

/// Copies a box of elements of any dtype. `axes` has room for one more than `rank`.
inline void copy_box(DType dtype, std::byte* to, const std::byte* from, std::span<CopyAxis> axes,
                     int rank) {
  if (is_complex(dtype)) {
    for (CopyAxis& axis : axes.first(rank)) axis = {axis.extent, 2 * axis.to, 2 * axis.from};
    axes[rank++] = {2, 1, 1};
  }
  find_copy_box(itemsize(real_type(dtype)))(to, from, axes.first(rank));
}

}  // namespace plait::cpu

// The kernels that are not Programs, as the graph records them. Their inputs are stored first.
#pragma once

#include <algorithm>
#include <cstdint>
#include <variant>
#include <vector>

#include "base/layout.h"
#include "kernel/factorisation.h"
#include "kernel/fourier.h"
#include "kernel/op.h"
#include "kernel/scatter.h"

namespace plait::planner {

/// An axis of a product: which it is in each operand, or negative if it is not there. An extent of
/// one broadcasts.
struct ContractionAxis {
  int a;
  int b;

  std::int64_t extent(const Shape& in_a, const Shape& in_b) const {
    return a >= 0 && (b < 0 || in_a[a] != 1) ? in_a[a] : in_b[b];
  }
};

/// Two axes of a product that are one axis of `b`, as a convolution's positions and taps are. The
/// coordinate there is `start`, plus each one's times its step. Past either end `b` is zero.
struct Slide {
  int kept;    // An axis of the result, which `a` lacks.
  int summed;  // It has the extent that it has in `a`.
  std::int64_t kept_step;
  std::int64_t summed_step;
  std::int64_t start;
  std::int64_t count;  // The extent of `kept`.

  bool operator==(const Slide&) const = default;
};

/// Whether an operand of a sliding product can be read where it lies, and is fast to read there.
inline bool suits_sliding(const Layout& layout) {
  const Layout runs = collapsed(layout);
  return runs.rank() == 0 || (runs.strides.back() == 1 && std::ranges::min(runs.strides) > 0);
}

/// A product of two inputs. The axes are the result's, and then those that are summed.
struct Contract {
  Shape in_a;  // `ContractionAxis::a` of each.
  Shape in_b;
  std::vector<Slide> slides;
  bool may_copy;
  bool allows_tf32;
  bool allows_int8 = false;

  /// `rank` is the result's.
  Shape summed_extents(const Shape& a, const Shape& b, int rank) const {
    Shape extents;
    for (int i = rank; i < in_a.size(); ++i) {
      const bool is_sliding = std::ranges::count(slides, i, &Slide::summed) > 0;
      extents.push_back(
          ContractionAxis{static_cast<int>(in_a[i]), is_sliding ? -1 : static_cast<int>(in_b[i])}
              .extent(a, b));
    }
    return extents;
  }

  bool operator==(const Contract&) const = default;
};

/// A product whose first input is computed in passing, by a kernel::Attention. A third input is the
/// factor, and a second result gets the statistics.
struct Attend {
  Contract product;
  bool normalises;
  bool zero_wins;

  bool operator==(const Attend&) const = default;
};

/// Running sums or products of a row-major input.
struct Scan {
  kernel::Op op;
  int axis;

  bool operator==(const Scan&) const = default;
};

/// The positions that are set in a row-major mask.
struct SetPositions {
  bool operator==(const SetPositions&) const = default;
};

/// Sorts the rows of a row-major input. A second result gets the indices.
struct Sort {
  bool descending;
  std::int64_t first = 0;  // Where the result's rows start in the sorted ones, if they are shorter.

  bool operator==(const Sort&) const = default;
};

/// Writes rows of its second input, at the indices in its first, to a request's destination.
struct Scatter {
  AxisSet indexed;
  kernel::Scatter::Mode mode;

  bool operator==(const Scatter&) const = default;
};

/// Its results are the arrays of a kernel::Factorisation, numbered by `Port`. The matrices, and the
/// right-hand sides if there is a second input, take over their inputs' buffers.
struct Factorise {
  enum Port : std::uint8_t { matrices, values, left, right, status };

  kernel::Factorisation::Method method;
  std::int64_t vectors;

  bool operator==(const Factorise&) const = default;
};

struct Transform {
  kernel::Fourier::Form form;
  Shape lengths;

  bool operator==(const Transform&) const = default;
};

using Call =
    std::variant<Contract, Attend, Scan, SetPositions, Sort, Scatter, Factorise, Transform>;

/// The most results that a call has.
inline constexpr int kMaxPorts = 5;

}  // namespace plait::planner

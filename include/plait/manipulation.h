// Rearranging elements. Bad axes and shapes throw ShapeError. Negative axes count from the end.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plait/tensor.h"

namespace plait {

// Views: these cost O(1).

/// One extent may be -1, and is then worked out. If strides cannot express it, it is a lazy copy.
Tensor reshape(Tensor x, const Shape& shape);

/// Axis `i` of the result is axis `axes[i]` of `x`.
Tensor permute_dims(Tensor x, const Shape& axes);

/// Moves axes to new positions. The others keep their order.
Tensor moveaxis(Tensor x, const Axes& source, const Axes& destination);

/// Exchanges the last two axes.
Tensor matrix_transpose(Tensor x);

/// Drops axes of extent one: those given, or all.
Tensor squeeze(Tensor x, const Axes& axes = {});

/// Adds axes of extent one, at these positions in the result.
Tensor expand_dims(Tensor x, const Axes& axes = 0);

Tensor flip(Tensor x, const Axes& axes = {});

/// Replaces two axes by a last one that runs along a diagonal, `offset` above the main one.
Tensor diagonal(Tensor x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1);

Tensor broadcast_to(Tensor x, const Shape& shape);

/// Each broadcast to the shape that all broadcast to.
std::vector<Tensor> broadcast_arrays(std::vector<Tensor> tensors);

/// The view at each position of an axis.
std::vector<Tensor> unstack(const Tensor& x, int axis = 0);

/// Cuts an axis into equal parts, or before each of the given positions.
std::vector<Tensor> split(const Tensor& x, std::int64_t sections, int axis = 0);
std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& positions,
                          int axis = 0);
std::vector<Tensor> split(const Tensor& x, std::initializer_list<std::int64_t> positions,
                          int axis = 0);

// Copies.

/// The same values, row-major in memory. No copy is made if they are so already.
Tensor contiguous(Tensor x);

/// The same values in memory of their own, so that a small view does not keep a large buffer alive.
Tensor copy(Tensor x);

/// Joins tensors along an axis that they have, or along a new one. Their dtypes are promoted.
Tensor concat(std::vector<Tensor> tensors, int axis = 0);
Tensor stack(std::vector<Tensor> tensors, int axis = 0);

/// Repeats each element along an axis or, with none, of the flattened tensor. `repeats` is a count
/// for all, or a vector of one for each, whose total is waited for.
Tensor repeat(Tensor x, Operand repeats, std::optional<int> axis = {});

/// Repeats the whole tensor along each axis. The shorter of the two shapes gets leading ones.
Tensor tile(Tensor x, const Shape& repetitions);

/// Moves elements on along axes, and round from the end to the front. By default, in row-major
/// order.
Tensor roll(Tensor x, const Shape& shifts, const Axes& axes = {});

/// With `a b c`, two more on each side are `v v | v v`, `a a | c c`, `c b | b a` or `b c | a b`.
enum class PadMode : std::uint8_t { constant, edge, reflect, wrap };

struct Padding {
  std::int64_t before = 0;
  std::int64_t after = 0;
};

/// Takes a padding for each axis, or one for all. `value` is for the constant mode.
Tensor pad(Tensor x, const std::vector<Padding>& widths, PadMode mode = PadMode::constant,
           const Scalar& value = 0);

}  // namespace plait

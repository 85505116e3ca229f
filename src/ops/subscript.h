#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "base/layout.h"
#include "graph/direct_picking.h"
#include "plait/indexing.h"

namespace plait {

/// Whether a subscript has no tensor in it, and so gives a view.
inline bool is_plain(std::span<const Index> indices) {
  return std::ranges::find(indices, Index::Kind::tensor, &Index::kind) == indices.end();
}

/// The layout of that view. Throws IndexError, blamed on the operation `name`.
Layout subscripted(std::string_view name, const Layout& whole, std::span<const Index> indices);

/// A subscript resolved against a shape, by NumPy's rules.
struct Subscript {
  /// An index tensor, and the axis that it picks from.
  struct Picker {
    Tensor indices;
    int axis;  // Negative for a 0-d mask, which picks from no axis, once or never.
  };

  /// Throws IndexError, blamed on the operation `name`.
  Subscript(std::string_view name, const Shape& shape, std::span<const Index> indices);

  /// The shape of the result.
  Shape shape() const {
    return joined(joined(sub_shape(sliced, 0, position), picked),
                  sub_shape(sliced, position, sliced.size()));
  }

  Window window;  // What integers and slices select. A picker's axis is whole.
  Shape sliced;   // The result's axes that come from slices and `newaxis`,
  Shape sources;  // and the axis that each comes from, or -1.
  std::vector<Picker> pickers;
  Shape picked;      // The shape that the index tensors broadcast to,
  int position = 0;  // and where it goes among the other axes.
};

/// Indices into an axis of `x`, counted from its front. They are clamped, so that no kernel strays
/// out of its memory, and checked (graph/check.h) if they are `used` at all.
/// A negative one counts from the end if it `wraps`, and is otherwise out of range.
Tensor checked(std::string_view name, const Tensor& x, int axis, const Tensor& given, bool used,
               bool wraps = true);

/// `view[indices] = value`, for the view of `target` at these row-major positions.
void write_to_view(Tensor& target, const Layout& view, std::span<const Index> indices,
                   Operand value);

/// The same on the spot (graph/direct_access.h), or for the whole target if `view` is null. If it
/// returns false it has at most cast `value`.
bool try_write(Tensor& target, const Layout* view, std::span<const Index> indices, Operand& value,
               graph::Duration duration = graph::Duration::brief);

/// `x[indices]` on the spot, or a tensor with no value.
Tensor try_take(const Tensor& x, const Tensor& indices,
                graph::Duration duration = graph::Duration::brief);

/// `take_along_axis` for indices that are known to be in range. They may lack leading axes.
Tensor gathered_along(Tensor x, int axis, Tensor picks);

}  // namespace plait

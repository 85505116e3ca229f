// Subscripts, with NumPy's meaning.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "plait/tensor.h"

namespace plait {

/// Python's `start:stop:step`. `Slice()` is `:`, and `Slice(1, {})` is `1:`.
struct Slice {
  Slice() = default;
  Slice(std::optional<std::int64_t> from, std::optional<std::int64_t> to, std::int64_t by = 1)
      : start(from), stop(to), step(by) {}

  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
};

/// Python's `None` in a subscript: a new axis of extent one.
inline constexpr struct NewAxis {
} newaxis;

/// Python's `...`: all of as many axes as are not named.
inline constexpr struct Ellipsis {
} ellipsis;

/// One entry of a subscript.
class Index {
 public:
  enum class Kind : std::uint8_t { integer, slice, new_axis, rest, tensor };

  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Index(Integer position)
      : kind_(Kind::integer),
        position_(std::in_range<std::int64_t>(position) ? static_cast<std::int64_t>(position)
                                                        : INT64_MAX) {}
  Index(const Slice& slice) : kind_(Kind::slice), slice_(slice) {}
  Index(NewAxis /*tag*/) : kind_(Kind::new_axis) {}
  Index(Ellipsis /*tag*/) : kind_(Kind::rest) {}
  /// Of integers, and several in one subscript broadcast together; or a mask of bools, which stands
  /// for its `nonzero`.
  Index(Tensor positions) : kind_(Kind::tensor), tensor_(std::move(positions)) {}

  Kind kind() const { return kind_; }
  std::int64_t position() const { return position_; }
  const Slice& slice() const { return slice_; }
  const Tensor& tensor() const { return tensor_; }

 private:
  Kind kind_;
  std::int64_t position_ = 0;
  Slice slice_;
  Tensor tensor_;
};

/// `x[{...}]` for a subscript that is built at run time.
Tensor subscript(Tensor x, std::span<const Index> indices);

/// Part of a tensor, to be written to. The value is broadcast to the part's shape and cast to the
/// tensor's dtype. Where an index tensor names an element twice, the last value wins.
class [[nodiscard]] Selection {
 public:
  Selection(Tensor& target, std::vector<Index> indices)
      : target_(&target), indices_(std::move(indices)) {}
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;
  ~Selection() = default;

  // NOLINTNEXTLINE(misc-unconventional-assign-operator): there is nothing to chain.
  void operator=(Operand value) &&;
  void operator+=(Operand value) &&;
  void operator-=(Operand value) &&;
  void operator*=(Operand value) &&;
  void operator/=(Operand value) &&;
  void operator%=(Operand value) &&;
  void operator&=(Operand value) &&;
  void operator|=(Operand value) &&;
  void operator^=(Operand value) &&;
  void operator<<=(Operand value) &&;
  void operator>>=(Operand value) &&;

 private:
  void update(Tensor& (Tensor::*operation)(Operand) &, Operand value);

  Tensor* target_;
  std::vector<Index> indices_;
};

template <class... Indices>
Selection Tensor::at(Indices&&... indices) & {
  return Selection(*this, std::vector<Index>{Index(std::forward<Indices>(indices))...});
}

/// The view at one position of an axis, which is dropped. Throws IndexError.
Tensor select(Tensor x, int axis, std::int64_t position);

/// The elements at `indices` along an axis, which is replaced by the axes of `indices`. An index
/// out of range throws IndexError: on a GPU, from the next use of what depends on the result.
Tensor take(Tensor x, Tensor indices, int axis = 0);

/// The same with an index for each element of the result: `indices` has the rank of `x`, and the
/// other axes broadcast.
Tensor take_along_axis(Tensor x, Tensor indices, int axis = -1);

/// `x` with `values` added at `indices` along an axis. An index that comes several times gets the
/// sum of its values, with the same bits in every run. `values` broadcast to the shape of
/// `take(x, indices, axis)`, and the dtype is that of `x + values`. Throws as `take` does.
Tensor index_add(Tensor x, Tensor indices, Operand values, int axis = 0);

}  // namespace plait

#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "plait/detail/ref.h"
#include "plait/device.h"
#include "plait/dtype.h"
#include "plait/scalar.h"
#include "plait/shape.h"

namespace plait {

class Index;
class Operand;
class Selection;
class Tensor;
namespace tape {
struct Step;
}

using Tensors = std::vector<Tensor>;

/// Whether `backward` keeps the values that were saved for it, so that it can be run again.
struct RetainGraph {
  bool retain = false;
};
inline constexpr RetainGraph retain_graph{true};

/// An array of numbers on a device. It is a value: a copy costs O(1), and a write changes the one
/// tensor written to. Operations are recorded, and run fused once a result is needed.
///
/// Reading (`item`, `to_vector`, `copy_to`, `to`) throws whatever computing the value ran into:
/// OutOfMemoryError, DeviceError, or on a GPU IndexError for an index tensor out of range.
class Tensor {
 public:
  /// A tensor with no value, as after a move. Using it throws ValueError.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  // Only to a variable, so that `x[i] = v`, which would change a temporary, does not compile.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  ~Tensor() = default;

  bool has_value() const { return node_.get() != nullptr; }
  const Shape& shape() const;
  /// The extent of one axis. Negative axes count from the end. Throws ShapeError.
  std::int64_t shape(int axis) const;
  int ndim() const { return shape().size(); }
  std::int64_t size() const;
  DType dtype() const;
  Device device() const;

  /// Reads as NumPy's subscripts do: `x[2]`, `x[{Slice(1, -1), newaxis}]`, `x[indices]`. Without an
  /// index tensor the result is an O(1) view. Throws IndexError.
  Tensor operator[](const Index& index) const&;
  Tensor operator[](const Index& index) &&;
  Tensor operator[](std::initializer_list<Index> indices) const&;
  Tensor operator[](std::initializer_list<Index> indices) &&;

  /// Writes: `x.at(2, Slice()) = v`, `x.at(i) += v`.
  template <class... Indices>
  Selection at(Indices&&... indices) &;

  /// A view with the axes reversed.
  Tensor T() const&;
  Tensor T() &&;

  /// The same values on `device`; this tensor itself if it is there already. Gradients flow back
  /// across the move, and what was a leaf keeps a gradient of its own there too.
  Tensor to(Device device) const;

  /// Whether `to(device)` can work: the device is present, and has this dtype.
  bool can_transfer_to(Device device) const;

  /// Whether what is computed from this tensor is recorded, for `backward` and plait/autograd.h.
  bool requires_grad() const { return history_ != nullptr; }
  /// `true` makes it a leaf, whose copies share its gradient; or if it has a history, makes it keep
  /// its gradient as a leaf does. `false` detaches it. Throws DTypeError unless it is floating.
  Tensor& set_requires_grad(bool required = true) &;
  Tensor set_requires_grad(bool required = true) &&;
  /// Whether it is the result of nothing that was recorded.
  bool is_leaf() const;

  /// Adds this tensor's gradient with respect to each leaf behind it to that leaf's `grad`. `seed`
  /// is its own gradient, and may be left out for one real number. Throws ValueError if there is
  /// no history, or if an earlier call has released it.
  void backward(const Tensor& seed = {}, RetainGraph graph = {}) const;

  /// It has no value until `backward` has reached this tensor.
  Tensor grad() const;
  /// One with no value clears it. Any other must have this tensor's shape, dtype and device.
  void set_grad(Tensor gradient) const;
  void clear_grad() const { set_grad({}); }

  /// The one element, cast to `Value`. Throws ShapeError if there are more, or none.
  template <Element Value = double>
  Value item() const {
    Value value{};
    read("item", dtype_of<Value>, &value, 1);
    return value;
  }

  /// The elements in row-major order, cast to `Value`.
  template <Element Value>
  std::vector<Value> to_vector() const {
    if constexpr (std::same_as<Value, bool>) {
      std::vector<std::uint8_t> bytes(checked_size(1));
      read("to_vector", bool_, bytes.data(), bytes.size());
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<Value> values(checked_size(sizeof(Value)));
      read("to_vector", dtype_of<Value>, values.data(), values.size());
      return values;
    }
  }

  /// Fills `out` as `to_vector` would. Throws ShapeError unless the sizes match.
  template <Element Value, std::size_t extent>
  void copy_to(std::span<Value, extent> out) const {
    read("copy_to", dtype_of<Value>, out.data(), out.size());
  }

  /// The same with no cast, as bytes.
  void copy_bytes_to(std::span<std::byte> out) const;

  /// Takes new elements, in row-major order, and casts them. Throws ShapeError unless the sizes
  /// match.
  template <class Value, std::size_t extent>
    requires Element<std::remove_const_t<Value>>
  void copy_from(std::span<Value, extent> values) & {
    overwrite(dtype_of<std::remove_const_t<Value>>, values.data(), values.size());
  }

  /// Takes the values of a tensor on any device. Throws ShapeError unless the shapes are equal.
  void copy_from(const Tensor& source) &;

  void fill(const Scalar& value) &;

  /// These keep the tensor's shape and dtype. They throw ShapeError if the result is larger, and
  /// DTypeError if it is of a higher kind, as when a float is added to an integer tensor.
  Tensor& operator+=(Operand other) &;
  Tensor& operator-=(Operand other) &;
  Tensor& operator*=(Operand other) &;
  Tensor& operator/=(Operand other) &;
  Tensor& operator%=(Operand other) &;
  Tensor& operator&=(Operand other) &;
  Tensor& operator|=(Operand other) &;
  Tensor& operator^=(Operand other) &;
  Tensor& operator<<=(Operand other) &;
  Tensor& operator>>=(Operand other) &;

  // The functions of elementwise.h. As friends they are found only when a side is a Tensor.
  friend Tensor operator+(Operand a, Operand b);
  friend Tensor operator-(Operand a, Operand b);
  friend Tensor operator*(Operand a, Operand b);
  friend Tensor operator/(Operand a, Operand b);
  friend Tensor operator%(Operand a, Operand b);
  friend Tensor operator&(Operand a, Operand b);
  friend Tensor operator|(Operand a, Operand b);
  friend Tensor operator^(Operand a, Operand b);
  friend Tensor operator<<(Operand a, Operand b);
  friend Tensor operator>>(Operand a, Operand b);
  friend Tensor operator==(Operand a, Operand b);
  friend Tensor operator!=(Operand a, Operand b);
  friend Tensor operator<(Operand a, Operand b);
  friend Tensor operator<=(Operand a, Operand b);
  friend Tensor operator>(Operand a, Operand b);
  friend Tensor operator>=(Operand a, Operand b);
  friend Tensor operator+(Tensor x);
  friend Tensor operator-(Tensor x);
  friend Tensor operator~(Tensor x);
  friend Tensor operator!(Tensor x);

 private:
  friend struct TensorAccess;
  std::size_t checked_size(std::size_t element_bytes) const;
  void read(const char* name, DType as, void* out, std::size_t count) const;
  void overwrite(DType from, const void* values, std::size_t count);

  graph::Ref node_;
  std::shared_ptr<tape::Step> history_;
};

/// An argument that may be a tensor or a weak scalar.
class Operand {
 public:
  Operand(Tensor tensor) : tensor_(std::move(tensor)) {}
  Operand(const Scalar& scalar) : scalar_(scalar), is_scalar_(true) {}
  template <Element Value>
  Operand(Value scalar) : Operand(Scalar(scalar)) {}

  bool is_scalar() const { return is_scalar_; }
  const Scalar& scalar() const { return scalar_; }
  const Tensor& tensor() const& { return tensor_; }
  Tensor tensor() && { return std::move(tensor_); }

 private:
  Tensor tensor_;
  Scalar scalar_ = false;
  bool is_scalar_ = false;
};

/// The dtype of an operation on a tensor of `dtype` and a scalar.
DType result_type(DType dtype, const Scalar& weak);

/// The values cast to `dtype`. Floats become integers by truncating and saturating, with NaN as 0.
/// Throws DTypeError from a complex dtype to a real one other than bool.
Tensor astype(Tensor x, DType dtype);

}  // namespace plait

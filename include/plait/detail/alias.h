// Not part of the API: NumPy's aliasing on top of plait's values, for the Python package.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "plait/detail/dlpack_abi.h"
#include "plait/indexing.h"

namespace plait {
struct Layout;
}

namespace plait::detail {

/// A tensor, or a window on one that other aliases share. It reads the base's current value, and a
/// write through it is a write to the base. Aliases of one base need the caller's lock.
class Alias {
 public:
  explicit Alias(Tensor value) : own_(std::move(value)) {}
  /// The tensor in a cell that others share.
  explicit Alias(std::shared_ptr<Tensor> cell) : base_(std::move(cell)) {}
  Alias(Alias&&) = default;
  Alias& operator=(Alias&&) = default;
  ~Alias() = default;

  const Shape& shape() const;
  DType dtype() const { return base().dtype(); }
  Device device() const { return base().device(); }
  bool is_writable() const { return is_writable_; }
  void forbid_writes() { is_writable_ = false; }

  bool requires_grad() const { return base().requires_grad(); }
  /// A view that is changed by this, or asked for its cell, becomes a tensor of its own.
  void set_requires_grad(bool required);
  /// Where the value lives, as nn::Parameter takes it.
  const std::shared_ptr<Tensor>& cell();

  /// Whether a module counts it among its parameters.
  bool is_parameter() const { return is_parameter_; }
  void make_parameter() { is_parameter_ = true; }

  bool is_view() const { return window_ != nullptr; }
  bool is_view_of(const Alias& other) const { return is_view() && base_ == other.base_; }
  /// Whether it goes through its base backwards along some axis.
  bool runs_backwards() const;

  /// A snapshot, which later writes leave alone. It has no history if nothing is being recorded.
  Tensor value() const { return window_ == nullptr && !requires_grad() ? base() : seen(); }
  Tensor value_with_history() const;
  /// The gradient itself, if it has one.
  std::optional<Alias> grad() const;

  /// An alias of the elements that `rearrange` picks, or nothing if it has to copy them.
  std::optional<Alias> view(const std::function<Tensor(Tensor)>& rearrange);

  /// As in NumPy, a single element or a subscript with a tensor in it gives a copy.
  Alias operator[](std::span<const Index> indices);

  // These throw ValueError if the alias is read-only.
  void write(std::span<const Index> indices, Operand value);
  /// Takes the result of a compound assignment, with the checks of `Tensor::operator+=`.
  void update(std::string_view name, Tensor result);

  /// Whether the two are the same elements of one base.
  bool is_same_view(const Alias& other) const;

  /// As `to_dlpack`, with the window's strides.
  dlpack::Managed* share(std::optional<void*> stream);

 private:
  Alias() = default;
  const Tensor& base() const { return base_ == nullptr ? own_ : *base_; }
  const std::shared_ptr<Tensor>& shared_base();
  void leave_base();
  Tensor& writable_base();
  Tensor seen() const;
  Tensor positions() const;

  // The base is `own_` until a first view is taken, which spares most tensors an allocation.
  Tensor own_;
  std::shared_ptr<Tensor> base_;
  std::shared_ptr<const Layout>
      window_;  // Row-major positions in the base. Null for the base itself.
  bool is_writable_ = true;
  bool is_parameter_ = false;
};

}  // namespace plait::detail

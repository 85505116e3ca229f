// Not part of the API: NumPy's aliasing on top of plait's values, for the Python package.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "plait/detail/dlpack_abi.h"
#include "plait/indexing.h"
#include "plait/interop.h"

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
  explicit Alias(std::shared_ptr<Tensor> cell) : base_(std::move(cell)), is_array_(true) {}
  /// The lent memory itself, which its owner may go on writing to.
  static Alias sharing(Loan loan, bool is_writable);
  Alias(Alias&&) = default;
  Alias& operator=(Alias&&) = default;
  ~Alias() = default;

  const Shape& shape() const;
  DType dtype() const { return base().dtype(); }
  Device device() const { return base().device(); }

  bool is_writable() const { return refusal_ == nullptr; }
  /// `reason` is a literal, which ends the message of a write that is refused.
  void forbid_writes(const char* reason) { refusal_ = reason; }

  /// Whether it stands for one of NumPy's scalars, which `+=` rebinds rather than changes. Any
  /// result with no axes does, until it is made an array.
  bool is_scalar() const { return !is_array_ && is_writable() && !is_view() && shape().empty(); }
  void make_array() { is_array_ = true; }

  bool requires_grad() const { return !is_detached_ && base().requires_grad(); }
  /// A view that is changed by this, or asked for its cell, becomes a tensor of its own.
  void set_requires_grad(bool required);
  /// Where the value lives, as nn::Parameter takes it.
  const std::shared_ptr<Tensor>& cell();

  /// Whether a module counts it among its parameters.
  bool is_parameter() const { return is_of_parameter_ && !is_view(); }
  void make_parameter();

  /// The values as they are now, read-only, for a state dict.
  Alias snapshot() const;
  /// The leaf that it is a snapshot of, if that is still there.
  std::shared_ptr<tape::Step> origin() const { return origin_.lock(); }

  bool is_view() const { return window_ != nullptr; }
  bool is_view_of(const Alias& other) const { return is_view() && base_ == other.base_; }
  /// Whether it goes through its base backwards along some axis.
  bool runs_backwards() const;
  /// Whether another library has its memory too.
  bool is_shared() const { return base_ != nullptr && is_base_shared(); }

  /// A snapshot, which later writes leave alone. It has no history if nothing is being recorded.
  /// Of shared memory it is a copy, except within a ReadInPlace.
  Tensor value() const { return base_ == nullptr && !own_.requires_grad() ? own_ : seen(); }
  Tensor value_with_history() const;
  /// What it is a window on, as it is. That may be shared memory, and so is not for computing with.
  const Tensor& base() const { return base_ == nullptr ? own_ : *base_; }
  /// The gradient itself, if it has one.
  std::optional<Alias> grad() const;

  /// An alias of the elements that `rearrange` picks, or nothing if it has to copy them.
  std::optional<Alias> view(const std::function<Tensor(Tensor)>& rearrange);

  /// As in NumPy, a single element or a subscript with a tensor in it gives a copy.
  Alias operator[](std::span<const Index> indices);

  // These throw ValueError if the alias is read-only, or if recording the write would make a
  // parameter a result.
  void write(std::span<const Index> indices, Operand value);
  /// Takes the result of a compound assignment, with the checks of `Tensor::operator+=`.
  void update(std::string_view name, Tensor result);

  /// Whether the two are the same elements of one base.
  bool is_same_view(const Alias& other) const;

  /// As `to_dlpack`, with the window's strides. While the export lasts each side sees the other's
  /// writes.
  dlpack::Managed* share(std::optional<void*> stream);

 private:
  Alias() = default;
  const std::shared_ptr<Tensor>& base_cell();
  bool is_base_shared() const;
  void leave_base();
  Tensor& writable_base(bool value_requires_grad);
  Tensor seen() const;
  Tensor positions() const;

  // The base is `own_` until a first view is taken, which spares most tensors an allocation.
  Tensor own_;
  std::shared_ptr<Tensor> base_;
  // Row-major positions in the base. Null for the base itself.
  std::shared_ptr<const Layout> window_;
  std::weak_ptr<tape::Step> origin_;
  const char* refusal_ = nullptr;
  bool is_array_ = false;
  bool is_of_parameter_ = false;  // A parameter, or a view of one.
  bool is_detached_ = false;      // A view that was made while nothing was being recorded.
};

/// While it lives this thread reads shared aliases in place. At its end all that depends on their
/// memory is finished or copied, so that the owners may write again.
class [[nodiscard]] ReadInPlace {
 public:
  ReadInPlace();
  ~ReadInPlace();
  ReadInPlace(const ReadInPlace&) = delete;
  ReadInPlace& operator=(const ReadInPlace&) = delete;
};

/// The same value and history, in a form that keeps no much larger tensor alive.
Tensor compacted(Tensor x);

}  // namespace plait::detail

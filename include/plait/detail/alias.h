// Not part of the API: NumPy's aliasing on top of plait's values, for the Python package.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "plait/detail/dlpack_abi.h"
#include "plait/detail/number.h"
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
  /// A scalar. It becomes a tensor only for what needs one.
  explicit Alias(Number value) : number_(value) {}
  /// The tensor in a cell that others share.
  explicit Alias(std::shared_ptr<Tensor> cell) : base_(std::move(cell)), is_array_(true) {}
  /// The lent memory itself, which its owner may go on writing to.
  static Alias sharing(Loan loan, bool is_writable);
  Alias(Alias&&) = default;
  Alias& operator=(Alias&&) = default;
  ~Alias() = default;

  const Shape& shape() const;
  DType dtype() const {
    if (part_ != Part::whole) return base().dtype() == complex64 ? float32 : float64;
    return number_ ? number_->dtype : base().dtype();
  }
  Device device() const;

  bool is_writable() const { return refusal_ == nullptr; }
  /// `reason` is a literal, which ends the message of a write that is refused.
  void forbid_writes(const char* reason) { refusal_ = reason; }

  /// Whether it stands for one of NumPy's scalars, which `+=` rebinds rather than changes. Any
  /// result with no axes does, until it is made an array.
  bool is_scalar() const {
    return !is_array_ && is_writable() && (number_ || (!is_view() && shape().empty()));
  }
  void make_array() { is_array_ = true; }

  bool requires_grad() const { return !number_ && !is_detached_ && base().requires_grad(); }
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
  /// Whether it goes through its base backwards along some axis.
  bool runs_backwards() const;
  /// Whether another library has its memory too.
  bool is_shared() const { return base_ != nullptr && is_base_shared(); }

  /// A snapshot, which later writes leave alone. It has no history if nothing is being recorded.
  /// Of shared memory it is a copy, except within a ReadInPlace.
  Tensor value() const {
    const Tensor& whole = base_ == nullptr ? own_ : *base_;
    const bool is_as_it_is = !number_ && !is_view() && !whole.requires_grad() && !is_shared();
    return is_as_it_is ? whole : seen();
  }
  Tensor value_with_history() const;
  /// What it is a window on, as it is. That may be shared memory, and so is not for computing with.
  const Tensor& base() const {
    if (number_) make_tensor();
    return base_ == nullptr ? own_ : *base_;
  }
  /// The gradient itself, if it has one.
  std::optional<Alias> grad() const;

  /// Another alias of all the same elements.
  Alias twin();

  /// A view of the real or the imaginary parts of its complex numbers.
  enum class Part : std::uint8_t { whole, real, imaginary };
  Alias part(Part which);

  /// Where its elements are among the row-major ones of its base.
  struct Placement {
    const void* base;  // The same for all aliases of one base.
    std::int64_t offset;
    Shape strides;
    int itemsize;  // The base's.
  };
  Placement placement();
  /// A view of the base from this one's first element on, read-only if it may repeat elements.
  /// Throws ValueError if it would leave the base.
  Alias strided(const Shape& shape, const Shape& strides);

  /// An alias of the elements that `rearrange` picks, or nothing if it has to copy them.
  std::optional<Alias> view(const std::function<Tensor(Tensor)>& rearrange);

  /// The same for two views that are always there, or nearly, and are much used.
  Alias transposed();
  std::optional<Alias> reshaped(const Shape& shape);

  /// As in NumPy, a single element or a subscript with a tensor in it gives a copy.
  Alias operator[](std::span<const Index> indices);

  // These throw ValueError if the alias is read-only, or if recording the write would make a
  // parameter a result.
  void write(std::span<const Index> indices, Operand value);
  /// Takes the result of a compound assignment, with the checks of `Tensor::operator+=`.
  void update(std::string_view name, Tensor result);

  // These take a moment at most. Each is for small work on the CPU, or on an element of a GPU's
  // that has been fetched, that records no gradient. Otherwise it gives nothing or false, and
  // changes no value.

  /// The number that it was made from, if it still holds that.
  const std::optional<Number>& held_number() const { return number_; }
  /// The value of one with no axes. A pending one is tried only if it `may_evaluate`.
  std::optional<Number> try_number(bool may_evaluate) const;
  /// There is a position for each axis.
  std::optional<Number> try_read(std::span<const std::int64_t> positions) const;
  bool try_write(std::span<const std::int64_t> positions, Number value);
  bool try_write(std::span<const Index> indices, Operand value);
  /// `function` is given this alias's value and `other`.
  bool try_update(Tensor (*function)(Operand, Operand), Operand other);
  Tensor try_take(const Tensor& indices) const;

  /// For a subscript of one of a GPU's elements that could not be read or written on the spot. If
  /// it is time to fetch its neighbours, this gives the work that does so, which waits for the
  /// device.
  std::function<void()> fetch_of_neighbours(std::span<const Index> indices) const;

  /// Whether it is the very view that a subscript with no tensor in it gives of `whole`.
  bool is_part_of(const Alias& whole, std::span<const Index> indices) const;

  /// As `to_dlpack`, with the window's strides. While the export lasts each side sees the other's
  /// writes.
  dlpack::Managed* share(std::optional<void*> stream);

 private:
  Alias() = default;
  const std::shared_ptr<Tensor>& base_cell();
  void make_tensor() const;
  Tensor& mutable_base();
  bool is_base_shared() const;
  Layout window() const;
  Alias with_window(Layout&& window);
  std::int64_t position_of(std::span<const std::int64_t> positions) const;
  std::optional<Number> try_read(std::int64_t position, bool may_evaluate) const;
  void leave_base();
  Tensor& writable_base(bool value_requires_grad);
  Tensor seen() const;
  Tensor seen_whole() const;
  Tensor with_other_part(std::span<const Index> indices, Operand value) const;
  Tensor positions() const;

  // The base is `number_` until it is written to, and `own_` until a first view is taken, which
  // spares most tensors an allocation. Beside a number, `own_` is made when it is first needed.
  std::optional<Number> number_;
  mutable Tensor own_;
  std::shared_ptr<Tensor> base_;
  // Row-major positions in the base. Null for the base itself.
  std::shared_ptr<const Layout> window_;
  std::weak_ptr<tape::Step> origin_;
  const char* refusal_ = nullptr;
  Part part_ = Part::whole;  // Only a view has another.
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

/// From parts of one dtype, float32 or float64. `real + imag * 1i` would make NaN of infinities.
Tensor complex_of(Tensor real, Tensor imag);

/// Whether `x` is on the CPU and has been computed, if need be by this call, in a moment.
bool try_evaluate(const Tensor& x);
/// Whether that would succeed, and `x` is small, so that one operation on it takes a moment too.
bool is_small_and_ready(const Tensor& x);

}  // namespace plait::detail

// Sharing memory with other code, without copies.
#pragma once

#include <functional>

#include "plait/tensor.h"

namespace plait {

namespace detail {
class Alias;
}

/// Memory that someone else owns. A bool in it is true unless it is zero.
struct ForeignMemory {
  const void* data = nullptr;  ///< The element whose indices are all zero.
  DType dtype = float32;
  Shape shape;
  Strides strides = {};  ///< In elements. None means row-major.
  Device device = "cpu";
  /// Called once, when plait will read the memory no more, perhaps on another thread. It must not
  /// throw. It is not called if `borrow` refuses the memory.
  std::function<void()> release = {};
};

/// While a loan lasts, the owner must leave the memory as it is. plait never writes to it.
class [[nodiscard]] Loan {
 public:
  Loan(Loan&&) = default;
  Loan& operator=(Loan&&) = delete;
  ~Loan() { end(); }

  /// A tensor that reads the memory in place. Throws ValueError once the loan has ended.
  Tensor tensor() const;

  /// Finishes or copies all that still depends on the memory, and releases it.
  void end() noexcept;

  /// Lets the loan last until the last tensor that depends on the memory is gone.
  Tensor dismiss() &&;

 private:
  friend Loan borrow(ForeignMemory memory);
  friend class detail::Alias;
  Loan() = default;

  graph::Ref lease_;
};

/// Throws ShapeError for a bad shape or strides, and ValueError for a null or misaligned pointer.
Loan borrow(ForeignMemory memory);

/// Where the row-major values of `x` are on its device, for work queued on `native_stream`. It
/// stays valid until `x` is written to, assigned or destroyed.
const void* native_pointer(const Tensor& x);

/// The same, to memory that `x` alone uses, and that may be written until plait next uses `x`.
void* mutable_native_pointer(Tensor& x);

}  // namespace plait

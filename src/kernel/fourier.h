#pragma once

#include "base/shapes.h"
#include "kernel/contraction.h"

namespace plait::kernel {

/// Unscaled Fourier transforms over the last axes of a row-major array. Nothing is empty, no memory
/// is shared, and both arrays are aligned as complex numbers are.
struct Fourier {
  enum class Form : std::uint8_t {
    forward,
    backward,
    from_real,  // Forward, keeping n / 2 + 1 terms of the last axis.
    to_real,    // Backward from those, along one axis. The terms that must be real are, and `from`
                // may be overwritten.
  };
  static constexpr int kMaxRank = 3;

  Form form;
  DType dtype;  // complex64 or complex128.
  std::int64_t batch;
  Shape lengths;
  Origin from;  // The offset counts elements of the input, real or complex.
  Memory to = nullptr;

  std::int64_t size() const { return batch * element_count(lengths); }
  /// How many complex numbers the last axis has.
  std::int64_t terms() const {
    return form >= Form::from_real ? lengths.back() / 2 + 1 : lengths.back();
  }
  void* source() const {
    return static_cast<std::byte*>(from.memory) +
           from.offset * itemsize(dtype) / (form == Form::from_real ? 2 : 1);
  }
};

}  // namespace plait::kernel

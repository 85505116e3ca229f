#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/immortal.h"
#include "kernel/program.h"

namespace plait::kernel {

/// Axes that play one part in a contraction, with their strides in each operand (zero in the one
/// that lacks them).
struct AxisGroup {
  Shape extents;
  Strides a;
  Strides b;
  Strides c;
  /// For each of those three, what `strides` gives from 1 on.
  std::array<std::vector<Strides>, 3> others;

  /// Of `a`, `b` or `c`, numbered 0 to 2. Number 0 is the tensor itself. The next are the other
  /// operands of its formula, or its bounds.
  const Strides& strides(int tensor, int number) const;

  /// Adds an axis of a like group after the others, merging the two where all strides allow.
  void append(const AxisGroup& other, int axis) { append(other, axis, other.extents[axis], 1); }
  /// The same for `extent` of the axis's positions, which are `step` apart.
  void append(const AxisGroup& other, int axis, std::int64_t extent, std::int64_t step);

  /// The same axes, those with the longest steps in one operand first.
  AxisGroup sorted_by(Strides AxisGroup::* strides) const;

  int rank() const { return extents.size(); }
  std::int64_t size() const { return element_count(extents); }
};

/// Another form of some of a buffer's values, which a backend keeps to save making it again.
class PackedForm : Pinned {
 public:
  PackedForm() = default;
  virtual ~PackedForm() = default;
};

/// The first element of an operand.
struct Origin {
  Memory memory = nullptr;
  std::int64_t offset = 0;
  /// Where a packed form may be kept, if anywhere. There is one such place for a buffer, which is
  /// emptied when the buffer is written to or dies.
  std::unique_ptr<PackedForm>* packed = nullptr;
};

/// An operand is zero wherever `start`, plus the bound's strides along the axes, is negative or
/// reaches `extent`. That is how a convolution is padded.
struct Bound {
  std::int64_t start;
  std::int64_t extent;
};

/// What is fused with one of a Contraction's tensors: a formula, bounds, or neither.
struct Fused {
  /// A Program of scalars, indices, plain loads and elementwise ops, over the groups of the tensor.
  /// It has no extents, and its operands have no strides: see `AxisGroup::strides`.
  ///
  /// Its first operand stands for the tensor, which then has no memory, and whose strides only say
  /// in which order it is best visited. A prologue stores to that operand alone, and so computes
  /// `a` or `b`. An epilogue loads from it the product, rounded to its dtype, and stores results.
  Program formula;

  std::vector<Bound> bounds;
  /// With bounds, an element lies this much further on. Those within them never precede the origin.
  std::int64_t shift = 0;

  bool has_formula() const { return !formula.code.empty(); }
  bool is_empty() const { return !has_formula() && bounds.empty(); }
};

/// c[batch, m, n] = sum over k of a[batch, m, k] * b[batch, k, n]. No group is empty of elements,
/// nothing that is stored shares memory with anything else, and the dtype is any but bool. A
/// complex one has no formulas.
struct Contraction {
  DType dtype = float32;
  Origin a;
  Origin b;
  Origin c;
  AxisGroup batch;
  AxisGroup m;
  AxisGroup n;
  AxisGroup k;
  std::array<Fused, 3> fused;  // With `a`, `b` and `c`.
  bool may_copy = true;  // Whether there is room to copy whole operands, should that be faster.
  bool is_unrounded = false;  // Whether `c` is float32, where the others are 16-bit floats.
  bool allows_tf32 = false;   // Whether float32 operands may be rounded to 11 bits.
  bool allows_int8 = false;  // Whether what is multiplied by quantised weights may be rounded to 8.

  DType result_dtype() const { return is_unrounded ? float32 : dtype; }
  DType dtype_of(const Origin& operand) const { return &operand == &c ? result_dtype() : dtype; }
  bool is_fused() const {
    return !fused[0].is_empty() || !fused[1].is_empty() || !fused[2].is_empty();
  }
};

/// The same product with the roles of `a` and `b`, and so of `m` and `n`, exchanged.
Contraction transposed(Contraction contraction);

}  // namespace plait::kernel

#pragma once

#include <cstdint>

#include "kernel/program.h"

namespace plait::kernel {

/// Axes that play one part in a contraction, with their strides in each operand (zero in the one
/// that lacks them).
struct AxisGroup {
  Shape extents;
  Strides a;
  Strides b;
  Strides c;

  /// Adds an axis after the others, merging the two where the strides allow.
  void append(std::int64_t extent, std::int64_t in_a, std::int64_t in_b, std::int64_t in_c);

  void append(const AxisGroup& other, int axis) {
    append(other.extents[axis], other.a[axis], other.b[axis], other.c[axis]);
  }
  /// The same axes, those with the longest steps in one operand first.
  AxisGroup sorted_by(Strides AxisGroup::* strides) const;

  int rank() const { return extents.size(); }
  std::int64_t size() const { return element_count(extents); }
};

/// The first element of an operand.
struct Origin {
  Memory memory = nullptr;
  std::int64_t offset = 0;
};

/// c[batch, m, n] = sum over k of a[batch, m, k] * b[batch, k, n]. No group is empty of elements,
/// `c` shares no memory with the others, and the dtype is any but bool.
struct Contraction {
  DType dtype = float32;
  Origin a;
  Origin b;
  Origin c;
  AxisGroup batch;
  AxisGroup m;
  AxisGroup n;
  AxisGroup k;
  bool may_copy = true;  // Whether there is room to copy whole operands, should that be faster.
  bool is_unrounded = false;  // Whether `c` is float32, where the others are 16-bit floats.

  DType result_dtype() const { return is_unrounded ? float32 : dtype; }
  DType dtype_of(const Origin& operand) const { return &operand == &c ? result_dtype() : dtype; }
};

/// The same product with the roles of `a` and `b`, and so of `m` and `n`, exchanged.
Contraction transposed(Contraction contraction);

/// The same product as a multiplication and a sum. That is the faster way when elements are hardly
/// reused: matrix times vector, or tiny matrices. Complex dtypes are not allowed. Integers are
/// summed as `widest_integer`.
Program as_program(const Contraction& contraction, DType widest_integer = int64);

}  // namespace plait::kernel

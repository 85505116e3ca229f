// A product's tensors, a block at a time, with all that is fused with them.
#pragma once

#include <optional>

#include "backend/cpu/products/quantised.h"
#include "base/dtypes.h"

namespace plait::cpu {

/// The dtype in which products of `dtype`, or of its parts, are summed. The low bits of an integer
/// product do not depend on signs, so that is unsigned.
constexpr DType sum_type(DType dtype) {
  if (is_integer(dtype)) return itemsize(dtype) == 8 ? uint64 : uint32;
  return compute_type(real_type(dtype));
}

/// The integer dtype of one or two bytes that holds an operand's values, if it has one or if its
/// prologue only widens one.
std::optional<DType> narrow_integers(const kernel::Contraction& product, int tensor);

/// The same, or the 16-bit float that a prologue only widens.
std::optional<DType> narrow_source(const kernel::Contraction& product, int tensor);

/// Gives blocks of `a` or `b` as `dtype`. That holds the product's dtype, or its low bits, or what
/// `narrow_source` gives.
class Reader {
 public:
  Reader(const kernel::Contraction& product, int tensor, Groups groups, DType dtype,
         CodeCache& cache);

  void read(const Block& block, Dense to) const;
  /// The block with a column step of one: where it lies if it can be, or else read into `spare`.
  Dense view(const Block& block, std::byte* spare) const;
  void list_lines(const Block& block, Lines& lines) const;

  /// The operand, unless its values must be computed or converted.
  const Matrices* plain() const { return formula_ || quantised_ ? nullptr : &plain_; }
  /// Whether elements lie closer together down a column than along a row.
  bool runs_down() const { return runs_down_; }
  /// Of computing an element, in additions.
  int cost() const { return formula_ ? formula_->cost() : quantised_ ? kDecodingCost : 0; }

 private:
  static constexpr int kDecodingCost = 3;

  Matrices plain_;
  std::optional<Formula> formula_;  // These two are transposed if `runs_down_`.
  std::optional<QuantisedWeights> quantised_;
  bool runs_down_;
};

/// Takes blocks of finished sums, of `dtype`, and stores `c` or the results of its epilogue.
class Writer {
 public:
  Writer(const kernel::Contraction& product, Groups groups, DType dtype, CodeCache& cache);

  void write(const Block& block, Dense sums) const;
  void list_lines(const Block& block, Lines& lines) const;

  /// The result, if it is the sums as they are.
  const Matrices* plain() const { return formula_ ? nullptr : &plain_; }
  /// Of finishing an element, in additions.
  int cost() const { return formula_ ? formula_->cost() : 0; }

 private:
  Matrices plain_;
  std::optional<Formula> formula_;
};

/// The least distance between different elements along a group, in one tensor.
std::int64_t least_step(const kernel::AxisGroup& group, int tensor);

}  // namespace plait::cpu

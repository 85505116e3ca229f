// Two products in a row, whose middle value is never stored.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernel/program.h"

namespace plait::kernel {

/// For each query, the sum over all keys of a weight times that key's vector of values. A weight is
/// a formula of dot products and of other tensors, and may go through a softmax. Attention, each of
/// its gradients, and sums such as `exp(-distances) @ w` all have this form.
///
/// Floats are real. No extent is zero, and nothing that is stored shares memory with anything else.
struct Attention {
  /// The operand gives each vector's first element. The others follow `step` apart.
  struct Vectors {
    std::uint16_t operand = 0;
    std::int64_t step = 0;
  };

  /// A load of `operand`, which has no memory, gives the dot product, rounded to the load's dtype.
  struct Dot {
    std::uint16_t operand;
    Vectors query;  // They stay the same along the last axis,
    Vectors key;    // and these along the queries. The two have one dtype.
    std::int64_t depth;
  };
  static constexpr int kMaxDots = 2;
  static constexpr std::int64_t kMaxDepth = 256;

  /// Scalars, indices, plain loads and elementwise ops, and no stores. It has all the kernel's
  /// operands, with strides along these axes: any number for a batch; one for the queries, which is
  /// the last of `outer_rank`; and one or more for the keys.
  Program formula;
  std::vector<Dot> dots;

  /// The weight, or what the softmax makes one of. A weight may be rounded to the values' dtype.
  Value score = 0;
  bool normalises = false;      // Whether there is a softmax, over all of a query's keys.
  std::optional<Value> factor;  // Multiplies a weight after the softmax, as dropout does.

  Vectors values;  // They stay the same along the queries.
  Vectors result;  // In the values' dtype, or in float32.
  std::int64_t width = 1;

  struct Sum {
    Value score;
    Vectors values;
    Vectors result;
  };
  /// Another sum over the same pairs, with the same width and dtypes, as the gradients of keys and
  /// of values are. There is then no softmax.
  std::optional<Sum> second;

  /// If its step is not zero, two results of the softmax for each query, in the compute type: the
  /// highest score, and one over the sum of `exp(score - highest)`. Both are zero if every score is
  /// minus infinity.
  Vectors statistics;

  /// Whether a term is zero if its weight or its value is, though the other be NaN or infinite. A
  /// query whose scores are all minus infinity then gives zeros, and otherwise NaN.
  bool zero_wins = false;

  bool has_statistics() const { return statistics.step != 0; }
  int query_axis() const { return formula.outer_rank - 1; }
  std::int64_t queries() const { return formula.extents[query_axis()]; }
  std::int64_t batch() const { return formula.rows() / queries(); }
  /// Along the last axis. Each step along the other axes of the keys has as many.
  std::int64_t keys() const { return formula.extents.back(); }

  const Operand& operand(const Vectors& vectors) const { return formula.operands[vectors.operand]; }
  DType dtype() const { return operand(values).dtype; }
  /// float32, unless the values or a dot are float64.
  DType widest_float() const;
  /// The first, and any second.
  std::vector<Sum> sums() const;
  /// A kernel for each sum.
  std::vector<Attention> apart() const;
  /// The number of a dot whose keys' vectors are these values themselves, if there is one.
  std::optional<int> dot_with(const Vectors& some_values) const;
  /// For each value of the formula, whether it depends on a dot.
  std::vector<bool> values_after_dots() const;
  /// Null unless the instruction loads one.
  const Dot* dot_at(const Instruction& instruction) const;
};

}  // namespace plait::kernel

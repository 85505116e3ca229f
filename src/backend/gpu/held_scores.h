// The part of an Attention's kernel between its products, where a matrix unit leaves the dots and
// the sums in its threads' registers.
#pragma once

#include <string>
#include <vector>

#include "backend/gpu/attention_source.h"

namespace plait::gpu {

/// A thread holds some rows, counted by `r`, and some columns of each, counted by `c`. The strings
/// are expressions of those two.
struct Holding {
  int rows;
  std::string query;
  std::string column;          // Among a step's keys, or within the block's share of the width.
  std::string subscript;       // Of that element, in an array of dots or of sums.
  std::vector<int> distances;  // Between the lanes that share a row.
  bool has_neighbours;         // Whether each even `c` and the next are columns side by side.

  int columns_of(int all) const { return all >> distances.size(); }
};

/// The kernel declares `lane`, the arrays `dot<i>` and `sum<i>`, and in each step `key_first`.
class HeldScores {
 public:
  HeldScores(AttentionSource& source, Source& out, Holding holding);

  void declare_softmax();
  /// What stays the same while the keys of a round go by.
  void begin_round();
  /// Declares `score<i>[c * rows + r]`, the weights of each sum. After a softmax, the sums so far
  /// must be multiplied by `kept[r]`. If `hides_nothing`, a condition,
  /// they take shorter code. `staged` is as for `AttentionSource::write_lines`.
  void write_weights(std::string_view hides_nothing,
                     FunctionRef<std::string(kernel::Value)> staged);
  void store();

 private:
  void write_formula(AttentionSource::Scope scope, FunctionRef<std::string(kernel::Value)> staged);
  void write_softmax();
  void store_sum(const kernel::Attention::Vectors& result, std::string_view sums);

  AttentionSource& source_;
  Source& out_;
  const AttentionJob& job_;
  const kernel::Attention& attention_;
  std::vector<kernel::Attention::Sum> sums_;
  Holding holding_;
  int keys_;  // A thread's, in a step.
};

}  // namespace plait::gpu

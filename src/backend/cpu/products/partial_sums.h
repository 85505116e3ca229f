#pragma once

#include <cstdint>

#include "backend/cpu/products/operands.h"

namespace plait::cpu {

/// Sums that wait until all are made, in a part for each thread that shares their terms. A thread
/// has one such object at a time.
class PartialSums {
 public:
  /// For each part, `entries` matrices with room for `rows` of `pitch` elements.
  PartialSums(DType dtype, std::int64_t parts, std::int64_t entries, std::int64_t rows,
              std::int64_t pitch);

  Dense at(std::int64_t part, const Block& block) const {
    const std::int64_t row = (part * entries_ + block.entry) * rows_ + block.rows.first;
    return {memory_ + (row * pitch_ + block.columns.first) * itemsize(dtype_), pitch_};
  }

  /// Adds up the parts in order, and writes that many rows and columns of each entry.
  void finish(const Writer& writer, std::int64_t rows, std::int64_t columns) const;

 private:
  DType dtype_;
  std::int64_t parts_;
  std::int64_t entries_;
  std::int64_t rows_;
  std::int64_t pitch_;
  std::byte* memory_;
};

/// For the dtypes that `sum_type` gives, and int32.
void add_onto(DType dtype, std::byte* totals, const std::byte* terms, std::int64_t count);

}  // namespace plait::cpu

// Copies between an operand and a dense buffer of another float dtype.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plait/dtype.h"

namespace plait::cpu::attention {

/// Steps count elements.
struct Matrix {
  std::byte* data;
  DType dtype;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_step;
  std::int64_t column_step;

  Matrix transposed() const { return {data, dtype, columns, rows, column_step, row_step}; }
};

/// The buffer's rows are `pitch` apart, and are filled out with zeros. It has room for a multiple
/// of `kBlock` elements.
Matrix pack(std::byte* buffer, DType dtype, std::int64_t pitch, const Matrix& from);

/// `from` is such a buffer.
void unpack(const Matrix& to, const Matrix& from);

}  // namespace plait::cpu::attention

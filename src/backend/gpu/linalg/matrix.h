#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/dtypes.h"

namespace plait::gpu::linalg {

/// A view of a batch of matrices on the device. A vector is a matrix of one column.
struct Matrix {
  /// Column-major, each straight after the last.
  static Matrix dense(std::shared_ptr<void> memory, DType dtype, std::int64_t batch,
                      std::int64_t rows, std::int64_t columns) {
    return {std::move(memory), dtype, batch, rows, columns, 0, rows * columns, 1, rows};
  }

  Matrix entries(std::int64_t first, std::int64_t count) const {
    Matrix view = *this;
    view.offset += first * next;
    view.batch = count;
    return view;
  }

  Matrix block(std::int64_t row, std::int64_t column, std::int64_t height,
               std::int64_t width) const {
    Matrix view = *this;
    view.offset += row * down + column * across;
    view.rows = height;
    view.columns = width;
    return view;
  }
  /// All that is from this element on, both down and across.
  Matrix from(std::int64_t row, std::int64_t column) const {
    return block(row, column, rows - row, columns - column);
  }
  Matrix top(std::int64_t height) const { return block(0, 0, height, columns); }
  Matrix left(std::int64_t width) const { return block(0, 0, rows, width); }
  Matrix column(std::int64_t j) const { return block(0, j, rows, 1); }

  Matrix diagonal() const {
    Matrix view = block(0, 0, std::min(rows, columns), 1);
    view.down += across;
    return view;
  }

  Matrix every_other_row() const {
    Matrix view = top((rows + 1) / 2);
    view.down *= 2;
    return view;
  }

  Matrix transposed() const {
    Matrix view = *this;
    std::swap(view.rows, view.columns);
    std::swap(view.down, view.across);
    return view;
  }

  Matrix adjoint() const {
    Matrix view = transposed();
    view.is_conjugated = !is_conjugated;
    return view;
  }

  Matrix reversed_rows() const {
    Matrix view = block(rows - 1, 0, rows, columns);
    view.down = -down;
    return view;
  }
  Matrix reversed_columns() const { return transposed().reversed_rows().transposed(); }

  Matrix real_parts() const {
    Matrix view = *this;
    view.dtype = real_type(dtype);
    for (std::int64_t* each : {&view.offset, &view.next, &view.down, &view.across})
      *each *= part_count(dtype);
    return view;
  }

  /// Of a complex matrix, as they are stored.
  Matrix imaginary_parts() const {
    Matrix view = real_parts();
    ++view.offset;
    return view;
  }

  std::int64_t size() const { return batch * rows * columns; }

  std::shared_ptr<void> memory;  // A temporary's is used again once no view of it is left.
  DType dtype = float32;
  std::int64_t batch = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  // In elements: where the first is, and the strides of the batch, of a column and of a row.
  std::int64_t offset = 0;
  std::int64_t next = 0;
  std::int64_t down = 0;
  std::int64_t across = 0;
  bool is_conjugated = false;  // Both as it is read and as it is written.
};

}  // namespace plait::gpu::linalg

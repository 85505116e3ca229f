// The first rows of a table, and the pattern that its rows of data share.
#pragma once

#include <string_view>
#include <vector>

#include "io/rows.h"

namespace plait::io {

class TableSample {
 public:
  /// `text` is what follows any `sep=` line. Throws ParseError if it has no numbers.
  TableSample(const TableSource& source, std::string_view text, Dialect dialect);

  const std::vector<Row>& rows() const { return rows_; }
  /// The first row that has values and fits the pattern, or else the last row.
  std::size_t first_data() const { return first_data_; }
  /// How many cells the rows have that hold most of the values, and up to the last that any fills.
  std::size_t width() const { return width_; }
  int filled() const { return filled_; }
  /// For each cell of those rows, whether it is text in most of them.
  const std::vector<bool>& text_columns() const { return text_columns_; }
  bool holds_text(std::size_t column) const { return column < width_ && text_columns_[column]; }

  /// Whether it has text only where most rows do.
  bool fits_pattern(const Row& row) const;
  /// Whether it has a cell for each column.
  bool spans_table(const Row& row) const;
  /// Its cells that are not empty, in the columns that hold numbers.
  std::vector<std::string_view> over_numbers(const Row& row) const;

  [[noreturn]] void refuse_for_want_of_numbers() const;

 private:
  void take_rows(std::string_view text, Dialect dialect);
  void find_pattern();

  const TableSource& source_;
  std::vector<Row> rows_;
  std::vector<int> values_;  // How many cells of each row are numbers, or words for none.
  bool has_comment_ = false;
  std::size_t first_data_ = 0;
  std::size_t width_ = 0;
  int filled_ = 0;
  std::vector<bool> text_columns_;
};

}  // namespace plait::io

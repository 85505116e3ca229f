// Where a table's data lies, and which cells are wanted.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/rows.h"
#include "plait/io.h"

namespace plait::io {

struct TableLayout {
  /// Whether a cell of a row is text in most of the first rows.
  bool holds_text(std::size_t cell) const {
    return cell < text_columns.size() && text_columns[cell];
  }

  Dialect dialect;
  char decimal = '.';
  /// From the first row of data on. Every row of it is loaded, or refused.
  std::string_view body;
  /// How many cells a row must have, and a row that has them. More may follow if they are empty.
  int width = 0;
  std::string_view model;
  /// For each column of the result, its cell in a row, and its name if there is a header.
  std::vector<int> columns;
  std::vector<std::string> names;
  std::string_view header;
  std::vector<bool> text_columns;
};

/// Throws ParseError.
TableLayout find_layout(const TableSource& source);

}  // namespace plait::io

// Telling a table's titles and header from its data, and which cells are wanted.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/rows.h"
#include "plait/io.h"

namespace plait::io {

struct TableLayout {
  char delimiter = ',';
  char decimal = '.';
  /// From the first row of data on. Every row of it is loaded, or refused.
  std::string_view body;
  /// How many cells a row must have, and a row that has them. More may follow if they are empty.
  int width = 0;
  std::string_view model;
  /// For each column of the result, its cell in a row, and its name if there is a header.
  std::vector<int> columns;
  std::vector<std::string> names;
  /// For each cell of a row, whether it is text in most of the first rows.
  std::vector<bool> holds_text;
};

/// Throws ParseError.
TableLayout find_layout(const TableSource& source, const TableOptions& options);

/// Whether a cell says that it has no value.
bool is_missing(std::string_view cell, const TableOptions& options);

}  // namespace plait::io

// Telling a table's delimiter and its decimal mark. Each throws ParseError rather than guess.
#pragma once

#include <span>
#include <string_view>

#include "io/rows.h"
#include "plait/io.h"

namespace plait::io {

/// Whether it is a number with either decimal mark.
bool is_number(std::string_view cell);

/// Whether it is no part of a number, a quotation or a comment.
bool can_delimit(char c);

/// Takes a spreadsheet's `sep=;` line off `text`, if there is one.
char find_delimiter(std::string_view& text, const TableOptions& options);

/// For the rows of `body`, where a comma was found to be the delimiter and no header confirms it.
void check_commas_part_cells(const TableSource& source, std::string_view body,
                             bool follows_single_word, const TableOptions& options);

/// The first cell of `columns` that makes sense with only one mark decides.
char find_decimal(const TableSource& source, std::string_view body, char delimiter,
                  std::span<const int> columns, const TableOptions& options);

}  // namespace plait::io

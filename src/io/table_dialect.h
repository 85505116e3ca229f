// Telling a table's delimiter and its decimal mark. Each throws ParseError rather than guess.
#pragma once

#include <span>
#include <string_view>

#include "io/rows.h"
#include "plait/io.h"

namespace plait::io {

/// Whether it is no part of a number, a quotation or a comment.
bool can_delimit(char c);

/// Takes a spreadsheet's `sep=;` line off `text`, if there is one.
Dialect find_dialect(std::string_view& text, const TableOptions& options);

/// Whether a line has a space after a comma, as a sentence does and `row`, a row of data, does not.
bool has_prose_commas(std::string_view line, std::string_view row);

/// For the rows of `body`, where a comma was found to be the delimiter and no header confirms it.
void check_commas_part_cells(const TableSource& source, std::string_view body, Dialect dialect,
                             bool follows_single_word);

/// The same for a space, which stands between thousands too. `above` is the header, the last
/// title, or null.
void check_spaces_part_cells(const TableSource& source, std::string_view body, Dialect dialect,
                             const Row* above);

/// The first cell of `columns` that makes sense with only one mark decides.
char find_decimal(const TableSource& source, std::string_view body, Dialect dialect,
                  std::span<const int> columns);

}  // namespace plait::io

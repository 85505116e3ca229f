// Telling a comment from a row of data that has a comment's mark, such as "#ff0000,2".
#pragma once

#include <cstdint>
#include <string_view>

#include "io/rows.h"
#include "io/table_layout.h"

namespace plait::io {

/// Above a table that has no header, or after its header or first row.
enum class Place : std::uint8_t { above, within };

/// Throws ParseError if one of `lines` was taken for a comment and could be a row of the table,
/// unless the options say whether there are comments.
void check_comments(const TableSource& source, const TableLayout& layout, std::string_view lines,
                    Place place);

}  // namespace plait::io

#include "io/table_comments.h"

#include <algorithm>

#include "base/fail.h"
#include "io/encoding.h"
#include "io/table_dialect.h"
#include "io/table_words.h"

namespace plait::io {
namespace {

/// A spreadsheet shows a number that is too wide for its column so.
bool is_overflow(std::string_view cell) {
  return cell.size() > 2 && cell.find_first_not_of('#') == std::string_view::npos;
}

/// Whether there are numbers after the first cell, and text only where the table has text.
bool has_values(const Row& row, const TableLayout& layout, const TableOptions& options) {
  bool has_any = false;
  for (std::size_t j = 1; j < row.cells.size(); ++j) {
    const std::string_view cell = row.cells[j];
    if (cell.empty() || layout.holds_text(j)) continue;
    if (is_text(cell, options) && !is_placeholder(cell) && !is_overflow(cell)) return false;
    has_any = true;
  }
  return has_any;
}

/// `row` is a line with a comment's mark, split as if the mark were text.
bool may_be_data(const Row& row, const TableLayout& layout, const TableOptions& options,
                 Place place) {
  const bool is_short =
      std::ssize(row.cells) < (options.ragged ? std::min(layout.width, 2) : layout.width);
  if (is_short || row.filled() > layout.width) return false;

  const std::string_view first = row.cells[0];
  const std::string_view after_mark =
      first.substr(std::min(first.find_first_not_of("#%/"), first.size()));
  const bool is_within = place == Place::within;
  if (layout.width == 1) return (is_within && is_overflow(first)) || is_number(after_mark);

  const bool parts_at_spaces = layout.dialect.delimiter == ' ';
  const bool has_labels = layout.holds_text(0);
  const bool is_spaced = after_mark.starts_with(' ') || (after_mark.empty() && parts_at_spaces);
  const bool is_prose = has_prose_commas(row.source, layout.model);
  if (!has_values(row, layout, options)) {
    return is_within && !parts_at_spaces && !is_prose &&
           (has_labels || (!is_spaced && row.filled() == 1));
  }
  if (has_labels || !is_spaced || is_overflow(first)) return true;
  // Among bare numbers, "# 3,4" is a row that was commented out, and "# rate,50" on top a note.
  return is_within && !parts_at_spaces && !is_prose && !is_number(after_mark.substr(1));
}

}  // namespace

void check_comments(const TableSource& source, const TableLayout& layout, std::string_view lines,
                    Place place) {
  if (source.options().comments) return;
  Row row;
  while (!lines.empty()) {
    const std::string_view line = take_line(lines);
    std::string_view rest = line;
    const std::int64_t cells = take_row(rest, layout.dialect, row) ? std::ssize(row.cells) : 0;
    // A comment at the end of a line hides nothing if the row is whole without it.
    if (cells >= layout.width) continue;
    rest = line;
    if (!take_row(rest, {layout.dialect.delimiter, false}, row) || std::ssize(row.cells) == cells ||
        !may_be_data(row, layout, source.options(), place))
      continue;
    source.refuse(line, text("{} may hold a comment, or be a row of data; say which, with {} or {}",
                             quoted_excerpt(line), source.spell().flag("comments", true),
                             source.spell().flag("comments", false)));
  }
}

}  // namespace plait::io

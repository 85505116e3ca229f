#include "io/table_dialect.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/fail.h"
#include "io/encoding.h"
#include "io/numbers.h"

namespace plait::io {
namespace {

/// Enough of the text to outvote any title, and little enough to cost nothing.
constexpr int kVotingLines = 100;
constexpr std::size_t kVotingBytesPerLine = 1024;

/// A line that is all numbers outweighs titles that have some.
constexpr int kCleanVote = 4;

using Candidates = std::array<char, 6>;

/// An earlier one wins a tie: 1,5;2,5 is two numbers. Commas come last if they are known to be in
/// the numbers.
constexpr Candidates kUsualOrder{'\t', ';', '|', ',', ' ', kNoDelimiter};
constexpr Candidates kCommasLast{'\t', ';', '|', ' ', kNoDelimiter, ','};

bool are_commas_in_numbers(const TableOptions& options) {
  return options.decimal == ',' || options.thousands == ',';
}

/// How many cells of a line are not numbers. Empty if the delimiter explains nothing.
std::optional<int> count_words(std::string_view line, char delimiter, Row& row) {
  if (!take_row(line, delimiter, row)) return std::nullopt;
  if (row.cells.size() == 1 && delimiter != kNoDelimiter) return std::nullopt;
  const auto numbers = std::ranges::count_if(row.cells, is_number);
  if (numbers == 0) return std::nullopt;
  return std::ssize(row.cells) - numbers - std::ranges::count(row.cells, std::string_view());
}

/// Each line votes for the delimiter that leaves it the fewest words.
char elect_delimiter(std::string_view text, const Candidates& candidates) {
  std::array<int, Candidates().size()> votes{};
  bool has_row_of_spaces = false;
  Row row;
  for (int voters = 0; voters < kVotingLines && !text.empty();) {
    const std::string_view line = take_line(text).substr(0, kVotingBytesPerLine);
    std::optional<int> fewest;
    std::size_t choice = 0;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      const std::optional<int> words = count_words(line, candidates[i], row);
      if (!words || (fewest && *words >= *fewest)) continue;
      fewest = words;
      choice = i;
    }
    if (!fewest) continue;
    votes[choice] += *fewest == 0 ? kCleanVote : 1;
    has_row_of_spaces = has_row_of_spaces || (*fewest == 0 && candidates[choice] == ' ');
    ++voters;
  }
  const auto* most = std::ranges::max_element(votes);
  const char winner = *most == 0 ? ',' : candidates[most - votes.begin()];
  // Where some rows have tabs and others spaces, both only line the columns up.
  return winner == '\t' && has_row_of_spaces ? ' ' : winner;
}

bool is_digits(std::string_view cell) {
  return !cell.empty() && cell.find_first_not_of("0123456789") == std::string_view::npos;
}

bool has_leading_zero(std::string_view cell) {
  return cell.size() > 1 && cell[0] == '0' && cell[1] != '.';
}

/// Whether a row that is split at commas might be a single number, as 1,234 might.
bool has_thousands_form(const Row& row) {
  // No spreadsheet writes thousands so in a file of commas, and 100,200,300 is an everyday row.
  return row.cells.size() > 1 && parse_number(row.source, '.') &&
         (row.cells.size() == 2 || std::ranges::any_of(row.cells, has_leading_zero));
}

/// Whether the row has two cells, and is also a number with a decimal comma.
bool has_fraction_form(const Row& row) {
  return row.cells.size() == 2 && is_digits(row.cells[1]) && parse_number(row.source, ',');
}

}  // namespace

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

char find_delimiter(std::string_view& text, const TableOptions& options) {
  std::string_view rest = text;
  std::string_view first = take_line(rest);
  if (first.size() > 2 && first.starts_with('"') && first.ends_with('"'))
    first = first.substr(1, first.size() - 2);
  if (first.size() == 5 && equal_in_any_case(first.substr(0, 4), "sep=") && can_delimit(first[4])) {
    text = rest;
    return options.delimiter.value_or(first[4]);
  }
  if (options.delimiter) return *options.delimiter;
  if (are_commas_in_numbers(options)) return elect_delimiter(text, kCommasLast);
  // Among single numbers, 3,4 is a ragged row until the options say otherwise.
  const char elected = elect_delimiter(text, kUsualOrder);
  return elected == kNoDelimiter ? ',' : elected;
}

bool can_delimit(char c) {
  return std::string_view(" \t,;|:/\\!$&*=?@^_~").find(c) != std::string_view::npos;
}

void check_commas_part_cells(const TableSource& source, std::string_view body,
                             bool follows_single_word, const TableOptions& options) {
  bool may_be_thousands = options.thousands != '.' && options.decimal != ',';
  bool may_be_fractions = options.thousands != ',' && options.decimal != '.';
  std::string_view first;
  std::string_view telltale;  // A row that is odd as two numbers, such as 1,05 or -0,5.
  for (Row row; take_row(body, ',', row);) {
    may_be_thousands = may_be_thousands && has_thousands_form(row);
    may_be_fractions = may_be_fractions && has_fraction_form(row);
    if (!may_be_thousands && !may_be_fractions) return;
    if (first.empty()) first = row.source;
    if (telltale.empty() && (has_leading_zero(row.cells[1]) || row.cells[0] == "-0"))
      telltale = row.source;
  }
  if (first.empty() || (!may_be_thousands && !follows_single_word && telltale.empty())) return;
  const std::string_view example = telltale.empty() ? first : telltale;
  source.refuse(example,
                text("{} may be one number; say delimiter=',' if commas part the columns{}{}",
                     quoted_excerpt(example),
                     may_be_fractions ? ", or decimal=',' if they mark fractions" : "",
                     may_be_thousands ? ", or thousands=',' if they mark thousands" : ""));
}

char find_decimal(const TableSource& source, std::string_view body, char delimiter,
                  std::span<const int> columns, const TableOptions& options) {
  if (options.decimal) return *options.decimal;
  if (options.thousands) return *options.thousands == ',' ? '.' : ',';
  // Semicolons come from the languages in which 1.500 is a whole number. Elsewhere only a comma is
  // in doubt, and between commas only a quoted cell can hold one.
  const std::string_view doubtful = delimiter == ';' ? ".," : ",";
  const auto is_absent = [&](char mark) { return body.find(mark) == std::string_view::npos; };
  if (delimiter == ',' ? is_absent('"') : std::ranges::all_of(doubtful, is_absent)) return '.';

  std::string_view ambiguous;
  for (Row row; take_row(body, delimiter, row);) {
    for (const int column : columns) {
      if (column >= std::ssize(row.cells)) continue;
      const std::string_view cell = row.cells[column];
      if (cell.find_first_of(".,") == std::string_view::npos) continue;
      const bool with_point = parse_number(cell, '.').has_value();
      const bool with_comma = parse_number(cell, ',').has_value();
      if (with_point != with_comma) return with_point ? '.' : ',';
      if (with_comma && ambiguous.empty() && cell.find_first_of(doubtful) != std::string_view::npos)
        ambiguous = cell;
    }
  }
  if (ambiguous.empty()) return '.';
  const char mark = ambiguous[ambiguous.find_first_of(doubtful)];
  source.refuse(ambiguous,
                text("the '{0}' in {1} may mark a fraction or thousands; say which, with "
                     "decimal='{0}' or thousands='{0}'",
                     mark, quoted_excerpt(ambiguous)));
}

}  // namespace plait::io

#include "io/table_dialect.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/ascii.h"
#include "base/fail.h"
#include "io/encoding.h"
#include "io/numbers.h"
#include "io/table_words.h"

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
std::optional<int> count_words(std::string_view line, Dialect dialect, Row& row) {
  if (!take_row(line, dialect, row)) return std::nullopt;
  if (row.cells.size() == 1 && dialect.delimiter != kNoDelimiter) return std::nullopt;
  const auto numbers = std::ranges::count_if(row.cells, is_number);
  if (numbers == 0) return std::nullopt;
  return std::ssize(row.cells) - numbers - std::ranges::count(row.cells, std::string_view());
}

/// Each line votes for the delimiter that leaves it the fewest words.
char elect_delimiter(std::string_view text, const TableOptions& options) {
  const Candidates& candidates = are_commas_in_numbers(options) ? kCommasLast : kUsualOrder;
  std::array<int, Candidates().size()> votes{};
  bool has_row_of_spaces = false;
  Row row;
  for (int voters = 0; voters < kVotingLines && !text.empty();) {
    const std::string_view line = take_line(text).substr(0, kVotingBytesPerLine);
    std::optional<int> fewest;
    std::size_t choice = 0;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      if (candidates[i] == ' ' && options.thousands == ' ') continue;
      const std::optional<int> words =
          count_words(line, {candidates[i], options.comments != false}, row);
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

std::string_view without_sign(std::string_view cell) {
  return cell.substr(std::min(cell.find_first_of("0123456789"), cell.size()));
}

/// Whether a row is odd as two numbers, as 1,05 and -0,5 and 1 234,5 are.
bool is_odd_as_pair(const Row& row) {
  return has_leading_zero(row.cells[1]) || row.cells[0] == "-0" ||
         without_sign(row.cells[0]).find_first_not_of(".0123456789") != std::string_view::npos;
}

/// How a row that is split at spaces would read if single spaces stood between thousands.
struct Grouping {
  explicit Grouping(const Row& row) : cells(row.cells.size()) {
    for (std::size_t j = 1; j < row.cells.size(); ++j) {
      const std::string_view left = row.cells[j - 1];
      const std::string_view right = row.cells[j];
      const std::string_view leading = without_sign(left);
      const std::string_view group = right.substr(0, right.find_first_of(".,"));
      if (right.begin() - left.end() != 1 || *left.end() != ' ' || !is_number(left) ||
          !is_digits(leading) || leading.size() > 3 || leading == "0" || !is_digits(group) ||
          group.size() != 3)
        continue;
      --cells;
      has_zero_group = has_zero_group || group[0] == '0';
    }
  }

  std::size_t cells;
  bool has_zero_group = false;  // As in 2 000, which is odd as two numbers.
};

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
  // Among single numbers, 3,4 is a ragged row until the options say otherwise.
  const char elected = elect_delimiter(text, options);
  return elected == kNoDelimiter && !are_commas_in_numbers(options) ? ',' : elected;
}

}  // namespace

Dialect find_dialect(std::string_view& text, const TableOptions& options) {
  return {find_delimiter(text, options), options.comments != false};
}

bool has_prose_commas(std::string_view line, std::string_view row) {
  return line.find(", ") != std::string_view::npos && row.find(", ") == std::string_view::npos;
}

bool can_delimit(char c) {
  return std::string_view(" \t,;|:/\\!$&*=?@^_~").find(c) != std::string_view::npos;
}

void check_commas_part_cells(const TableSource& source, std::string_view body, Dialect dialect,
                             bool follows_single_word) {
  const TableOptions& options = source.options();
  bool may_be_thousands = options.thousands.value_or(',') == ',' && options.decimal != ',';
  bool may_be_fractions = options.thousands != ',' && options.decimal != '.';
  std::string_view first;
  std::string_view telltale;
  for (Row row; take_row(body, dialect, row);) {
    may_be_thousands = may_be_thousands && has_thousands_form(row);
    may_be_fractions = may_be_fractions && has_fraction_form(row);
    if (!may_be_thousands && !may_be_fractions) return;
    if (first.empty()) first = row.source;
    if (telltale.empty() && is_odd_as_pair(row)) telltale = row.source;
  }
  if (first.empty() || (!may_be_thousands && !follows_single_word && telltale.empty())) return;
  const std::string_view example = telltale.empty() ? first : telltale;
  const auto or_mark = [&](bool is_possible, std::string_view option, std::string_view part) {
    return is_possible
               ? text(", or {} if they mark {}", source.spell().character(option, ','), part)
               : "";
  };
  source.refuse(example, text("{} may be one number; say {} if commas part the columns{}{}",
                              quoted_excerpt(example), source.spell().character("delimiter", ','),
                              or_mark(may_be_fractions, "decimal", "fractions"),
                              or_mark(may_be_thousands, "thousands", "thousands")));
}

void check_spaces_part_cells(const TableSource& source, std::string_view body, Dialect dialect,
                             const Row* above) {
  const std::size_t names = above != nullptr ? above->cells.size() : 0;
  // "Net sales" and "Sales (EUR)" are rather one name than two.
  const bool is_one_name =
      names > 1 && (is_sentence(above->source) ||
                    above->cells.back().ends_with(')') != above->cells[0].ends_with(')'));
  bool are_single = true;        // With the groups joined, each row is one number,
  bool match_names = names > 0;  // or has a cell for each name.
  bool is_doubtful = false;
  std::string_view example;
  Row row;
  for (int count = 0; take_row(body, dialect, row); ++count) {
    const Grouping grouping(row);
    are_single = are_single && grouping.cells == 1;
    match_names = match_names && grouping.cells == names;
    if ((!are_single && !match_names) || (count == kVotingLines && !is_doubtful)) return;
    if (example.empty() && grouping.cells < row.cells.size()) example = row.source;
    // 100 200 is an everyday row, and so is 1 234 under two names.
    const bool is_confirmed = row.cells.size() == names
                                  ? !is_one_name
                                  : row.cells.size() > 1 && without_sign(row.cells[0]).size() == 3;
    const bool is_joined = grouping.cells < row.cells.size();
    is_doubtful = is_doubtful || grouping.has_zero_group || (is_joined && match_names) ||
                  (are_single && !is_confirmed);
  }
  if (!is_doubtful || example.empty()) return;
  source.refuse(
      example,
      text("the spaces in {} may mark thousands; {} if they do, or say {} if they part the columns",
           quoted_excerpt(example),
           are_single ? "say " + source.spell().character("thousands", ' ')
                      : "save it with tabs or semicolons",
           source.spell().character("delimiter", ' ')));
}

char find_decimal(const TableSource& source, std::string_view body, Dialect dialect,
                  std::span<const int> columns) {
  const TableOptions& options = source.options();
  const char delimiter = dialect.delimiter;
  if (options.decimal) return *options.decimal;
  if (options.thousands == ',') return '.';
  if (options.thousands == '.') return ',';
  // Semicolons come from the languages in which 1.500 is a whole number. Elsewhere only a comma is
  // in doubt, and between commas only a quoted cell can hold one.
  const std::string_view doubtful = delimiter == ';' ? ".," : ",";
  const auto is_absent = [&](char mark) { return body.find(mark) == std::string_view::npos; };
  if (delimiter == ',' ? is_absent('"') && is_absent('\'')
                       : std::ranges::all_of(doubtful, is_absent))
    return '.';

  std::string_view ambiguous;
  for (Row row; take_row(body, dialect, row);) {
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
  source.refuse(
      ambiguous,
      text("the '{0}' in {1} may mark a fraction or thousands; say which, with {2} or {3}", mark,
           quoted_excerpt(ambiguous), source.spell().character("decimal", mark),
           source.spell().character("thousands", mark)));
}

}  // namespace plait::io

#include "io/rows.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "io/encoding.h"

namespace plait::io {
namespace {

/// A spreadsheet's errors are cells, though they begin as comments do.
bool is_spreadsheet_error(std::string_view rest) {
  constexpr auto kErrors = std::to_array<std::string_view>(
      {"#N/A", "#NA", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!",
       "#CALC!", "#ERROR!", "#WERT!", "#VALEUR!"});
  return std::ranges::any_of(kErrors, [&](std::string_view error) {
    return rest.starts_with(error) &&
           rest.substr(error.size(), 1).find_first_not_of(",;| \t\r\n") != 0;
  });
}

bool is_quote(char c) { return c == '"' || c == '\''; }

class RowSplitter {
 public:
  RowSplitter(std::string_view text, Dialect dialect)
      : at_(text.begin()),
        end_(text.end()),
        delimiter_(dialect.delimiter),
        has_comments_(dialect.has_comments) {}

  /// Returns where the row ends.
  const char* split(std::vector<std::string_view>& cells) && {
    cells.clear();
    while (true) {
      skip_blanks();
      if (delimiter_ == ' ' && is_at_row_end()) break;
      cells.push_back(at_ != end_ && is_quote(*at_) ? quoted_cell() : bare_cell());
      if (is_at_row_end()) break;
      ++at_;
    }
    return std::find_if(at_, end_, is_line_end);
  }

 private:
  bool is_blank(char c) const { return c == ' ' || (c == '\t' && delimiter_ != '\t'); }
  bool is_at_delimiter() const { return delimiter_ == ' ' ? is_blank(*at_) : *at_ == delimiter_; }

  /// A comment may follow a blank. "#3" is rather a part of a label.
  bool is_at_row_end() const {
    if (at_ == end_ || is_line_end(*at_)) return true;
    return *at_ == '#' && has_comments_ && at_ != start_ && (at_[-1] == ' ' || at_[-1] == '\t') &&
           (at_ + 1 == end_ || at_[1] < '0' || at_[1] > '9') && !is_spreadsheet_error({at_, end_});
  }

  void skip_blanks() {
    while (at_ != end_ && is_blank(*at_)) ++at_;
  }

  std::string_view trimmed(const char* first, const char* last) const {
    while (first != last && is_blank(*first)) ++first;
    while (first != last && is_blank(last[-1])) --last;
    return {first, last};
  }

  std::string_view bare_cell() {
    const char* first = at_;
    while (!is_at_row_end() && !is_at_delimiter()) ++at_;
    return trimmed(first, at_);
  }

  /// A quote that does not enclose the whole cell is a character like any other.
  std::string_view quoted_cell() {
    const char* open = at_;
    const char quote = *open;
    // An apostrophe may begin a word, so it quotes no further than its line.
    const auto stops = [&](char c) { return c == quote || (quote == '\'' && is_line_end(c)); };
    const char* close = std::find_if(open + 1, end_, stops);
    while (end_ - close > 1 && close[0] == quote && close[1] == quote)
      close = std::find_if(close + 2, end_, stops);
    if (close != end_ && *close == quote) {
      at_ = close + 1;
      if (delimiter_ != ' ') skip_blanks();
      if (is_at_row_end() || is_at_delimiter()) return trimmed(open + 1, close);
    }
    at_ = open;
    return bare_cell();
  }

  const char* at_;
  const char* start_ = at_;
  const char* end_;
  char delimiter_;
  bool has_comments_;
};

void drop_line_end(std::string_view& rest) {
  rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
}

}  // namespace

int Row::filled() const {
  auto count = static_cast<int>(cells.size());
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

char Row::quote_of(std::size_t cell) const {
  const std::string_view before(source.begin(), cells[cell].begin());
  const std::size_t last = before.find_last_not_of(' ');
  const bool is_closed =
      last != std::string_view::npos && is_quote(before[last]) &&
      source.substr(before.size() + cells[cell].size()).starts_with(before[last]);
  return is_closed ? before[last] : '\0';
}

std::string Row::name_in(std::size_t cell) const {
  const std::string doubled(2, quote_of(cell) == '\'' ? '\'' : '"');
  const std::string_view whole = cells[cell];
  std::string name;
  for (std::size_t i = 0; i < whole.size(); i += whole.substr(i, 2) == doubled ? 2 : 1)
    name += whole[i];
  return name;
}

bool take_row(std::string_view& rest, Dialect dialect, Row& row) {
  const char* const start = rest.begin();
  while (!rest.empty()) {
    if (dialect.has_comments && comment_in(rest).data() != nullptr) {
      take_line(rest);
      continue;
    }
    row.source = {rest.begin(), RowSplitter(rest, dialect).split(row.cells)};
    row.skipped = {start, rest.begin()};
    rest.remove_prefix(row.source.size());
    drop_line_end(rest);
    // The quotes are how a table of one column tells an empty cell from a blank row.
    if (row.filled() > 0 || row.source == R"("")") return true;
  }
  row.skipped = {start, rest.begin()};
  return false;
}

std::string_view take_line(std::string_view& rest) {
  const std::string_view line(rest.begin(), std::ranges::find_if(rest, is_line_end));
  rest.remove_prefix(line.size());
  drop_line_end(rest);
  return line;
}

std::string_view comment_in(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  if (line.starts_with("//")) return line.substr(2);
  const bool is_comment =
      line.starts_with('%') || (line.starts_with('#') && !is_spreadsheet_error(line));
  return is_comment ? line.substr(1) : std::string_view();
}

std::int64_t count_line_ends(std::string_view text) {
  if (text.empty()) return 0;
  std::int64_t count = is_line_end(text.back()) ? 1 : 0;
  // Counts of one byte, and no branches, let the loop take a whole vector at a time.
  constexpr std::size_t kBlock = 224;
  const auto is_at = [&](std::size_t i, char c) { return static_cast<std::uint8_t>(text[i] == c); };
  for (std::size_t first = 0; first + 1 < text.size(); first += kBlock) {
    const std::size_t last = std::min(first + kBlock, text.size() - 1);
    std::uint8_t in_block = 0;
    for (std::size_t i = first; i < last; ++i)
      in_block += is_at(i, '\n') | (is_at(i, '\r') & ~is_at(i + 1, '\n'));
    count += in_block;
  }
  return count;
}

std::int64_t TableSource::line_of(std::string_view place) const {
  return 1 + count_line_ends({text_.begin(), place.begin()});
}

void TableSource::refuse(std::string_view place, std::string_view fault) const {
  fail<ParseError>("load: {}, line {}: {}{}", path_, line_of(place), fault,
                   is_utf8(place) ? "" : "; this is not UTF-8, so " + spell().encoding_advice());
}

}  // namespace plait::io

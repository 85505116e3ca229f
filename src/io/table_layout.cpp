#include "io/table_layout.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "io/encoding.h"
#include "io/table_dialect.h"

namespace plait::io {
namespace {

/// The sample is this many rows with values or, of very long ones, as few as show a pattern.
constexpr int kSampleRows = 100;
constexpr int kLeastSampleRows = 3;
constexpr std::int64_t kSampleBytes = 64 * kKiB;

/// The most rows of words that may come before a number.
constexpr int kMaxCaptions = 1000;

bool has_letter(std::string_view text) {
  return std::ranges::any_of(
      text, [](char c) { return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c & 0x80) != 0; });
}

/// What begins as a number does, such as 1O or 5kg, is rather a mistake in the data. So are a
/// spreadsheet's errors, and full-width digits.
bool is_word(std::string_view cell) {
  const std::size_t start = std::min(cell.find_first_not_of("+-."), cell.size());
  const std::string_view first = cell.substr(start, 3);
  const bool begins_as_number =
      first.find_first_of("0123456789") == 0 || (first >= "\uff10" && first <= "\uff19");
  return has_letter(cell) && !begins_as_number && !cell.starts_with('#') && !is_number(cell);
}

bool holds_units(const Row& row) {
  return std::ranges::all_of(row.cells, [](std::string_view cell) {
    return cell.empty() || cell.starts_with('(') || cell.starts_with('[');
  });
}

/// Of two rows of words that both span the table, whether the first is a title and the second the
/// header. If not, the second is a row of data that has gone wrong.
bool is_title_over(const Row& title, const Row& header) {
  const bool are_apart = count_line_ends({title.source.end(), header.source.begin()}) > 1;
  const bool is_prose = title.source.find(' ') != std::string_view::npos;
  const bool ends_in_number = is_number(header.source.substr(header.source.rfind(' ') + 1));
  return are_apart || (is_prose && !ends_in_number);
}

std::string name_in(std::string_view cell) {
  std::string name;
  for (std::size_t i = 0; i < cell.size(); i += cell.substr(i, 2) == R"("")" ? 2 : 1)
    name += cell[i];
  return name;
}

class LayoutFinder {
 public:
  LayoutFinder(const TableSource& source, const TableOptions& options)
      : source_(source), options_(options) {}

  TableLayout find() && {
    std::string_view text = source_.text();
    layout_.delimiter = find_delimiter(text, options_);
    const bool is_delimiter_known = options_.delimiter || text.size() < source_.text().size();
    take_sample(text);
    find_pattern();

    const std::size_t first = count_captions();
    if (first == rows_.size()) refuse_for_want_of_numbers();
    layout_.body = {rows_[first].source.begin(), text.end()};
    if (!header_ && !options_.header) check_not_numbered_header(std::span(rows_).subspan(first));
    if (!header_ && options_.header != false)
      find_header_in_comment({text.begin(), layout_.body.begin()});
    if (layout_.delimiter == ',' && !is_delimiter_known && !header_) {
      check_commas_part_cells(source_, layout_.body,
                              first > 0 && rows_[first - 1].cells.size() == 1, options_);
    }

    choose_columns(find_margin(first));
    layout_.decimal =
        find_decimal(source_, layout_.body, layout_.delimiter, layout_.columns, options_);
    return std::move(layout_);
  }

 private:
  int count_values(const Row& row) const {
    return static_cast<int>(std::ranges::count_if(row.cells, [&](std::string_view cell) {
      return !cell.empty() && (is_number(cell) || is_missing(cell, options_));
    }));
  }

  bool is_text(std::string_view cell) const {
    return !is_number(cell) && !is_missing(cell, options_);
  }

  [[noreturn]] void refuse_for_want_of_numbers() const {
    if (rows_.empty()) fail<ParseError>("load: {} holds no numbers", source_.path());
    const Row& row = rows_[std::min<std::size_t>(1, rows_.size() - 1)];
    fail<ParseError>(
        "load: {} holds no numbers{}: line {} is {}; if it has some, name the delimiter",
        source_.path(), rows_.size() < kMaxCaptions ? "" : " near its start",
        source_.line_of(row.source), quoted_excerpt(row.source));
  }

  void take_sample(std::string_view text) {
    int with_values = 0;
    std::int64_t bytes = 0;
    for (Row row; take_row(text, layout_.delimiter, row);) {
      const int values = count_values(row);
      with_values += values > 0 ? 1 : 0;
      bytes += values > 0 ? std::ssize(row.source) : 0;
      values_.push_back(values);
      rows_.push_back(std::move(row));
      if (with_values == kSampleRows || std::ssize(rows_) - with_values == kMaxCaptions) break;
      if (with_values >= kLeastSampleRows && bytes > kSampleBytes) break;
    }
    if (with_values == 0) refuse_for_want_of_numbers();
  }

  /// Finds the width of the rows that hold most of the values, and their columns of text.
  void find_pattern() {
    std::map<std::size_t, std::int64_t> values_by_width;
    for (std::size_t i = 0; i < rows_.size(); ++i)
      values_by_width[rows_[i].cells.size()] += values_[i];
    width_ = std::ranges::max_element(values_by_width, {}, [](auto x) { return x.second; })->first;

    std::vector<int> margins(width_);  // Of text over all else.
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (values_[i] == 0 || rows_[i].cells.size() != width_) continue;
      filled_ = std::max(filled_, rows_[i].filled());
      for (std::size_t j = 0; j < width_; ++j) margins[j] += is_text(rows_[i].cells[j]) ? 1 : -1;
    }
    for (const int margin : margins) layout_.holds_text.push_back(margin > 0);
  }

  bool fits_pattern(const Row& row) const {
    for (std::size_t j = 0; j < row.cells.size(); ++j) {
      const bool may_be_text = row.cells.size() == width_ && layout_.holds_text[j];
      if (!may_be_text && is_text(row.cells[j])) return false;
    }
    return true;
  }

  /// Whether it has a cell for each column.
  bool spans_table(const Row& row) const {
    return row.filled() >= filled_ &&
           (options_.ragged || std::cmp_less_equal(row.filled(), width_));
  }

  bool has_wanted_names(const Row& row) const {
    bool has_any = false;
    for (const Column& column : options_.columns) {
      const auto* name = std::get_if<std::string>(&column);
      if (name != nullptr && std::ranges::count(row.cells, *name, name_in) == 0) return false;
      has_any = has_any || name != nullptr;
    }
    return has_any;
  }

  bool is_plain_header(const Row& row) const {
    return spans_table(row) && !fits_pattern(row) && std::ranges::any_of(row.cells, is_word) &&
           std::ranges::none_of(row.cells, is_number);
  }

  /// With no header after it, a title must be unlike the data in both width and kind.
  bool is_title(const Row& row, bool precedes_header) const {
    if (row.filled() == 0) return precedes_header || width_ > 1;
    if (!has_letter(row.source)) return false;
    const auto numbers = std::ranges::count_if(row.cells, is_number);
    if (numbers == row.filled()) return false;
    const auto first = std::ranges::find_if_not(row.cells, &std::string_view::empty);
    if (precedes_header) return !spans_table(row) || is_word(*first);
    // With no space in it, it is rather a header that has too many names, or too few.
    const bool is_list = row.filled() > 1 && row.source.find(' ') == std::string_view::npos;
    if (is_list && numbers == 0 && row.cells.size() != width_) return false;
    return !spans_table(row) && (numbers == 0 || (is_word(*first) && 2 * numbers <= row.filled()));
  }

  /// The header that the options speak of, if they do and there is one.
  std::optional<std::size_t> declared_header(std::size_t first_data) const {
    if (options_.header == false) return std::nullopt;
    const bool has_plain = std::ranges::any_of(
        std::span(rows_).first(first_data), [&](const Row& row) { return is_plain_header(row); });
    for (std::size_t i = 0; i <= first_data; ++i) {
      const bool is_declared = has_wanted_names(rows_[i]) || (options_.header && !has_plain);
      if (is_declared && spans_table(rows_[i])) return i;
    }
    return std::nullopt;
  }

  /// How many rows at the top are titles and headers. One that is in doubt is left with the data,
  /// where it will be refused.
  std::size_t count_captions() {
    std::size_t first_data = 0;
    while (first_data + 1 < rows_.size() &&
           (values_[first_data] == 0 || !fits_pattern(rows_[first_data])))
      ++first_data;
    const std::optional<std::size_t> declared = declared_header(first_data);
    const auto is_header = [&](std::size_t i) {
      if (i == declared) return true;
      return options_.header != false && i < first_data && is_plain_header(rows_[i]);
    };
    std::size_t past_headers = first_data + 1;
    while (past_headers > 0 && !is_header(past_headers - 1)) --past_headers;

    std::size_t count = 0;
    for (; count < std::max(first_data, past_headers); ++count) {
      const Row& row = rows_[count];
      if (!is_header(count)) {
        const bool precedes_header = count < past_headers;
        if (!is_title(row, precedes_header) || (!precedes_header && past_headers > 0)) break;
      } else if (!header_ || count == declared ||
                 (!holds_units(row) && is_title_over(*header_, row))) {
        header_ = row;
      } else if (!holds_units(row)) {
        break;
      }
    }
    return count;
  }

  /// pandas names the columns 0, 1, 2 if they have no names, and may leave a cell for its index.
  void check_not_numbered_header(std::span<const Row> data) const {
    const std::span<const std::string_view> cells = data[0].cells;
    const bool has_index = cells[0].empty();
    if (data.size() < 2 || cells.size() < 3) return;
    for (int position = 0; const std::string_view cell : cells.subspan(has_index ? 1 : 0)) {
      if (cell != std::to_string(position++)) return;
    }
    const auto is_decimal = [](std::string_view cell) {
      return cell.find_first_of(".,") != std::string_view::npos;
    };
    const auto is_unlike_first = [&](const Row& row) {
      return has_index ? !row.cells[0].empty() : std::ranges::all_of(row.cells, is_decimal);
    };
    if (!std::ranges::all_of(data.subspan(1), is_unlike_first)) return;
    source_.refuse(data[0].source, text("{} may number the columns, or be data; say which, with "
                                        "header=true or header=false",
                                        quoted_excerpt(data[0].source)));
  }

  /// NumPy writes the header as a comment.
  void find_header_in_comment(std::string_view above) {
    std::string_view comment;
    while (!above.empty()) {
      if (const std::string_view line = take_line(above); !line.empty()) comment = comment_in(line);
    }
    Row row;
    if (take_row(comment, layout_.delimiter, row) &&
        (is_plain_header(row) || (spans_table(row) && has_wanted_names(row)))) {
      header_ = std::move(row);
    }
  }

  /// Columns at either edge that have no name and no value are no part of the table. Sets its
  /// width, and returns how many are on its left.
  int find_margin(std::size_t first_data) {
    auto margin = static_cast<int>(width_);
    const auto include = [&](const Row& row) {
      const auto first = std::ranges::find_if_not(row.cells, &std::string_view::empty);
      margin = std::min(margin, static_cast<int>(first - row.cells.begin()));
      if (options_.ragged || std::cmp_less_equal(row.filled(), width_))
        layout_.width = std::max(layout_.width, row.filled());
    };
    if (header_) include(*header_);
    std::string_view rest = layout_.body;
    for (Row row; take_row(rest, layout_.delimiter, row);) {
      include(row);
      if (!options_.ragged && margin == 0 && std::cmp_equal(layout_.width, width_)) break;
    }
    const std::span data = std::span(rows_).subspan(first_data);
    const auto model =
        std::ranges::find(data, width_, [](const Row& row) { return row.cells.size(); });
    layout_.model = (model != data.end() ? *model : header_.value_or(data[0])).source;
    if (layout_.width <= margin) layout_.width = static_cast<int>(width_);
    return layout_.width > margin ? margin : 0;
  }

  int position_of(const std::string& name) const {
    if (!header_) {
      fail<ParseError>("load: {} has no header that names a column {}", source_.path(),
                       quoted_excerpt(name));
    }
    std::vector<std::string> names;
    for (const std::string_view cell : std::span(header_->cells).first(header_->filled()))
      names.push_back(name_in(cell));
    const auto count = std::ranges::count(names, name);
    if (count == 1) return static_cast<int>(std::ranges::find(names, name) - names.begin());
    source_.refuse(
        header_->source,
        count == 0
            ? text("no column is named {}; there are {}", quoted_excerpt(name), listed(names))
            : text("several columns are named {}; choose by number", quoted_excerpt(name)));
  }

  void choose_columns(int margin) {
    const int count = layout_.width - margin;
    for (const Column& column : options_.columns) {
      if (const auto* name = std::get_if<std::string>(&column)) {
        layout_.columns.push_back(position_of(*name));
        continue;
      }
      const std::int64_t position = std::get<std::int64_t>(column);
      if (position < -count || position >= count) {
        fail<IndexError>("load: {} has {} columns, counted from 0, and so no column {}",
                         source_.path(), count, position);
      }
      layout_.columns.push_back(static_cast<int>(position) +
                                (position < 0 ? layout_.width : margin));
    }
    if (options_.columns.empty()) {
      layout_.columns.resize(count);
      std::iota(layout_.columns.begin(), layout_.columns.end(), margin);
    }
    if (!header_) return;
    const std::vector<std::string_view>& cells = header_->cells;
    for (const int column : layout_.columns)
      layout_.names.push_back(column < std::ssize(cells) ? name_in(cells[column]) : "");
  }

  const TableSource& source_;
  const TableOptions& options_;
  TableLayout layout_;

  std::vector<Row> rows_;    // A sample, from the top.
  std::vector<int> values_;  // How many cells of each are numbers, or words for none.
  std::optional<Row> header_;

  // The pattern of the rows of data.
  std::size_t width_ = 0;
  int filled_ = 0;
};

}  // namespace

TableLayout find_layout(const TableSource& source, const TableOptions& options) {
  return LayoutFinder(source, options).find();
}

bool is_missing(std::string_view cell, const TableOptions& options) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"", "na", "n/a", "#n/a", "#na", "#nv", "<na>", "null", "none", "\\n"});
  return std::ranges::any_of(kWords, [&](auto word) { return equal_in_any_case(cell, word); }) ||
         std::ranges::count(options.missing, cell) > 0;
}

}  // namespace plait::io

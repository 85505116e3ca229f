#include "io/table_header.h"

#include <algorithm>
#include <span>
#include <string>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "io/encoding.h"
#include "io/table_dialect.h"
#include "io/table_numeric_header.h"
#include "io/table_words.h"

namespace plait::io {
namespace {

class CaptionFinder {
 public:
  CaptionFinder(const TableSource& source, const TableSample& sample, Dialect dialect)
      : source_(source),
        options_(source.options()),
        sample_(sample),
        rows_(sample.rows()),
        first_data_(sample.first_data()),
        dialect_(dialect) {}

  Captions find() const {
    Captions captions;
    std::optional<std::size_t> header = find_header();
    if (!header && options_.header != false) {
      header = find_short_header();
      captions.has_row_labels = header.has_value();
    }
    if (!header) header = first_row_if_declared();

    std::size_t& count = captions.count;
    while (count < header.value_or(first_data_) && is_title(rows_[count], header.has_value()))
      ++count;
    if (count == header) {
      captions.header = rows_[count++];
      while (count < rows_.size() && holds_units(rows_[count])) ++count;
    }
    if (count == rows_.size()) sample_.refuse_for_want_of_numbers();

    if (!captions.header) {
      check_is_data(rows_[count]);
      return {count, header_in_comment(rows_[count].skipped)};
    }
    std::vector<std::string_view>& names = captions.header->cells;
    if (captions.has_row_labels) names.insert(names.begin(), captions.header->source.substr(0, 0));
    return captions;
  }

 private:
  /// A header with a cell for each column, that its words or the options show to be one.
  std::optional<std::size_t> find_header() const {
    if (options_.header == false) return std::nullopt;
    for (std::size_t i = 0; i <= first_data_; ++i) {
      if (sample_.spans_table(rows_[i]) && has_wanted_names(rows_[i])) return i;
    }
    std::optional<std::size_t> header;
    for (std::size_t i = 0; i < first_data_; ++i) {
      if (is_plain_header(rows_[i]) && (!header || is_title_over(*header, i))) header = i;
    }
    if (header && !names_groups(rows_[*header]) && !follows_blank(*header + 1)) return header;

    // No words stand right over the numbers, so the first of those may be the names.
    const std::string_view role = numeric_header_role(sample_);
    if (role.empty() || find_short_header()) return header;
    if (!options_.header) refuse_as_doubtful(rows_[first_data_], role);
    return first_data_;
  }

  /// R's write.table gives the column of row labels no name.
  std::optional<std::size_t> find_short_header() const {
    const auto is_full = [&](const Row& row) { return row.cells.size() == sample_.width(); };
    const std::span data(std::ranges::find_if(rows_, is_full), rows_.end());
    if (data.size() == rows_.size()) return std::nullopt;
    const std::size_t index = rows_.size() - data.size() - 1;
    const Row& row = rows_[index];
    const bool is_quoted = row.quote_of(0) != '\0';
    const bool is_declared = options_.header || has_wanted_names(row);
    if (index > first_data_ || row.filled() == 0 || row.filled() + 1 != sample_.filled() ||
        row.cells.size() + 1 != sample_.width() || !begin_with_labels(data) ||
        (!is_quoted && !is_declared && std::ranges::any_of(row.cells, is_number)))
      return std::nullopt;
    if (is_declared || (is_quoted && row.cells.size() > 1) || data[0].quote_of(0) != '\0')
      return index;

    // What is left may be a title, over a table whose first column is wanted.
    if (follows_blank(index + 1)) return std::nullopt;
    const bool is_list = dialect_.delimiter != ' ' && row.cells.size() > 1 &&
                         !has_prose_commas(row.source, data[0].source);
    const bool has_small_names =
        row.cells.size() > 1 && row.source[0] >= 'a' && row.source[0] <= 'z';
    const bool is_likely = options_.columns.empty() && (sample_.holds_text(0) || has_small_names);
    return is_list || is_likely ? std::optional(index) : std::nullopt;
  }

  /// Whether the first cells are text, are quoted, or count the rows from 1.
  bool begin_with_labels(std::span<const Row> data) const {
    if (sample_.holds_text(0)) return true;
    if (data[0].quote_of(0) != '\0' && data[0].cells.size() > 1) return true;
    for (int number = 1; const Row& row : data) {
      if (row.cells[0] != std::to_string(number++)) return false;
    }
    return data.size() > 1;
  }

  std::optional<std::size_t> first_row_if_declared() const {
    if (options_.header != true) return std::nullopt;
    for (std::size_t i = 0; i <= first_data_; ++i) {
      if (sample_.spans_table(rows_[i])) return i;
    }
    return std::nullopt;
  }

  /// NumPy writes the header as a comment. The last line of `skipped` that is not blank is tried.
  std::optional<Row> header_in_comment(std::string_view skipped) const {
    if (options_.header == false) return std::nullopt;
    std::string_view last;
    while (!skipped.empty()) {
      if (const std::string_view line = take_line(skipped); !line.empty()) last = line;
    }
    std::string_view comment = comment_in(last);
    Row row;
    if (comment.empty()) return std::nullopt;
    const bool has_row = take_row(comment, dialect_, row);
    if (has_row && sample_.spans_table(row) && has_wanted_names(row)) return row;
    // The mark may be a part of the first name, as in "% fat".
    if (Row whole; take_row(last, {dialect_.delimiter, false}, whole) &&
                   sample_.spans_table(whole) && has_wanted_names(whole))
      return whole;
    return has_row && is_plain_header(row) ? std::optional(row) : std::nullopt;
  }

  bool has_wanted_names(const Row& row) const {
    const auto is_name = [](const Column& column) {
      return std::holds_alternative<std::string>(column);
    };
    if (std::ranges::none_of(options_.columns, is_name)) return false;
    std::unordered_set<std::string> names;
    for (std::size_t j = 0; j < row.cells.size(); ++j) names.insert(row.name_in(j));
    return std::ranges::all_of(options_.columns, [&](const Column& column) {
      return !is_name(column) || names.contains(std::get<std::string>(column));
    });
  }

  bool is_plain_header(const Row& row) const {
    // One word across all the columns names none of them.
    const std::vector<std::string_view> names = sample_.over_numbers(row);
    const bool are_all_alike =
        names.size() > 1 && std::ranges::count(names, names[0]) == std::ssize(names);
    return sample_.spans_table(row) && !sample_.fits_pattern(row) &&
           std::ranges::any_of(row.cells, is_word) && std::ranges::none_of(row.cells, is_number) &&
           !are_all_alike && !holds_placeholders(row);
  }

  /// Whether it is a row of data in which every measurement failed, such as ND,ND.
  bool holds_placeholders(const Row& row) const {
    const std::vector<std::string_view> cells = sample_.over_numbers(row);
    const auto lacks_value = [&](std::string_view cell) {
      return is_placeholder(cell) || is_missing(cell, options_) || cell == "-" || cell == "?";
    };
    return !cells.empty() && std::ranges::all_of(cells, lacks_value);
  }

  /// No list has every unit, so most of the cells are enough.
  bool holds_units(const Row& row) const {
    std::vector<std::string_view> cells = sample_.over_numbers(row);
    if (std::ranges::any_of(cells, is_number) || std::ranges::any_of(cells, is_placeholder))
      return false;
    std::erase(cells, "-");
    return !cells.empty() && !sample_.fits_pattern(row) &&
           2 * std::ranges::count_if(cells, is_unit) > std::ssize(cells);
  }

  /// Whether it has a name for each group of columns, written once or repeated.
  bool names_groups(const Row& row) const {
    for (int j = 1; j < row.filled(); ++j) {
      if (!sample_.holds_text(j) && (row.cells[j].empty() || row.cells[j] == row.cells[j - 1]))
        return true;
    }
    return false;
  }

  bool follows_blank(std::size_t index) const {
    for (std::string_view rest = rows_[index].skipped; !rest.empty();) {
      if (comment_in(take_line(rest)).data() == nullptr) return true;
    }
    return index > 0 && rows_[index - 1].filled() == 0;
  }

  /// Of two rows of words that both span the table, whether the lower is the header. If not, it
  /// holds units, or is a row of data that has gone wrong.
  bool is_title_over(std::size_t upper, std::size_t lower) const {
    // After a blank row, t,h is rather a header than tonnes and hours.
    if (holds_units(rows_[lower]))
      return follows_blank(lower) &&
             rows_[lower].source.find_first_of("([") == std::string_view::npos;
    const bool is_prose = dialect_.delimiter == ' ' && is_sentence(rows_[upper].source);
    return follows_blank(lower) || holds_units(rows_[lower + 1]) ||
           (lower == upper + 1 && (is_prose || names_groups(rows_[upper])));
  }

  /// With no header after it, a title must be unlike the data in both width and kind.
  bool is_title(const Row& row, bool precedes_header) const {
    if (row.filled() == 0) return precedes_header || sample_.width() > 1;
    if (!has_letter(row.source) || holds_placeholders(row)) return false;
    const auto numbers = std::ranges::count_if(row.cells, is_number);
    if (numbers == row.filled()) return false;
    const bool spans = sample_.spans_table(row);
    const auto first = std::ranges::find_if_not(row.cells, &std::string_view::empty);
    if (precedes_header) return !spans || is_word(*first) || is_plain_header(row);
    // With no space in it, it is rather a header that has too many names, or too few.
    const bool is_list = row.filled() > 1 && row.source.find(' ') == std::string_view::npos;
    if (is_list && numbers == 0 && row.cells.size() != sample_.width()) return false;
    return !spans && (numbers == 0 || (is_word(*first) && 2 * numbers <= row.filled()));
  }

  /// The name in t,10,20 gives it away only if that column is loaded, so it is looked for here.
  void check_is_data(const Row& first) const {
    if (options_.header || options_.columns.empty() || !sample_.spans_table(first)) return;
    const std::vector<std::string_view> cells = sample_.over_numbers(first);
    const auto is_name = [&](std::string_view cell) {
      return is_word(cell) && !is_missing(cell, options_);
    };
    if (std::ranges::any_of(cells, is_name) && std::ranges::any_of(cells, is_number))
      refuse_as_doubtful(first, "name the columns");
  }

  [[noreturn]] void refuse_as_doubtful(const Row& row, std::string_view role) const {
    source_.refuse(
        row.source,
        text("{} may {}, or be data; say which, with {} or {}", quoted_excerpt(row.source), role,
             source_.spell().flag("header", true), source_.spell().flag("header", false)));
  }

  const TableSource& source_;
  const TableOptions& options_;
  const TableSample& sample_;
  const std::vector<Row>& rows_;
  std::size_t first_data_;
  Dialect dialect_;
};

}  // namespace

Captions find_captions(const TableSource& source, const TableSample& sample, Dialect dialect) {
  return CaptionFinder(source, sample, dialect).find();
}

}  // namespace plait::io

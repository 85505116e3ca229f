#include "io/table_sample.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "io/encoding.h"
#include "io/table_words.h"

namespace plait::io {
namespace {

/// The sample is this many rows with values or, of very long ones, as few as show a pattern.
constexpr int kSampleRows = 100;
constexpr int kLeastSampleRows = 3;
constexpr std::int64_t kSampleBytes = 64 * kKiB;

/// The most rows of words that may come before a number.
constexpr int kMaxCaptions = 1000;

}  // namespace

TableSample::TableSample(const TableSource& source, std::string_view text, Dialect dialect)
    : source_(source) {
  take_rows(text, dialect);
  find_pattern();
  while (first_data_ + 1 < rows_.size() &&
         (values_[first_data_] == 0 || !fits_pattern(rows_[first_data_])))
    ++first_data_;
}

void TableSample::take_rows(std::string_view text, Dialect dialect) {
  int with_values = 0;
  std::int64_t bytes = 0;
  for (Row row;;) {
    const bool has_row = take_row(text, dialect, row);
    has_comment_ = has_comment_ || row.skipped.find_first_of("#%/") != std::string_view::npos;
    if (!has_row) break;
    const auto values = std::ranges::count_if(row.cells, [&](std::string_view cell) {
      return !cell.empty() && !is_text(cell, source_.options());
    });
    with_values += values > 0 ? 1 : 0;
    bytes += values > 0 ? std::ssize(row.source) : 0;
    values_.push_back(static_cast<int>(values));
    rows_.push_back(std::exchange(row, {}));
    if (with_values == kSampleRows || std::ssize(rows_) - with_values == kMaxCaptions) break;
    if (with_values >= kLeastSampleRows && bytes > kSampleBytes) break;
  }
  if (with_values == 0) refuse_for_want_of_numbers();
}

void TableSample::find_pattern() {
  std::map<std::size_t, std::int64_t> values_by_width;
  for (std::size_t i = 0; i < rows_.size(); ++i)
    values_by_width[rows_[i].cells.size()] += values_[i];
  width_ = std::ranges::max_element(values_by_width, {}, [](auto x) { return x.second; })->first;

  std::vector<int> margins(width_);  // Of text over all else.
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (values_[i] == 0 || rows_[i].cells.size() != width_) continue;
    filled_ = std::max(filled_, rows_[i].filled());
    for (std::size_t j = 0; j < width_; ++j)
      margins[j] += is_text(rows_[i].cells[j], source_.options()) ? 1 : -1;
  }
  for (const int margin : margins) text_columns_.push_back(margin > 0);
}

bool TableSample::fits_pattern(const Row& row) const {
  for (std::size_t j = 0; j < row.cells.size(); ++j) {
    const bool may_be_text = row.cells.size() == width_ && holds_text(j);
    if (!may_be_text && is_text(row.cells[j], source_.options())) return false;
  }
  return true;
}

bool TableSample::spans_table(const Row& row) const {
  return row.filled() >= filled_ &&
         (source_.options().ragged || std::cmp_less_equal(row.filled(), width_));
}

std::vector<std::string_view> TableSample::over_numbers(const Row& row) const {
  std::vector<std::string_view> cells;
  for (std::size_t j = 0; j < row.cells.size(); ++j) {
    if (!holds_text(j) && !row.cells[j].empty()) cells.push_back(row.cells[j]);
  }
  return cells;
}

void TableSample::refuse_for_want_of_numbers() const {
  const std::string or_comments =
      has_comment_ ? text("; if the rows that begin with #, % or // are data, say {}",
                          source_.spell().flag("comments", false))
                   : "";
  if (rows_.empty()) fail<ParseError>("load: {} holds no numbers{}", source_.path(), or_comments);
  const Row& row = rows_[std::min<std::size_t>(1, rows_.size() - 1)];
  source_.refuse(row.source,
                 text("the file holds no numbers{}, but rows such as {}; if it has some, say "
                      "what parts them with {}{}",
                      rows_.size() < kMaxCaptions ? "" : " near its start",
                      quoted_excerpt(row.source), source_.spell().name("delimiter"), or_comments));
}

}  // namespace plait::io

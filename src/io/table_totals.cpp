#include "io/table_totals.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/ascii.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/transfer.h"
#include "io/encoding.h"
#include "io/numbers.h"
#include "io/table_words.h"
#include "tensor/access.h"

namespace plait::io {
namespace {

/// A message lists no more lines than this.
constexpr std::size_t kMostListed = 20;

/// A sum of fewer terms is too often a coincidence, as in 1, 2, 3.
constexpr int kLeastTerms = 3;

/// Allows for the rounding of float32.
constexpr double kSumTolerance = 1e-6;

/// The label is the first cell that begins as no number or date does.
TotalLabel label_of(const Row& row) {
  bool follows_number = false;
  for (const std::string_view cell : row.cells) {
    if (cell.empty()) continue;
    if (!is_digit(cell[0]) && cell[0] != '-') {
      const TotalLabel label = total_label(cell);
      return follows_number && label == TotalLabel::statistic ? TotalLabel::prefix : label;
    }
    follows_number = true;
  }
  return TotalLabel::none;
}

/// The first column of text, or else the first that is no margin.
std::size_t label_column(const TableLayout& layout) {
  const auto text_column = std::ranges::find(layout.text_columns, true);
  if (text_column != layout.text_columns.end()) return text_column - layout.text_columns.begin();
  Row model;
  std::string_view rest = layout.model;
  take_row(rest, layout.dialect, model);
  return std::ranges::find_if_not(model.cells, &std::string_view::empty) - model.cells.begin();
}

/// Whether each number in the last row is the sum of its column, and one has `least_terms` or more.
bool ends_in_sums(const Tensor& x, int least_terms) {
  const graph::Lease lease(node_of(x));
  const auto* elements = reinterpret_cast<const char*>(lease.bytes().data());
  const std::int64_t last = x.shape()[0] - 1;
  const std::int64_t width = x.shape()[1];
  const DType dtype = x.dtype();
  bool has_long_sum = false;
  for (std::int64_t column = 0; column < width; ++column) {
    const auto at = [&](std::int64_t row) {
      return number_at(real_type(dtype), elements + (row * width + column) * itemsize(dtype)).value;
    };
    if (!std::isfinite(at(last))) continue;
    double sum = 0;
    std::int64_t terms = 0;
    for (std::int64_t row = 0; row < last; ++row) {
      const double value = at(row);
      if (std::isnan(value) || value == 0) continue;
      sum += value;
      ++terms;
    }
    if (std::abs(sum - at(last)) > kSumTolerance * std::abs(at(last))) return false;
    has_long_sum = has_long_sum || (terms >= least_terms && sum != 0);
  }
  return has_long_sum;
}

/// Lists the totals further down too, so that one option skips all of a table's subtotals.
[[noreturn]] void refuse_total(const TableSource& source, const TableLayout& layout,
                               const Row& total, std::string_view sign) {
  std::vector<std::int64_t> lines = source.options().skip_lines;
  lines.push_back(source.line_of(total.source));
  std::string_view rest(total.source.end(), layout.body.end());
  for (Row row; lines.size() < kMostListed && take_row(rest, layout.dialect, row);) {
    if (label_of(row) > TotalLabel::prefix) lines.push_back(source.line_of(row.source));
  }
  source.refuse(
      total.source,
      text("{} {}; say {} to leave it out, or {} if it is data", quoted_excerpt(total.source), sign,
           source.spell().skip_lines(lines), source.spell().flag("keep_totals", true)));
}

constexpr std::string_view kLabelled = "is labelled as a total or a summary of other rows";

}  // namespace

void check_not_total(const TableSource& source, const TableLayout& layout, const Row& row) {
  if (!source.options().keep_totals && label_of(row) > TotalLabel::prefix)
    refuse_total(source, layout, row, kLabelled);
}

void check_last_not_total(const TableSource& source, const TableLayout& layout,
                          std::string_view last_row, const Tensor& loaded) {
  Row row;
  if (source.options().keep_totals || loaded.shape()[0] < 2 ||
      !take_row(last_row, layout.dialect, row))
    return;
  if (label_of(row) != TotalLabel::none) refuse_total(source, layout, row, kLabelled);

  const std::size_t label = label_column(layout);
  if (label >= row.cells.size() ||
      !(row.cells[label].empty() || is_text(row.cells[label], source.options())))
    return;
  const bool lacks_label = row.cells[label].empty() && layout.holds_text(label);
  if (ends_in_sums(loaded, lacks_label ? 2 : kLeastTerms))
    refuse_total(source, layout, row, "holds the total of the rows above it");
}

}  // namespace plait::io

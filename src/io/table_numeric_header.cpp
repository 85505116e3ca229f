#include "io/table_numeric_header.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <string>
#include <vector>

#include "io/table_words.h"

namespace plait::io {
namespace {

using Cells = std::span<const std::string_view>;

constexpr int kFirstYear = 1800;
constexpr int kLastYear = 2100;

/// Numbers this far outside the years are still of their kind, so a row of them is no header.
constexpr int kYearMargin = 300;

/// Over whole numbers, years that lie further apart are rather a coincidence.
constexpr int kMaxYearStep = 10;

/// How many rows below the first are compared with it.
constexpr std::size_t kComparedRows = 3;

/// -1 for anything but a small whole number.
int whole_in(std::string_view cell) {
  int value = -1;
  if (is_digits(cell)) std::from_chars(cell.begin(), cell.end(), value);
  return value;
}

bool is_decimal(std::string_view cell) {
  return cell.find_first_of(".,") != std::string_view::npos;
}

bool is_rising(Cells cells) {
  return whole_in(cells[0]) >= 0 &&
         std::ranges::adjacent_find(cells, std::greater_equal(), whole_in) == cells.end();
}

/// pandas names the columns 0, 1, 2 if they have no names, and may leave a cell for its index.
bool numbers_columns(const Row& first, std::span<const Row> below) {
  const Cells cells = first.cells;
  const bool has_index = cells[0].empty();
  if (cells.size() < 3) return false;
  for (int position = 0; const std::string_view cell : cells.subspan(has_index ? 1 : 0)) {
    if (cell != std::to_string(position++)) return false;
  }
  return std::ranges::all_of(below, [&](const Row& row) {
    return has_index ? !row.cells[0].empty() : std::ranges::all_of(row.cells, is_decimal);
  });
}

/// Programs that quote all text and no numbers show so that a name is text.
bool is_quoted_alone(const Row& first, const Row& second) {
  bool has_bare_below = false;
  for (std::size_t j = 0; j < std::min(first.cells.size(), second.cells.size()); ++j) {
    if (!is_number(first.cells[j])) continue;
    // A comma needs its quotes.
    if (first.quote_of(j) == '\0' || first.cells[j].find(',') != std::string_view::npos)
      return false;
    if (second.quote_of(j) != '\0') return false;
    has_bare_below = has_bare_below || is_number(second.cells[j]);
  }
  return has_bare_below;
}

bool are_years_over(Cells first, Cells below, bool has_labels) {
  if (!are_years(first)) return false;
  const auto is_near_years = [](std::string_view cell) {
    const int whole = whole_in(cell.substr(0, cell.find_first_of(".,")));
    return whole >= kFirstYear - kYearMargin && whole <= kLastYear + kYearMargin;
  };
  if (std::ranges::all_of(below, is_near_years)) return false;
  const auto are_far_apart = [](int a, int b) { return std::abs(a - b) > kMaxYearStep; };
  const bool are_close =
      first.size() > 1 && std::ranges::adjacent_find(first, are_far_apart, whole_in) == first.end();
  return has_labels || are_close || std::ranges::any_of(below, is_decimal);
}

}  // namespace

bool are_years(std::span<const std::string_view> cells) {
  const auto is_year = [](int value) { return value >= kFirstYear && value <= kLastYear; };
  return !cells.empty() && std::ranges::all_of(cells, is_year, whole_in) &&
         (cells.size() == 1 || std::ranges::count(cells, cells[0]) < std::ssize(cells));
}

std::string_view numeric_header_role(const TableSample& sample) {
  const Row& first = sample.rows()[sample.first_data()];
  const std::span below = std::span(sample.rows()).subspan(sample.first_data() + 1);
  const std::vector<std::string_view> names = sample.over_numbers(first);
  if (below.empty() || names.empty()) return {};
  std::vector<std::string_view> values;
  for (const Row& row : below.first(std::min(below.size(), kComparedRows)))
    std::ranges::copy_if(sample.over_numbers(row), std::back_inserter(values), is_number);

  const bool has_labels = std::ranges::count(sample.text_columns(), true) > 0;
  if (are_years_over(names, values, has_labels)) return "name the columns by year";
  if (numbers_columns(first, below)) return "number the columns";
  // Such as doses or wavelengths, beside the heading of the labels.
  const bool is_scale = has_labels && names.size() > 1 && below.size() > 1 && is_rising(names) &&
                        !values.empty() && std::ranges::all_of(values, is_decimal);
  return is_scale || is_quoted_alone(first, below[0]) ? "name the columns" : "";
}

}  // namespace plait::io

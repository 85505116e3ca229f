#include "io/table_layout.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/ascii.h"
#include "base/fail.h"
#include "io/encoding.h"
#include "io/table_comments.h"
#include "io/table_dialect.h"
#include "io/table_header.h"
#include "io/table_sample.h"

namespace plait::io {
namespace {

/// Finds columns by name, each in constant time. If none has the name, case is ignored.
class NameIndex {
 public:
  NameIndex(const TableSource& source, const std::optional<Row>& header)
      : source_(source), header_(header) {
    if (!header) return;
    for (int j = 0, count = header->filled(); j < count; ++j) {
      names_.push_back(header->name_in(j));
      add(exact_, names_.back(), j);
      add(in_any_case_, lower_case(names_.back()), j);
    }
  }

  std::string name_of(int position) const {
    return position < std::ssize(names_) ? names_[position] : "";
  }

  int position_of(const std::string& name) const {
    if (!header_) {
      fail<ParseError>("load: {} has no header that names a column {}", source_.path(),
                       quoted_excerpt(name));
    }
    const int position =
        find(exact_, name).value_or(find(in_any_case_, lower_case(name)).value_or(kNone));
    if (position >= 0) return position;
    source_.refuse(
        header_->source,
        position == kNone
            ? text("no column is named {}; there are {}", quoted_excerpt(name), listed(names_))
            : text("several columns are named {}; choose by number", quoted_excerpt(name)));
  }

 private:
  using Positions = std::unordered_map<std::string, int>;

  static constexpr int kNone = -1;
  static constexpr int kSeveral = -2;

  static void add(Positions& positions, const std::string& name, int position) {
    const auto [entry, is_new] = positions.emplace(name, position);
    if (!is_new) entry->second = kSeveral;
  }

  static std::optional<int> find(const Positions& positions, const std::string& name) {
    const auto found = positions.find(name);
    return found == positions.end() ? std::nullopt : std::optional(found->second);
  }

  const TableSource& source_;
  const std::optional<Row>& header_;
  std::vector<std::string> names_;
  Positions exact_;
  Positions in_any_case_;
};

/// A delimiter that was elected may be a mark within the numbers.
void check_delimiter(const TableSource& source, const TableLayout& layout,
                     const TableSample& sample, const Captions& captions) {
  const Row* title = captions.count > 0 ? &sample.rows()[captions.count - 1] : nullptr;
  if (layout.dialect.delimiter == ',' && (!captions.header || captions.has_row_labels)) {
    check_commas_part_cells(source, layout.body, layout.dialect,
                            title != nullptr && title->cells.size() == 1);
  } else if (layout.dialect.delimiter == ' ') {
    const bool has_full_header = captions.header && !captions.has_row_labels;
    check_spaces_part_cells(source, layout.body, layout.dialect,
                            has_full_header ? &*captions.header : title);
  }
}

/// Columns at either edge that have no name and no value are no part of the table. Sets its width
/// and its model row, and returns how many columns are on its left.
int find_margin(TableLayout& layout, const TableSample& sample, const Captions& captions,
                bool is_ragged) {
  const auto width = static_cast<int>(sample.width());
  int margin = width;
  const auto include = [&](const Row& row) {
    const auto first = std::ranges::find_if_not(row.cells, &std::string_view::empty);
    margin = std::min(margin, static_cast<int>(first - row.cells.begin()));
    if (is_ragged || row.filled() <= width) layout.width = std::max(layout.width, row.filled());
  };
  if (captions.header) include(*captions.header);
  std::string_view rest = layout.body;
  for (Row row; take_row(rest, layout.dialect, row);) {
    include(row);
    if (!is_ragged && margin == 0 && layout.width == width) break;
  }
  const std::span data = std::span(sample.rows()).subspan(captions.count);
  const auto model =
      std::ranges::find(data, sample.width(), [](const Row& row) { return row.cells.size(); });
  layout.model = (model != data.end() ? *model : captions.header.value_or(data[0])).source;
  if (layout.width <= margin) layout.width = width;
  if (captions.has_row_labels) return 1;
  return layout.width > margin ? margin : 0;
}

void choose_columns(const TableSource& source, const std::optional<Row>& header, int margin,
                    TableLayout& layout) {
  const NameIndex index(source, header);
  const int count = layout.width - margin;
  for (const Column& column : source.options().columns) {
    if (const auto* name = std::get_if<std::string>(&column)) {
      layout.columns.push_back(index.position_of(*name));
      continue;
    }
    const std::int64_t position = std::get<std::int64_t>(column);
    if (position < -count || position >= count) {
      fail<IndexError>("load: {} has {} columns, counted from 0, and so no column {}",
                       source.path(), count, position);
    }
    layout.columns.push_back(static_cast<int>(position) + (position < 0 ? layout.width : margin));
  }
  if (layout.columns.empty()) {
    layout.columns.resize(count);
    std::iota(layout.columns.begin(), layout.columns.end(), margin);
  }
  if (!header) return;
  layout.header = header->source;
  for (const int column : layout.columns) layout.names.push_back(index.name_of(column));
}

}  // namespace

TableLayout find_layout(const TableSource& source) {
  const TableOptions& options = source.options();
  std::string_view text = source.text();
  TableLayout layout{.dialect = find_dialect(text, options)};
  const bool is_delimiter_known = options.delimiter || text.size() < source.text().size();
  const TableSample sample(source, text, layout.dialect);
  const Captions captions = find_captions(source, sample, layout.dialect);
  layout.body = {sample.rows()[captions.count].source.begin(), text.end()};
  layout.text_columns = sample.text_columns();
  if (!is_delimiter_known) check_delimiter(source, layout, sample, captions);

  const int margin = find_margin(layout, sample, captions, options.ragged);
  // What stands above a header is no row of the table, whatever it looks like.
  const char* top = captions.header ? captions.header->source.end() : text.begin();
  check_comments(source, layout, {top, layout.body.begin()},
                 captions.header ? Place::within : Place::above);
  choose_columns(source, captions.header, margin, layout);
  layout.decimal = find_decimal(source, layout.body, layout.dialect, layout.columns);
  return layout;
}

}  // namespace plait::io

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "io/arrays.h"
#include "io/numbers.h"
#include "io/table.h"
#include "io/table_comments.h"
#include "io/table_dialect.h"
#include "io/table_layout.h"
#include "io/table_totals.h"
#include "io/table_words.h"
#include "plait/indexing.h"
#include "tensor/access.h"
#include "tensor/primitives.h"

namespace plait::io {
namespace {

/// What one thread parses at a time. Less costs more hand-overs; more leaves threads idle.
constexpr std::size_t kChunkBytes = 256 * kKiB;

/// A message repeats the lines that are skipped already only if they are fewer than this.
constexpr std::size_t kMostRepeatedLines = 20;

void check_options(const TableOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',')
    fail<ValueError>("load: decimal must be '.' or ',', not {}",
                     quoted_excerpt({&*options.decimal, 1}));
  if (options.thousands && options.thousands != '.' && options.thousands != ',' &&
      options.thousands != ' ')
    fail<ValueError>("load: thousands must be '.', ',' or a space, not {}",
                     quoted_excerpt({&*options.thousands, 1}));
  if (options.thousands == ' ' && options.delimiter == ' ')
    fail<ValueError>("load: delimiter and thousands cannot both be a space");
  if (options.decimal && options.decimal == options.thousands)
    fail<ValueError>("load: decimal and thousands cannot both be '{}'", *options.decimal);
  if (options.delimiter && !can_delimit(*options.delimiter))
    fail<ValueError>("load: {} cannot be a delimiter", quoted_excerpt({&*options.delimiter, 1}));
}

/// Lines are blanked, and not removed, so that the others keep their numbers.
void blank_out(Text& contents, std::vector<std::int64_t> lines, const std::string& path) {
  if (lines.empty()) return;
  std::string_view rest = contents.view();
  const std::int64_t count =
      count_line_ends(rest) + (rest.empty() || is_line_end(rest.back()) ? 0 : 1);
  for (std::int64_t& line : lines) {
    if (line == 0 || line < -count || line > count)
      fail<IndexError>("load: {} has {} lines, counted from 1, and so no line {}", path, count,
                       line);
    if (line < 0) line += count + 1;
  }
  std::ranges::sort(lines);
  for (std::int64_t number = 1; number <= lines.back(); ++number) {
    const std::string_view line = take_line(rest);
    if (std::ranges::binary_search(lines, number))
      std::ranges::fill(contents.chars().subspan(line.data() - contents.view().data(), line.size()),
                        ' ');
  }
}

/// Whole rows, which one thread parses into their own part of the result.
struct Chunk {
  std::string_view text;
  std::int64_t first_row = 0;
  std::int64_t most_rows = 0;
  std::int64_t rows = 0;
  std::string_view last_row;  // Empty if it is bare numbers.
  std::exception_ptr fault;
};

/// Thrown within this file for a number that the dtype being tried would change.
struct Misfit : std::exception {
  Misfit(Number what, std::string_view where) : number(what), cell(where) {}

  Number number;
  std::string_view cell;
};

class BodyParser {
 public:
  BodyParser(const TableSource& source, const TableLayout& layout)
      : source_(source), layout_(layout), options_(source.options()), spell_(source.spell()) {
    is_plain_ = layout.decimal == '.' && options_.missing.empty() && options_.columns.empty() &&
                std::ssize(layout.columns) == layout.width;
    cut_into_chunks();
  }

  Tensor parse_as(DType dtype) {
    try {
      return parse(dtype, rounding_store(dtype));
    } catch (const Misfit& misfit) {
      source_.refuse(
          misfit.cell,
          misfit.cell.empty()
              ? text("a cell is empty, and {} has no NaN; ask for a floating dtype", dtype)
              : text("{} does not fit {}; ask for another dtype", quoted_excerpt(misfit.cell),
                     dtype));
    }
  }

  /// In the first of int64, uint64 and float64 that changes no number.
  Tensor parse_losslessly() {
    for (DType dtype = int64;;) {
      try {
        return parse(dtype, lossless_store(dtype));
      } catch (const Misfit& misfit) {
        if (dtype == float64) {
          source_.refuse(misfit.cell,
                         text("no dtype holds {} exactly beside the other numbers; ask for "
                              "{} to round it, or choose among the columns",
                              quoted_excerpt(misfit.cell), spell_.dtype(float64)));
        }
        dtype = dtype == int64 && misfit.number.has_magnitude() ? uint64 : float64;
      }
    }
  }

 private:
  void cut_into_chunks() {
    // A line may end within quotes, which only a reader from the top can know.
    const bool has_quotes = layout_.body.find('"') != std::string_view::npos;
    for (std::string_view rest = layout_.body; !rest.empty();) {
      const char* first = rest.begin();
      rest.remove_prefix(has_quotes ? rest.size() : std::min(kChunkBytes, rest.size()));
      take_line(rest);
      chunks_.push_back({{first, rest.begin()}});
    }
    cpu::parallel_for(std::ssize(chunks_), [&](std::int64_t i) {
      const std::string_view lines = chunks_[i].text;
      // Each cell takes a byte at least, so blank lines cannot inflate a wide table.
      chunks_[i].most_rows =
          std::min(count_line_ends(lines) + (is_line_end(lines.back()) ? 0 : 1),
                   std::ssize(lines) / (options_.ragged ? 1 : layout_.width) + 1);
    });
    for (Chunk& chunk : chunks_)
      chunk.first_row = std::exchange(most_rows_, most_rows_ + chunk.most_rows);
  }

  Tensor parse(DType dtype, Store store) {
    store_ = store;
    itemsize_ = itemsize(dtype);
    const std::int64_t row_bytes = itemsize_ * std::ssize(layout_.columns);
    Tensor x = primitive::unwritten("cpu", dtype, {most_rows_, std::ssize(layout_.columns)});
    char* const elements = static_cast<char*>(node_of(x)->storage->memory());

    // Only chunks after a fault are given up, so that the one reported is the first.
    std::atomic<std::int64_t> last_needed = std::ssize(chunks_);
    const Interrupt interrupt = Interrupt::current();
    cpu::parallel_for(std::ssize(chunks_), [&](std::int64_t i) {
      if (i > last_needed) return;
      Chunk& chunk = chunks_[i];
      try {
        chunk.fault = nullptr;
        parse_rows(chunk, elements + chunk.first_row * row_bytes, interrupt);
      } catch (...) {
        chunk.fault = std::current_exception();
        last_needed = i;
      }
    });

    std::int64_t rows = 0;
    std::string_view last_row;
    for (const Chunk& chunk : chunks_) {
      if (chunk.fault) std::rethrow_exception(chunk.fault);
      if (rows < chunk.first_row)
        std::memmove(elements + rows * row_bytes, elements + chunk.first_row * row_bytes,
                     chunk.rows * row_bytes);
      rows += chunk.rows;
      if (chunk.rows > 0) last_row = chunk.last_row;
    }
    if (rows == 0) fail<ParseError>("load: {} holds no numbers", source_.path());
    if (rows < most_rows_) x = std::move(x)[Slice(0, rows)];
    check_last_not_total(source_, layout_, last_row, x);
    return x;
  }

  void parse_rows(Chunk& chunk, char* out, Interrupt interrupt) const {
    std::string_view rest = chunk.text;
    std::string_view last_row;
    std::int64_t count = 0;
    for (Row row;; ++count, out += itemsize_ * std::ssize(layout_.columns)) {
      interrupt.check();
      if (is_plain_ && std::ssize(rest) >= layout_.width && take_plain_row(rest, out)) {
        last_row = {};
        continue;
      }
      if (!take_data_row(rest, row)) break;
      store_row(row, out);
      last_row = row.source;
    }
    chunk.rows = count;
    chunk.last_row = last_row;
  }

  bool take_data_row(std::string_view& rest, Row& row) const {
    do {
      const bool has_row = take_row(rest, layout_.dialect, row);
      if (!row.skipped.empty()) check_comments(source_, layout_, row.skipped, Place::within);
      if (!has_row) return false;
    } while (layout_.width > 1 && row.filled() == 0);
    if (std::ssize(row.cells) < layout_.width)
      check_comments(source_, layout_, row.source, Place::within);
    check_not_total(source_, layout_, row);
    return true;
  }

  /// Most rows are bare numbers, and need not be split first. Any other is left to `store_row`.
  bool take_plain_row(std::string_view& rest, char* out) const {
    const char delimiter = layout_.dialect.delimiter;
    const char* at = rest.begin();
    Number number{};
    for (int left = layout_.width; left > 0; --left, out += itemsize_) {
      while (*at == ' ') ++at;
      if (at >= rest.end() || !scan_plain_number(at, rest.end(), number) || !store_(number, out))
        return false;
      if (left > 1 && *at++ != delimiter) return false;
    }
    if (!is_line_end(*at)) return false;
    rest = {at + (at[0] == '\r' && at[1] == '\n' ? 2 : 1), rest.end()};
    return true;
  }

  void store_row(const Row& row, char* out) const {
    const bool is_short = std::ssize(row.cells) < layout_.width && !options_.ragged;
    if (is_short || row.filled() > layout_.width) refuse_width(row);
    for (const int column : layout_.columns) {
      const std::string_view cell =
          column < std::ssize(row.cells) ? row.cells[column] : row.source.substr(0, 0);
      // A number such as -999 may be named as missing.
      std::optional<Number> number = std::ranges::count(options_.missing, cell) > 0
                                         ? Number::nan()
                                         : parse_number(cell, layout_.decimal);
      if (!number && is_missing(cell, options_)) number = Number::nan();
      if (!number) refuse_word(row, cell, column);
      if (!store_(*number, out)) throw Misfit(*number, cell);
      out += itemsize_;
    }
  }

  /// The option that skips this row, as well as those that are skipped already.
  std::string skipping(const Row& row) const {
    std::vector<std::int64_t> lines;
    if (options_.skip_lines.size() < kMostRepeatedLines) lines = options_.skip_lines;
    lines.push_back(source_.line_of(row.source));
    return spell_.skip_lines(lines);
  }

  [[noreturn]] void refuse_width(const Row& row) const {
    const bool may_be_number =
        layout_.dialect.delimiter == ',' && is_number(row.source) && is_number(layout_.model);
    const std::string as_number =
        may_be_number ? text("{} or {} if it is a column of numbers, ",
                             spell_.character("decimal", ','), spell_.character("thousands", ','))
                      : "";
    const int cells =
        std::ssize(row.cells) < layout_.width ? static_cast<int>(row.cells.size()) : row.filled();
    source_.refuse(
        row.source,
        text("{} has {} cell{}, but line {} has {}; say {}{} to fill short rows with NaN, or {}",
             quoted_excerpt(row.source), cells, cells == 1 ? "" : "s",
             source_.line_of(layout_.model), layout_.width, as_number, spell_.flag("ragged", true),
             skipping(row)));
  }

  [[noreturn]] void refuse_word(const Row& row, std::string_view cell, int column) const {
    if (is_number(cell)) {
      source_.refuse(cell, text("{} is not a number where the decimal mark is '{}'; correct it, or "
                                "name the mark with {}",
                                quoted_excerpt(cell), layout_.decimal, spell_.name("decimal")));
    }
    const bool may_be_header = row.source.begin() == layout_.body.begin() && layout_.names.empty();
    if (layout_.holds_text(column) && !may_be_header) {
      source_.refuse(cell, text("{}, in cell {}, is not a number, nor is most of its column; say "
                                "which columns to load with {}, or {} if it stands for none",
                                quoted_excerpt(cell), column + 1, spell_.name("columns"),
                                spell_.missing(cell)));
    }
    source_.refuse(
        cell,
        text("{}, in cell {}, is not a number; say {}{} if it stands for "
             "none, {} if the row is not data, or which columns to load with {}",
             quoted_excerpt(cell), column + 1,
             may_be_header ? spell_.flag("header", true) + " if this row names the columns, " : "",
             spell_.missing(cell), skipping(row), spell_.name("columns")));
  }

  const TableSource& source_;
  const TableLayout& layout_;
  const TableOptions& options_;
  OptionSpeller spell_;
  bool is_plain_ = false;
  std::vector<Chunk> chunks_;
  std::int64_t most_rows_ = 0;
  Store store_ = nullptr;
  std::int64_t itemsize_ = 0;
};

/// Why the names of the loaded columns cannot be given, or null.
std::exception_ptr fault_in_names(const TableSource& source, const TableLayout& layout) try {
  if (!is_utf8(layout.header) && !std::ranges::all_of(layout.names, is_utf8))
    source.refuse(layout.header, "the names of the columns cannot be read");
  return nullptr;
} catch (const ParseError&) {
  return std::current_exception();
}

}  // namespace

Contents read_table(const std::string& path, Text contents, std::optional<DType> asked,
                    const TableOptions& options) {
  check_options(options);
  // DOS ends its files so.
  if (contents.view().ends_with('\x1a')) contents.chars().back() = ' ';
  blank_out(contents, options.skip_lines, path);
  const TableSource source(path, contents.view(), options);
  const TableLayout layout = find_layout(source);
  BodyParser parser(source, layout);
  return {.items = {item_of(asked ? parser.parse_as(*asked) : parser.parse_losslessly())},
          .columns = layout.names,
          .columns_fault = fault_in_names(source, layout)};
}

}  // namespace plait::io

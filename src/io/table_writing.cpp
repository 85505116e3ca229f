#include <string>
#include <vector>

#include "base/fail.h"
#include "io/arrays.h"
#include "io/numbers.h"
#include "io/table.h"
#include "io/table_numeric_header.h"
#include "plait/indexing.h"

namespace plait::io {
namespace {

void check_fits_table(const Tensor& x) {
  if (is_complex(x.dtype()))
    fail<DTypeError>("save: a table has no {}; save its parts, or use another format", x.dtype());
  if (x.ndim() > 2 || x.size() == 0) {
    fail<ShapeError>(
        "save: a table cannot have the shape {}; it takes one or more rows and columns", x.shape());
  }
}

/// Small changes of spelling that keep a table of integers from being in doubt when it is read.
struct Spelling {
  Spelling(const Tensor& x, char delimiter) : separator(1, delimiter) {
    if (!is_integer(x.dtype()) || x.ndim() != 2 || x.shape()[1] < 2) return;
    Pieces first_row(x[0]);
    const std::string_view elements = first_row.next();
    std::vector<std::string> cells;
    for (std::size_t at = 0; at < elements.size() && cells.size() < kMostCells;
         at += itemsize(x.dtype()))
      cells.push_back(to_string(number_at(x.dtype(), &elements[at])));

    // 100,200 and 1 234 might each be one number.
    const bool may_join = parse_number(cells[0] + delimiter + cells[1], '.').has_value();
    if (may_join && (delimiter == ' ' || cells.size() == 2)) separator += ' ';
    if (x.shape()[0] > 1 && are_years(std::vector<std::string_view>(cells.begin(), cells.end())))
      opening += '+';
  }

  /// Enough to tell, however wide the table is.
  static constexpr std::size_t kMostCells = 1000;

  std::string separator;
  std::string opening;  // 2023,2024 might be a header, and +2023,2024 is not.
};

}  // namespace

void write_table(const Parcel& parcel, char delimiter, AtomicFile& file) {
  const Tensor x = parcel.tensors[0].values();
  check_fits_table(x);
  const std::int64_t width = x.ndim() == 2 ? x.shape()[1] : 1;
  const Spelling spelling(x, delimiter);
  file.write(spelling.opening);
  std::int64_t column = 0;
  write_elements(x, file, [&](std::string& out, const char* element) {
    append_number(out, x.dtype(), element);
    column = column + 1 == width ? 0 : column + 1;
    out += column == 0 ? "\n" : std::string_view(spelling.separator);
  });
}

}  // namespace plait::io

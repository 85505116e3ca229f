// Telling a table's titles, header and units from its data.
#pragma once

#include <optional>

#include "io/table_sample.h"

namespace plait::io {

struct Captions {
  /// How many rows of the sample are not data. One in doubt is left with the data, and refused
  /// there.
  std::size_t count = 0;
  /// With a cell for each column. It may be the text of a comment.
  std::optional<Row> header;
  /// Whether the first cell of each row is a label that the header does not name, as R writes it.
  bool has_row_labels = false;
};

/// Throws ParseError for a first row that may be either a header or data.
Captions find_captions(const TableSource& source, const TableSample& sample, Dialect dialect);

}  // namespace plait::io

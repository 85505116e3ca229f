// Noticing rows that sum up the others, and so are not data.
#pragma once

#include <string_view>

#include "io/rows.h"
#include "io/table_layout.h"
#include "plait/tensor.h"

namespace plait::io {

// Each throws ParseError, unless the options say to keep totals.

/// For any row: whether its label is Total, Mean or the like.
void check_not_total(const TableSource& source, const TableLayout& layout, const Row& row);

/// For the last row, where less is needed: a label that begins so, or numbers that are the sums of
/// their columns in `loaded`.
void check_last_not_total(const TableSource& source, const TableLayout& layout,
                          std::string_view last_row, const Tensor& loaded);

}  // namespace plait::io

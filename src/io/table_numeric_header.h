// Noticing a first row of numbers that may name the columns.
#pragma once

#include <span>
#include <string_view>

#include "io/table_sample.h"

namespace plait::io {

/// Whether the cells are years, and not one year again and again.
bool are_years(std::span<const std::string_view> cells);

/// What the sample's first row of data may do instead, such as "name the columns by year". Empty if
/// it is like the rows below it.
std::string_view numeric_header_role(const TableSample& sample);

}  // namespace plait::io

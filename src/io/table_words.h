// What the text of one cell says: a number, a name, a unit, that it has no value, or a total.
#pragma once

#include <cstdint>
#include <string_view>

#include "plait/io.h"

namespace plait::io {

/// Whether it is a number with either decimal mark.
bool is_number(std::string_view cell);

/// Whether it is a run of digits, and nothing else.
bool is_digits(std::string_view cell);

/// Whether it loads as NaN.
bool is_missing(std::string_view cell, const TableOptions& options);

/// Whether it is neither a number nor missing.
bool is_text(std::string_view cell, const TableOptions& options);

bool has_letter(std::string_view text);

/// Whether it could be a name. What begins as a number does, such as 1O or 5kg, is rather a mistake
/// in the data. So are a spreadsheet's errors, and full-width digits.
bool is_word(std::string_view cell);

/// Whether it is a capital word and then a small one, as a title is.
bool is_sentence(std::string_view line);

/// Whether it stands where a measurement failed, as ND and <LOD do. Such a cell is not NaN unless
/// the options say so, since it may mean zero or a limit.
bool is_placeholder(std::string_view cell);

/// Whether it is in brackets, or made of known units: kg, W/m2, Deg C, %.
bool is_unit(std::string_view cell);

enum class TotalLabel : std::uint8_t {
  none,
  prefix,     ///< "Total sales", but also "Total Recall".
  statistic,  ///< "Mean", but also the rating "average".
  total,      ///< "Total", "Sum:", "East total".
};

TotalLabel total_label(std::string_view cell);

}  // namespace plait::io

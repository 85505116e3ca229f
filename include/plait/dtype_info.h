// Questions about dtypes.
#pragma once

#include <cstdint>
#include <string_view>

#include "plait/dtype.h"

namespace plait {

struct FloatInfo {
  int bits;
  double eps;  ///< The gap between 1 and the next number.
  double max;
  double min;  ///< The most negative finite number.
  double smallest_normal;
  DType dtype;  ///< The real dtype that these describe.
};
/// For a complex dtype, of its parts. Throws DTypeError unless the dtype is floating.
FloatInfo finfo(DType dtype);

struct IntegerInfo {
  int bits;
  std::uint64_t max;
  std::int64_t min;
  DType dtype;
};
/// Throws DTypeError unless the dtype is an integer one.
IntegerInfo iinfo(DType dtype);

/// Whether a cast keeps every value. As in NumPy, float64 counts as holding any integer.
bool can_cast(DType from, DType to);

/// `kind` is "bool", "signed integer", "unsigned integer", "integral", "real floating", "complex
/// floating" or "numeric". Throws ValueError for any other.
bool isdtype(DType dtype, std::string_view kind);

}  // namespace plait

#include "plait/dtype_info.h"

#include <cfloat>

#include "base/dtypes.h"
#include "base/fail.h"

namespace plait {

FloatInfo finfo(DType dtype) {
  switch (real_type(dtype)) {
    case float16: return {16, 0x1p-10, 65504, -65504, 0x1p-14, float16};
    case bfloat16: return {16, 0x1p-7, 0x1.fep127, -0x1.fep127, FLT_MIN, bfloat16};
    case float32: return {32, FLT_EPSILON, FLT_MAX, -FLT_MAX, FLT_MIN, float32};
    case float64: return {64, DBL_EPSILON, DBL_MAX, -DBL_MAX, DBL_MIN, float64};
    default: fail<DTypeError>("finfo: {} is not a floating dtype", dtype);
  }
}

IntegerInfo iinfo(DType dtype) {
  if (!is_integer(dtype)) fail<DTypeError>("iinfo: {} is not an integer dtype", dtype);
  const int bits = 8 * itemsize(dtype);
  const std::uint64_t all_ones = ~std::uint64_t{0} >> (64 - bits);
  if (is_unsigned_integer(dtype)) return {bits, all_ones, 0, dtype};
  return {bits, all_ones / 2, -static_cast<std::int64_t>(all_ones / 2) - 1, dtype};
}

bool can_cast(DType from, DType to) {
  if (!is_integer(from) || !is_floating(to)) return result_type(from, to) == to;
  return real_type(to) == float64 || itemsize(real_type(to)) > itemsize(from);
}

bool isdtype(DType dtype, std::string_view kind) {
  if (kind == "bool") return dtype == bool_;
  if (kind == "signed integer") return is_signed_integer(dtype);
  if (kind == "unsigned integer") return is_unsigned_integer(dtype);
  if (kind == "integral") return is_integer(dtype);
  if (kind == "real floating") return is_real_floating(dtype);
  if (kind == "complex floating") return is_complex(dtype);
  if (kind == "numeric") return dtype != bool_;
  fail<ValueError>("isdtype: there is no kind of dtype named '{}'", kind);
}

}  // namespace plait

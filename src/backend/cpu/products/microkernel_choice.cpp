#include "backend/cpu/products/microkernel_choice.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "backend/cpu/products/operands.h"

namespace plait::cpu {
namespace {

using kernel::Contraction;

/// The loops for few rows multiply in 32 bits. From this many rows on a narrow microkernel gains
/// more than packing costs, or from fewer if it is many times as fast.
constexpr std::int64_t kLeastRows = 12;
constexpr std::int64_t kLeastFastIntegerRows = 3;
constexpr std::int64_t kLeastFastBFloat16Rows = 9;
constexpr double kFastRatio = 8;

/// The integer dtypes in which a narrow microkernel may take the operands, if it may.
std::optional<std::pair<DType, DType>> narrow_operands(const Contraction& product) {
  const std::optional<DType> a = narrow_integers(product, 0);
  const std::optional<DType> b = narrow_integers(product, 1);
  if (!a || !b) return std::nullopt;
  // The low bits of a product do not depend on signs.
  if (a == product.dtype)
    return itemsize(*a) == 1 ? std::pair(uint8, int8) : std::pair(int16, int16);
  const double greatest =
      std::ldexp(static_cast<double>(product.k.size()), 8 * (itemsize(*a) + itemsize(*b)));
  const bool may_wrap = is_integer(product.dtype) && itemsize(product.dtype) == 4;
  if (a == uint16 || b == uint16 ||
      (!may_wrap && greatest > std::numeric_limits<std::int32_t>::max()))
    return std::nullopt;
  return std::pair(*a, *b);
}

}  // namespace

std::vector<Microkernel> microkernels_for(const Contraction& product) {
  const DType dtype = product.dtype;
  std::vector<Microkernel> kernels;
  if (const auto narrow = narrow_operands(product)) {
    kernels = find_narrow_microkernels(narrow->first, narrow->second);
  } else if (dtype == bfloat16) {
    kernels = find_narrow_microkernels(dtype, dtype);
  }
  kernels.push_back(find_microkernel(sum_type(dtype)));
  return kernels;
}

bool has_faster_microkernel(const Contraction& product) {
  const std::int64_t rows = std::min(product.m.size(), product.n.size());
  if (rows < (product.dtype == bfloat16 ? kLeastFastBFloat16Rows : kLeastFastIntegerRows))
    return false;
  const std::vector<Microkernel> kernels = microkernels_for(product);
  const double ratio = kernels.front().speed / kernels.back().speed;
  return ratio >= kFastRatio || (ratio > 1 && rows >= kLeastRows);
}

}  // namespace plait::cpu

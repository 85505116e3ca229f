// Each format as a formula over its parts, which every backend fuses into the product that reads
// it.
#include <utility>

#include "base/dtypes.h"
#include "base/shapes.h"
#include "graph/record.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/settings.h"
#include "quantized/access.h"
#include "quantized/fields.h"
#include "quantized/float8.h"
#include "tensor/access.h"

namespace plait {
namespace {

using namespace quantized;

Tensor integers_of(const Format& format, const Tensors& parts, const Shape& shape) {
  if (format.bits == 8) return reshape(parts[codes], shape);
  Tensor low = reshape(fields_of(parts[codes], 4, kNibbleRun), shape);
  if (format.bits == 4) return low;
  return std::move(low) | reshape(fields_of(parts[high_bits], format.bits - 4, kHighBitsRun), shape)
                              << 4;
}

/// Of shape (blocks, groups, group).
Tensor from_blocks(const Format& format, const Tensors& parts, DType dtype) {
  const std::int64_t blocks = parts[scales].size();
  const std::int64_t groups = format.block / format.group;
  const auto factor = [&](Part of_block, Part of_group) {
    Tensor own = astype(reshape(parts[of_block], {blocks, 1, 1}), dtype);
    if (!format.has_groups()) return own;
    return std::move(own) * astype(reshape(parts[of_group], {blocks, groups, 1}), dtype);
  };
  Tensor x = astype(integers_of(format, parts, {blocks, groups, format.group}), dtype);
  if (format.zero != 0) x = std::move(x) - format.zero;
  x = std::move(x) * factor(scales, group_scales);
  if (!format.has_offsets) return x;
  Tensor offset = factor(offsets, group_offsets);
  return format.has_groups() ? std::move(x) - std::move(offset) : std::move(x) + std::move(offset);
}

}  // namespace

Tensor dequantize(const Quantized& weights) {
  if (const Tensor& formula = QuantizedAccess::formula(weights);
      formula.has_value() && fusion_enabled()) {
    return wrap(graph::duplicate(node_of(formula)));
  }
  const Format& format = format_of(weights);
  const DType dtype = weights.dtype();
  Tensor x = astype(format.is_float8()
                        ? from_float8(parts_of(weights)[codes], format.fraction_bits)
                        : from_blocks(format, parts_of(weights), is_half(dtype) ? dtype : float32),
                    dtype);
  {
    const graph::Lock lock(node_of(x));
    node_of(x)->is_unpacked = true;
    node_of(x)->pending = {};  // It ends in a product's prologue, and is no reason to cut a chain.
  }
  return reshape(std::move(x), weights.shape());
}

}  // namespace plait

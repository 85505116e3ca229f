// Choosing the codes. Blocks of 32 have the ones that GGUF's reference gives. For the others each
// group tries a few scales, and keeps that of the least squared error.
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/autograd.h"
#include "plait/evaluation.h"
#include "plait/indexing.h"
#include "quantized/access.h"
#include "quantized/fields.h"
#include "quantized/float8.h"

namespace plait {
namespace {

using namespace quantized;

/// The trials stretch a group's range over this many codes more and fewer than there are, in steps.
constexpr double kMostStretch = 1;
constexpr int kStretchSteps = 5;

Tensor inverse_of(const Tensor& x) { return where(x == 0, 0, 1 / x); }

/// The element of each row that is furthest from zero.
Tensor peak_of(const Tensor& x) { return take_along_axis(x, argmax(abs(x), -1, keepdims), -1); }

Tensor sum_of(Tensor x) { return sum(std::move(x), -1, keepdims); }

/// `x` has a row for each block. The codes are left as floats.
Tensors round_blocks(const Format& format, const Tensor& x) {
  const int highest = (1 << format.bits) - 1;
  Tensors parts(kParts);
  if (format.bits == 8) {
    parts[scales] = max(abs(x), -1, keepdims) / 127;
    const Tensor scaled = x * inverse_of(parts[scales]);
    // Halves go away from zero.
    parts[codes] = trunc(scaled) + trunc(2 * (scaled - trunc(scaled)));
  } else if (format.has_offsets) {
    parts[offsets] = min(x, -1, keepdims);
    parts[scales] = (max(x, -1, keepdims) - parts[offsets]) / highest;
    parts[codes] = minimum(trunc((x - parts[offsets]) * inverse_of(parts[scales]) + 0.5), highest);
  } else {
    parts[scales] = peak_of(x) / -format.zero;
    parts[codes] = minimum(trunc(x * inverse_of(parts[scales]) + (format.zero + 0.5)), highest);
  }
  return parts;
}

/// For each group, `code * scale - drop`.
struct Fit {
  Tensor scale;
  Tensor drop;
  Tensor error;
};

/// The least squares for these codes. A drop cannot be negative.
Fit fit_to(const Tensor& x, const Tensor& code, bool has_drop) {
  const Tensor products = sum_of(x * code);
  const Tensor squares = sum_of(code * code);
  Fit fit{products * inverse_of(squares), zeros_like(products)};
  if (has_drop) {
    const Tensor mean_x = mean(x, -1, keepdims);
    const Tensor mean_code = mean(code, -1, keepdims);
    const std::int64_t count = x.shape(-1);
    const Tensor slope = (products - mean_x * mean_code * count) *
                         inverse_of(squares - mean_code * mean_code * count);
    fit.drop = maximum(slope * mean_code - mean_x, 0);
    fit.scale = where(fit.drop > 0, slope, fit.scale);
  }
  fit.error = sum_of(square(code * fit.scale - fit.drop - x));
  return fit;
}

Tensor nearest_codes(const Format& format, Tensor scaled) {
  return clip(round(std::move(scaled)), -format.zero, (1 << format.bits) - 1 - format.zero);
}

Fit best_fit(const Format& format, const Tensor& x) {
  const Tensor low = format.has_offsets ? minimum(min(x, -1, keepdims), 0)
                                        : zeros_like(x[{ellipsis, Slice(0, 1)}]);
  const Tensor per_range =
      inverse_of(format.has_offsets ? max(x, -1, keepdims) - low : -peak_of(x));
  const int span = format.has_offsets ? (1 << format.bits) - 1 : format.zero;
  Fit best;
  for (int step = -kStretchSteps; step <= kStretchSteps; ++step) {
    const Tensor factor = per_range * (span + kMostStretch * step / kStretchSteps);
    const Fit fit = fit_to(x, nearest_codes(format, (x - low) * factor), format.has_offsets);
    if (!best.error.has_value()) best = fit;
    const Tensor is_better = fit.error < best.error;
    best = {where(is_better, fit.scale, best.scale), where(is_better, fit.drop, best.drop),
            minimum(fit.error, best.error)};
    eval(best.scale, best.drop, best.error);
  }
  return best;
}

/// `x` is of shape (blocks, groups, group).
Tensors round_groups(const Format& format, const Tensor& x) {
  const Fit fit = best_fit(format, x);
  Tensors parts(kParts);
  // Gives the values as their two parts will have them.
  const auto split = [&](const Tensor& values, Part of_block, Part of_group) {
    const Tensor rows = squeeze(values, -1);
    const int least = format.has_offsets ? 0 : -128;
    const int most = format.has_offsets ? 63 : 127;
    const Tensor unit = format.has_offsets ? max(rows, -1, keepdims) / most : peak_of(rows) / least;
    parts[of_block] = astype(astype(unit, float16), float32);
    parts[of_group] = clip(round(rows * inverse_of(parts[of_block])), least, most);
    return expand_dims(parts[of_block] * parts[of_group], -1);
  };
  const Tensor scale = split(fit.scale, scales, group_scales);
  const Tensor raised = format.has_offsets ? x + split(fit.drop, offsets, group_offsets) : x;
  parts[codes] = nearest_codes(format, raised * inverse_of(scale)) + format.zero;
  return parts;
}

Tensors parts_for(const Format& format, const Tensor& x) {
  const std::int64_t blocks = x.size() / format.block;
  Tensors parts =
      format.has_groups()
          ? round_groups(format, reshape(x, {blocks, format.block / format.group, format.group}))
          : round_blocks(format, reshape(x, {blocks, format.block}));
  if (format.bits == 8) return parts;
  const Tensor integers = astype(std::move(parts[codes]), uint8);
  parts[codes] = bytes_of(integers, 4, kNibbleRun);
  if (format.bits > 4) parts[high_bits] = bytes_of(integers >> 4, format.bits - 4, kHighBitsRun);
  return parts;
}

/// A block with an infinity or a NaN in it may come back as anything that is not finite.
void check_range(const Tensor& x, const Quantized& packed) {
  const std::int64_t block = format_of(packed).block;
  const Shape shape{x.size() / block, block};
  const Tensor given = reshape(detach(x), shape);
  Tensor is_lost = all(isfinite(given), 1, keepdims) & ~isfinite(reshape(packed, shape));
  if (!any(is_lost).item<bool>()) return;
  fail<OverflowError>("quantize: {} cannot hold a number as large as {:g}; scale the values first",
                      packed.format(), max(where(std::move(is_lost), abs(given), 0)).item());
}

}  // namespace

Quantized quantize(const Tensor& x, std::string_view format) {
  const Format& chosen = format_named("quantize", format);
  if (!is_real_floating(x.dtype()))
    fail<DTypeError>("quantize: takes real floats, not {}", x.dtype());
  if (!chosen.is_float8() && (x.ndim() == 0 || x.shape(-1) % chosen.block != 0)) {
    fail<ShapeError>("quantize: {} takes a last axis that is a multiple of {}, and not shape {}",
                     chosen.name, chosen.block, x.shape());
  }
  const Tensor floats = astype(detach(x), float32);
  Tensors parts = chosen.is_float8() ? Tensors{to_float8(floats, chosen.fraction_bits)}
                                     : parts_for(chosen, floats);
  parts.resize(kParts);
  for (int i = 0; i < kParts; ++i) {
    if (chosen.count(i) == 0) continue;
    Shape shape = x.shape();
    if (!shape.empty()) shape.back() = shape.back() / chosen.block * chosen.count(i);
    parts[i] = contiguous(reshape(astype(std::move(parts[i]), chosen.dtype(i)), shape));
    eval(parts[i]);
  }
  Quantized packed = QuantizedAccess::make(chosen, std::move(parts), x.dtype());
  check_range(x, packed);
  return packed;
}

}  // namespace plait

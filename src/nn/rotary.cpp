#include <cmath>
#include <utility>

#include "nn/checks.h"
#include "nn/windows.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/nn/transformer.h"

namespace plait::nn {
namespace {

constexpr std::string_view kName = "rotary";
constexpr double kUsualBase = 10'000;

/// In the widest float, since an angle's error grows with the position.
Tensor precise(Tensor x) {
  if (is_complex(x.dtype())) fail_dtype(kName, x.dtype());
  const DType dtype = nearest(float64, x);
  return astype(std::move(x), dtype);
}

Tensor frequencies_for(const Tensor& x, const RotaryOptions& options) {
  const Tensor& given = options.frequencies;
  const std::int64_t dims =
      options.dims.value_or(given.has_value() ? 2 * given.size() : x.shape(-1));
  if (dims < 0 || dims > x.shape(-1) || dims % 2 != 0)
    fail<ShapeError>("{}: a width of {} has no {} elements in pairs", kName, x.shape(-1), dims);
  if (given.has_value()) {
    if (options.base) fail<ValueError>("{}: give either a base or frequencies", kName);
    check_member(kName, "tensor of frequencies", given, {dims / 2}, x);
    return precise(given);
  }
  const double base = options.base.value_or(kUsualBase);
  if (!(base > 0)) fail<ValueError>("{}: a base of {} is not above zero", kName, base);
  return exp(precise(positions(x, dims / 2, 0)) *
             (-2 * std::log(base) / static_cast<double>(dims)));
}

Tensor positions_for(const Tensor& x, const RotaryOptions& options) {
  const Tensor& given = options.positions;
  if (!given.has_value()) return precise(positions(x, x.shape(-2), 0)) + options.offset;
  check_same_device(kName, *node_of(x), *node_of(given));
  if (!broadcasts_to(given.shape(), sub_shape(x.shape(), 0, x.ndim() - 1))) {
    fail<ShapeError>("{}: positions of shape {} do not fit (..., length) of {}", kName,
                     given.shape(), x.shape());
  }
  return precise(given) + options.offset;
}

/// With the two of each pair along an axis of their own, a turn is elementwise.
Tensor turned(Tensor x, const Tensor& angles, bool interleaved) {
  const Shape shape = x.shape();
  const DType dtype = floating(x.dtype());
  const int pair = interleaved ? -1 : -2;
  const std::int64_t half = shape.back() / 2;
  const Tensor pairs = reshape(
      widened(kName, std::move(x)),
      joined(sub_shape(shape, 0, shape.size() - 1), interleaved ? Shape{half, 2} : Shape{2, half}));
  const auto table = [&](Tensor values) {
    return expand_dims(astype(std::move(values), pairs.dtype()), pair);
  };
  const Tensor sine = table(sin(angles));
  const Tensor signed_sine = where(positions(pairs, 2, -1 - pair) == 0, -sine, sine);
  return reshape(astype(pairs * table(cos(angles)) + flip(pairs, pair) * signed_sine, dtype),
                 shape);
}

}  // namespace

Tensor rotary(Tensor x, const RotaryOptions& options) {
  if (x.ndim() < 2) fail<ShapeError>("{}: shape {} is not (..., length, width)", kName, x.shape());
  const Tensor angles = expand_dims(positions_for(x, options), -1) * frequencies_for(x, options);
  const std::int64_t dims = 2 * angles.shape(-1);
  if (dims == x.shape(-1)) return turned(std::move(x), angles, options.interleaved);
  return concat({turned(x[{ellipsis, Slice(0, dims)}], angles, options.interleaved),
                 x[{ellipsis, Slice(dims, {})}]},
                -1);
}

}  // namespace plait::nn

// Layers that only rearrange elements.
#include <algorithm>
#include <utility>

#include "nn/checks.h"
#include "plait/nn/layers.h"

namespace plait::nn {
namespace {

/// With `extents` in place of the axes from `first` up to `last`.
Tensor with_axes(Tensor x, int first, int last, const Shape& extents) {
  const Shape shape =
      joined(joined(sub_shape(x.shape(), 0, first), extents), sub_shape(x.shape(), last, x.ndim()));
  return reshape(std::move(x), shape);
}

Shape image_shape(std::string_view name, const Tensor& x, std::int64_t factor) {
  resolve_sizes(name, "factor", factor, 1, 1);
  if (x.ndim() < 3)
    fail<ShapeError>("{}: shape {} is not (..., channels, height, width)", name, x.shape());
  return sub_shape(x.shape(), x.ndim() - 3, x.ndim());
}

}  // namespace

Tensor Flatten::forward(Tensor x) const {
  const int from = resolve_axis("flatten", first, x.ndim());
  const int to = resolve_axis("flatten", last, x.ndim()) + 1;
  if (from >= to) fail<AxisError>("flatten: axis {} comes after axis {}", first, last);
  const std::int64_t count = element_count(sub_shape(x.shape(), from, to));
  return with_axes(std::move(x), from, to, {count});
}

Tensor flatten(Tensor x) {
  if (x.ndim() == 0) fail<ShapeError>("flatten: a 0-d tensor has no batch");
  return x.ndim() == 1 ? expand_dims(std::move(x), 1) : Flatten().forward(std::move(x));
}

Tensor Unflatten::forward(Tensor x) const {
  const int at = resolve_axis("unflatten", axis, x.ndim());
  Shape known = extents;
  auto* open = std::ranges::find(known, -1);
  if (open != known.end()) *open = 1;
  check_shape("unflatten", known);
  if (open != known.end()) *open = x.shape(at) / std::max<std::int64_t>(element_count(known), 1);
  if (element_count(known) != x.shape(at))
    fail<ShapeError>("unflatten: axis {} of {} does not make {}", axis, x.shape(), extents);
  return with_axes(std::move(x), at, at + 1, known);
}

Tensor pixel_shuffle(Tensor x, std::int64_t factor) {
  const Shape image = image_shape("pixel_shuffle", x, factor);
  if (image[0] % (factor * factor) != 0)
    fail<ShapeError>("pixel_shuffle: {} channels make no squares of side {}", image[0], factor);
  const int lead = x.ndim() - 3;
  x = with_axes(std::move(x), lead, lead + 1, {image[0] / (factor * factor), factor, factor});
  return with_axes(moveaxis(std::move(x), {-4, -3}, {-3, -1}), lead + 1, lead + 5,
                   {image[1] * factor, image[2] * factor});
}

Tensor pixel_unshuffle(Tensor x, std::int64_t factor) {
  const Shape image = image_shape("pixel_unshuffle", x, factor);
  if (image[1] % factor != 0 || image[2] % factor != 0)
    fail<ShapeError>("pixel_unshuffle: shape {} makes no squares of side {}", x.shape(), factor);
  const int lead = x.ndim() - 3;
  x = with_axes(std::move(x), lead + 1, lead + 3,
                {image[1] / factor, factor, image[2] / factor, factor});
  return with_axes(moveaxis(std::move(x), {-3, -1}, {-4, -3}), lead, lead + 3,
                   {image[0] * factor * factor});
}

}  // namespace plait::nn

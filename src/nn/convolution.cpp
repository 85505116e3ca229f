// A convolution is one sliding product over tensors that have their channels last: the input as
// (batch, space..., group, in), and the weight as (out, taps..., group, in).
#include <algorithm>
#include <utility>

#include "nn/checks.h"
#include "nn/dense.h"
#include "nn/windows.h"
#include "ops/products.h"
#include "ops/sliding.h"
#include "tensor/promotion.h"

namespace plait::nn {
namespace {

Windows windows_for(std::string_view name, const Tensor& weight, const ConvOptions& options) {
  const int rank = weight.ndim() - 2;
  Windows windows{
      resolve_sizes(name, "kernel", Sizes(sub_shape(weight.shape(), 2, rank + 2)), rank, 1),
      resolve_sizes(name, "stride", options.stride, rank, 1),
      resolve_sizes(name, "dilation", options.dilation, rank, 1)};
  const Shape padding = resolve_sizes(name, "padding", options.padding, rank, 0);
  if (options.same && (element_count(windows.stride) != 1 || padding != Shape::filled(rank, 0)))
    fail<ValueError>("{}: 'same' padding needs a stride of 1, and no other padding", name);
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t both = options.same ? windows.span(axis) - 1 : 2 * padding[axis];
    windows.padding.push_back({both / 2, both - both / 2});
  }
  return windows;
}

/// A product pads with zeros alone, so any other padding moves from the windows to the input.
Tensor with_padding(std::string_view name, Tensor x, Windows& windows, PadMode mode) {
  if (mode == PadMode::constant) return x;
  std::vector<Padding> widths(x.ndim() - windows.rank());
  for (Padding& each : windows.padding) {
    const std::int64_t extent = x.shape(static_cast<int>(widths.size()));
    if (mode == PadMode::reflect && each.after >= extent)
      fail<ShapeError>("{}: shape {} is too small to reflect {} elements", name, x.shape(),
                       each.after);
    widths.push_back(std::exchange(each, {}));
  }
  return pad(std::move(x), widths, mode);
}

/// The product of the weight and the input.
class Form {
 public:
  /// With no positions it does not slide.
  Form(const Windows& windows, const Shape& positions) : rank_(windows.rank()) {
    for (int axis = 0; axis <= rank_; ++axis) axes_.push_back({-1, axis});
    axes_.insert(axes_.end(), {{rank_ + 1, rank_ + 1}, {0, -1}});
    for (int axis = 0; axis < positions.size(); ++axis) {
      slides_.push_back({1 + axis, static_cast<int>(axes_.size()), windows.stride[axis],
                         windows.dilation[axis], -windows.padding[axis].before, positions[axis]});
      axes_.push_back({1 + axis, 1 + axis});
    }
    axes_.push_back({rank_ + 2, rank_ + 2});
  }

  graph::ContractionForm get() const {
    return {.axes = axes_, .rank = rank_ + 3, .slides = slides_};
  }

 private:
  int rank_;
  std::vector<graph::ContractionAxis> axes_;
  std::vector<graph::Slide> slides_;
};

/// Windows of one element that leave out nothing need not slide, and so take any layout.
bool is_pointwise(const Windows& windows) {
  return element_count(windows.kernel) == 1 && element_count(windows.stride) == 1 &&
         std::ranges::none_of(windows.padding, &Padding::before);
}

Tensor channels_last(Tensor x, int rank, std::int64_t groups) {
  const int lead = x.ndim() - rank - 1;
  const Shape grouped = joined({lead == 1 ? x.shape(0) : 1, groups, x.shape(lead) / groups},
                               sub_shape(x.shape(), lead + 1, x.ndim()));
  return moveaxis(reshape(std::move(x), grouped), {1, 2}, {-2, -1});
}

/// It is this copy that the tape saves, so that the gradients need none of their own.
Tensor taps_before_channels(Tensor weight, std::int64_t groups) {
  const Shape grouped =
      joined({groups, weight.shape(0) / groups}, sub_shape(weight.shape(), 1, weight.ndim()));
  return contiguous(moveaxis(reshape(std::move(weight), grouped), {0, 2}, {-2, -1}));
}

Tensor channels_first(Tensor product, bool has_batch, Tensor bias) {
  const int rank = product.ndim() - 3;
  const Shape shape = joined(joined(sub_shape(product.shape(), 0, has_batch ? 1 : 0),
                                    {product.shape(-2) * product.shape(-1)}),
                             sub_shape(product.shape(), 1, rank + 1));
  return contiguous(biased(reshape(moveaxis(std::move(product), {-2, -1}, {1, 2}), shape),
                           std::move(bias), rank));
}

/// The weight of a transposed convolution is that of the plain one of which it is the derivative.
void check_weight(std::string_view name, int rank, const Tensor& x, const Tensor& weight,
                  std::int64_t groups, bool is_transposed) {
  check_spatial(name, x, rank);
  if (groups < 1) fail<ValueError>("{}: there cannot be {} groups", name, groups);
  const std::int64_t channels = x.shape(-rank - 1);
  if (weight.ndim() == rank + 2 && weight.shape(0) % groups == 0 && channels % groups == 0 &&
      (is_transposed ? weight.shape(0) == channels : weight.shape(1) == channels / groups)) {
    return;
  }
  fail<ShapeError>(
      "{}: an input of shape {} does not fit a weight of shape {}, ({} / groups, kernel...), in {} "
      "group{}",
      name, x.shape(), weight.shape(), is_transposed ? "in, out" : "out, in", groups,
      groups == 1 ? "" : "s");
}

Tensor convolve(std::string_view name, int rank, Tensor x, Tensor weight, Tensor bias,
                const ConvOptions& options) {
  check_weight(name, rank, x, weight, options.groups, false);
  check_member(name, "bias", bias, {weight.shape(0)}, x);
  Windows windows = windows_for(name, weight, options);
  x = with_padding(name, std::move(x), windows, options.padding_mode);
  const Shape positions = windows.positions(name, x.shape());
  const Form form(windows, is_pointwise(windows) ? Shape() : positions);
  const bool has_batch = x.ndim() == rank + 2;

  const DType dtype = product_type(result_type(x.dtype(), weight.dtype()));
  Tensor filters = taps_before_channels(astype(std::move(weight), dtype), options.groups);
  Tensor input = channels_last(astype(std::move(x), dtype), rank, options.groups);
  return channels_first(contracted(name, std::move(filters), std::move(input), form.get()),
                        has_batch, std::move(bias));
}

Tensor convolve_transposed(std::string_view name, int rank, Tensor x, Tensor weight, Tensor bias,
                           const ConvTransposeOptions& options) {
  const std::int64_t groups = options.groups;
  check_weight(name, rank, x, weight, groups, true);
  check_member(name, "bias", bias, {weight.shape(1) * groups}, x);
  const Windows windows =
      windows_for(name, weight, {options.stride, options.padding, options.dilation});
  const Shape extra = resolve_sizes(name, "output padding", options.output_padding, rank, 0);
  const Shape positions = sub_shape(x.shape(), x.ndim() - rank, x.ndim());
  const bool has_batch = x.ndim() == rank + 2;
  Shape shape{has_batch ? x.shape(0) : 1};
  for (int axis = 0; axis < rank; ++axis) {
    if (extra[axis] >= std::max(windows.stride[axis], windows.dilation[axis])) {
      fail<ValueError>("{}: an output padding of {} is below neither the stride nor the dilation",
                       name, extra[axis]);
    }
    check_shape(name, {positions[axis], windows.stride[axis]});
    shape.push_back((positions[axis] - 1) * windows.stride[axis] + windows.span(axis) +
                    extra[axis] - 2 * windows.padding[axis].before);
    if (shape.back() < 1 || positions[axis] == 0) {
      fail<ShapeError>("{}: shape {}, with a kernel of {} and a padding of {}, leaves no result",
                       name, x.shape(), windows.kernel, options.padding.values);
    }
  }
  shape = joined(shape, {groups, weight.shape(1)});
  check_shape(name, shape);

  const DType dtype = product_type(result_type(x.dtype(), weight.dtype()));
  auto [input, filters] =
      as_tensors(name, std::move(x), std::move(weight), dtype == bool_ ? int32 : dtype);
  Tensor product = sliding_by_b(name, Form(windows, positions).get(),
                                channels_last(std::move(input), rank, groups),
                                taps_before_channels(std::move(filters), groups), shape);
  return channels_first(astype(std::move(product), dtype), has_batch, std::move(bias));
}

}  // namespace

Tensor conv1d(Tensor x, Tensor weight, Tensor bias, const ConvOptions& options) {
  return convolve("conv1d", 1, std::move(x), std::move(weight), std::move(bias), options);
}

Tensor conv2d(Tensor x, Tensor weight, Tensor bias, const ConvOptions& options) {
  return convolve("conv2d", 2, std::move(x), std::move(weight), std::move(bias), options);
}

Tensor conv3d(Tensor x, Tensor weight, Tensor bias, const ConvOptions& options) {
  return convolve("conv3d", 3, std::move(x), std::move(weight), std::move(bias), options);
}

Tensor conv_transpose1d(Tensor x, Tensor weight, Tensor bias, const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose1d", 1, std::move(x), std::move(weight),
                             std::move(bias), options);
}

Tensor conv_transpose2d(Tensor x, Tensor weight, Tensor bias, const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose2d", 2, std::move(x), std::move(weight),
                             std::move(bias), options);
}

Tensor conv_transpose3d(Tensor x, Tensor weight, Tensor bias, const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose3d", 3, std::move(x), std::move(weight),
                             std::move(bias), options);
}

}  // namespace plait::nn

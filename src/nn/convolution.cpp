// A convolution is one Contraction of the weight with a view of sliding windows.
#include <utility>

#include "nn/checks.h"
#include "nn/dense.h"
#include "nn/windows.h"
#include "ops/products.h"

namespace plait::nn {
namespace {

Windows windows_for(std::string_view name, const Shape& kernel, const ConvOptions& options) {
  const int rank = kernel.size();
  Windows windows{resolve_sizes(name, "kernel", Sizes(kernel), rank, 1),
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

Tensor convolve(std::string_view name, int rank, Tensor x, Tensor weight, Tensor bias,
                const ConvOptions& options) {
  check_spatial(name, x, rank);
  const std::int64_t groups = options.groups;
  const int lead = x.ndim() - rank - 1;
  if (groups < 1) fail<ValueError>("{}: there cannot be {} groups", name, groups);
  if (weight.ndim() != rank + 2 || weight.shape(0) % groups != 0 || x.shape(lead) % groups != 0 ||
      weight.shape(1) != x.shape(lead) / groups) {
    fail<ShapeError>(
        "{}: an input of shape {} does not fit a weight of shape {}, (out, in / groups, "
        "kernel...), "
        "in {} group{}",
        name, x.shape(), weight.shape(), groups, groups == 1 ? "" : "s");
  }
  const std::int64_t channels = weight.shape(0);
  check_member(name, "bias", bias, {channels}, x);
  const Windows windows = windows_for(name, sub_shape(weight.shape(), 2, rank + 2), options);

  // Cast before the windows repeat each element. The axes become (batch, group, in, positions...,
  // taps...) and (group, out, in, taps...).
  const DType dtype = product_type(result_type(x.dtype(), weight.dtype()));
  const Shape batch = sub_shape(x.shape(), 0, lead);
  const Shape grouped =
      joined(joined(batch, {groups, weight.shape(1)}), sub_shape(x.shape(), lead + 1, x.ndim()));
  Tensor patches = windows.over(name, reshape(astype(std::move(x), dtype), grouped), 0);
  const Shape positions = sub_shape(patches.shape(), lead + 2, lead + 2 + rank);
  const Shape filters = joined({groups, channels / groups, weight.shape(1)}, windows.kernel);

  std::vector<graph::ContractionAxis> axes;
  if (lead == 1) axes.push_back({-1, 0});
  axes.insert(axes.end(), {{0, lead}, {1, -1}});
  for (int axis = 0; axis < rank; ++axis) axes.push_back({-1, lead + 2 + axis});
  axes.push_back({2, lead + 1});
  for (int axis = 0; axis < rank; ++axis) axes.push_back({3 + axis, lead + 2 + rank + axis});
  Tensor product = contracted(name, reshape(std::move(weight), filters), std::move(patches),
                              {axes, lead + 2 + rank});
  return biased(reshape(std::move(product), joined(joined(batch, {channels}), positions)),
                std::move(bias), rank);
}

}  // namespace

Tensor conv1d(Tensor x, Tensor weight, Tensor bias, const ConvOptions& options) {
  return convolve("conv1d", 1, std::move(x), std::move(weight), std::move(bias), options);
}

Tensor conv2d(Tensor x, Tensor weight, Tensor bias, const ConvOptions& options) {
  return convolve("conv2d", 2, std::move(x), std::move(weight), std::move(bias), options);
}

}  // namespace plait::nn

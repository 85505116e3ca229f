// The layers as functions.
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "nn_arguments.h"
#include "parameters.h"
#include "quantized.h"

#include <functional>

namespace plait::python {
namespace {

using Padding = Like<Shape, "plait._types.ShapeLike | str">;
using PooledSize = Like<Shape, "plait._types.ShapeLike | collections.abc.Sequence[int | None]">;
using Factors = Like<std::vector<double>, "float | collections.abc.Sequence[float] | None">;
using Axis = Like<int, "int">;
using nn::Sizes;

void bind_convolutions(nb::module_& m) {
  for (const auto& [name, conv] :
       {std::pair("conv1d", &nn::conv1d), {"conv2d", &nn::conv2d}, {"conv3d", &nn::conv3d}}) {
    m.def(
        name,
        [function = conv](TensorLike x, TensorLike weight, MaybeTensor bias, ShapeLike stride,
                          Padding padding, ShapeLike dilation, std::int64_t groups,
                          std::string_view mode) {
          nn::ConvOptions options{Sizes(*stride), 0, Sizes(*dilation), groups};
          options.padding_mode =
              choice<PadMode>(mode, {"zeros", "replicate", "reflect", "circular"});
          if (nb::isinstance<nb::str>(padding.object)) {
            options.same = choice<bool>(nb::cast<std::string>(padding.object), {"valid", "same"});
          } else {
            options.padding = Sizes(*padding);
          }
          return call(function, gathered(x, weight, bias), options);
        },
        "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
        "groups"_a = 1, "padding_mode"_a = "zeros",
        "Cross-correlates (batch, channels, space...) with a weight of (out, in / groups, "
        "kernel...). The padding may be 'same'.");
  }
  for (const auto& [name, conv] : {std::pair("conv_transpose1d", &nn::conv_transpose1d),
                                   {"conv_transpose2d", &nn::conv_transpose2d},
                                   {"conv_transpose3d", &nn::conv_transpose3d}}) {
    m.def(
        name,
        [function = conv](TensorLike x, TensorLike weight, MaybeTensor bias, ShapeLike stride,
                          ShapeLike padding, ShapeLike output_padding, std::int64_t groups,
                          ShapeLike dilation) {
          return call(function, gathered(x, weight, bias),
                      nn::ConvTransposeOptions{Sizes(*stride), Sizes(*padding),
                                               Sizes(*output_padding), Sizes(*dilation), groups});
        },
        "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0,
        "output_padding"_a = 0, "groups"_a = 1, "dilation"_a = 1,
        "The gradient of a convolution with respect to its input, as a layer that makes space "
        "larger. The weight is (in, out / groups, kernel...).");
  }
}

Shape pooled_size(PooledSize size, const Tensor& x) {
  if (!is_list(size.object)) return *size;
  nb::list extents;
  int axis = -static_cast<int>(nb::len(size.object));
  for (const nb::handle each : size.object) {
    each.is_none() ? extents.append(x.shape(axis)) : extents.append(each);
    ++axis;
  }
  return convert<Shape>(extents);
}

void bind_pooling(nb::module_& m) {
  const auto options_of = [](ShapeLike stride, ShapeLike padding, bool ceil_mode, bool counts) {
    const std::optional<Shape> step = stride.optional();
    return nn::PoolOptions{step ? std::optional(Sizes(*step)) : std::nullopt, Sizes(*padding),
                           ceil_mode, counts};
  };
  for (const auto& [name, pool] : {std::pair("max_pool1d", &nn::max_pool1d),
                                   {"max_pool2d", &nn::max_pool2d},
                                   {"max_pool3d", &nn::max_pool3d}}) {
    m.def(
        name,
        [=, function = pool](TensorLike x, ShapeLike kernel, ShapeLike stride, ShapeLike padding,
                             ShapeLike dilation, bool ceil_mode) {
          nn::PoolOptions options = options_of(stride, padding, ceil_mode, true);
          options.dilation = Sizes(*dilation);
          return call(function, gathered(x), Sizes(*kernel), options);
        },
        "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = 1,
        nb::kw_only(), "ceil_mode"_a = false, "The largest element of each window.");
  }
  for (const auto& [name, pool] : {std::pair("avg_pool1d", &nn::avg_pool1d),
                                   {"avg_pool2d", &nn::avg_pool2d},
                                   {"avg_pool3d", &nn::avg_pool3d}}) {
    m.def(
        name,
        [=, function = pool](TensorLike x, ShapeLike kernel, ShapeLike stride, ShapeLike padding,
                             bool ceil_mode, bool counts) {
          return call(function, gathered(x), Sizes(*kernel),
                      options_of(stride, padding, ceil_mode, counts));
        },
        "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "ceil_mode"_a = false,
        "count_include_pad"_a = true, "The mean of each window.");
  }
  for (const auto& [name, pool] : {std::pair("adaptive_max_pool1d", &nn::adaptive_max_pool1d),
                                   {"adaptive_max_pool2d", &nn::adaptive_max_pool2d},
                                   {"adaptive_max_pool3d", &nn::adaptive_max_pool3d},
                                   {"adaptive_avg_pool1d", &nn::adaptive_avg_pool1d},
                                   {"adaptive_avg_pool2d", &nn::adaptive_avg_pool2d},
                                   {"adaptive_avg_pool3d", &nn::adaptive_avg_pool3d}}) {
    m.def(
        name,
        [function = pool](TensorLike x, PooledSize size) {
          const auto own = gathered(x);
          return call(function, own, Sizes(pooled_size(size, own[0])));
        },
        "x"_a, "output_size"_a,
        "Pools with whatever windows give a result of this size. None keeps an axis's own.");
  }
}

nn::Resize resize_of(std::string_view mode, bool aligns) {
  position_among(mode, {"nearest", "linear", "bilinear", "trilinear", "bicubic"});
  if (mode == "bicubic") return aligns ? nn::Resize::cubic_aligned : nn::Resize::cubic;
  if (mode != "nearest") return aligns ? nn::Resize::aligned : nn::Resize::linear;
  if (aligns) throw ValueError("interpolate: 'nearest' has no corners to align");
  return nn::Resize::nearest;
}

void bind_reshaping(nb::module_& m) {
  m.def(
      "interpolate",
      [](TensorLike x, ShapeLike size, Factors factors, std::string_view mode,
         std::optional<bool> aligns) {
        if (size.object.is_none() == factors.object.is_none())
          throw ValueError("interpolate: give either a size or a scale_factor");
        const nn::Resize how = resize_of(mode, aligns.value_or(false));
        if (factors.object.is_none()) return call(nn::interpolate, gathered(x), Sizes(*size), how);
        if (is_list(factors.object))
          return call(std::bind_front(&nn::Upsample::forward,
                                      nn::Upsample(number("interpolate", factors), how)),
                      gathered(x));
        return call(std::bind_front(&nn::Upsample::forward,
                                    nn::Upsample(number("interpolate", Real{factors.object}), how)),
                    gathered(x));
      },
      "x"_a, "size"_a = nb::none(), "scale_factor"_a = nb::none(), "mode"_a = "nearest",
      "align_corners"_a = nb::none(),
      "Resizes the axes after the batch and the channels. With a factor, the new pixels are "
      "`1 / scale_factor` apart.");
  for (const auto& [name, rearrange, factor, doc] :
       {std::tuple("pixel_shuffle", &nn::pixel_shuffle, "upscale_factor",
                   "Makes a square of pixels of each run of channels."),
        {"pixel_unshuffle", &nn::pixel_unshuffle, "downscale_factor",
         "Makes a run of channels of each square of pixels."}}) {
    m.def(
        name,
        [blamed = name, function = rearrange](TensorLike x, Offset side) {
          return function(*x, number(blamed, side));
        },
        "x"_a, nb::arg(factor), doc);
  }
  m.def(
      "flatten",
      [](TensorLike x, Axis from, Axis to) {
        const nn::Flatten layer(number("flatten", from), number("flatten", to));
        return layer.first == 1 && layer.last == -1 ? nn::flatten(*x) : layer(*x);
      },
      "x"_a, "start_dim"_a = 1, "end_dim"_a = -1, "Joins axes: by default, all after the first.");
  m.def(
      "unflatten",
      [](TensorLike x, Axis axis, ShapeLike extents) {
        return nn::Unflatten(number("unflatten", axis), *extents).forward(*x);
      },
      "x"_a, "dim"_a, "unflattened_size"_a, "Cuts an axis into several. One extent may be -1.");
}

void bind_activations(nb::module_& m) {
  for (const auto& [name, activation, doc] :
       {std::tuple("hardsigmoid", &nn::hardsigmoid, "`relu6(x + 3) / 6`"),
        {"logsigmoid", &nn::logsigmoid, "`log(sigmoid(x))`, without overflow."},
        {"softsign", &nn::softsign, "`x / (1 + abs(x))`"}}) {
    m.def(name, [function = activation](TensorLike x) { return function(*x); }, "x"_a, doc);
  }
  m.def(
      "hardtanh",
      [](TensorLike x, Real min, Real max) {
        return nn::hardtanh(*x, number("hardtanh", min), number("hardtanh", max));
      },
      "x"_a, "min_val"_a = -1.0, "max_val"_a = 1.0, "Clips, with no gradient at either bound.");
  m.def(
      "celu", [](TensorLike x, Real alpha) { return nn::celu(*x, number("celu", alpha)); }, "x"_a,
      "alpha"_a = 1.0, "`x`, or `alpha * expm1(x / alpha)` where it is below zero.");
  m.def(
      "glu", [](TensorLike x, Axis axis) { return nn::glu(*x, number("glu", axis)); }, "x"_a,
      "dim"_a = -1, "The first half of an axis, times the sigmoid of the second.");
  // As `x += y` does, it replaces the history too. `x[...] = y` would pass zeros to the old one.
  m.def("_overwrite", [](Alias& x, TensorLike y) {
    const auto update = [&x, value = *y] { x.update("inplace", value); };
    x.is_view() || x.is_shared() ? writing(std::cref(update)) : update();
  });
  m.def("_softplus", [](TensorLike x, Real beta, Real threshold) {
    return nn::Softplus(number("Softplus", beta), number("Softplus", threshold)).forward(*x);
  });
  m.def("_channel_prelu", [](TensorLike x, TensorLike weight) {
    return std::apply(nn::detail::channel_prelu, gathered(x, weight));
  });
}

void bind_norms(nb::module_& m) {
  m.def(
      "layer_norm",
      [](TensorLike x, ShapeLike shape, MaybeTensor weight, MaybeTensor bias, double eps) {
        auto [own, scale, shift] = gathered(x, weight, bias);
        return nn::layer_norm(std::move(own), Sizes(*shape), scale, shift, eps);
      },
      "x"_a, "normalized_shape"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5,
      "Brings the last axes to a mean of 0 and a variance of 1, then scales and shifts.");
  m.def(
      "rms_norm",
      [](TensorLike x, ShapeLike shape, MaybeTensor weight, std::optional<double> eps) {
        auto [own, scale] = gathered(x, weight);
        return nn::rms_norm(std::move(own), Sizes(*shape), scale, eps);
      },
      "x"_a, "normalized_shape"_a, "weight"_a = nb::none(), "eps"_a = nb::none(),
      "Brings the last axes to a mean square of 1, then scales.");
  const auto with_running = [](decltype(&nn::batch_norm) function) {
    return [function](TensorLike x, OptionalParameter running_mean, OptionalParameter running_var,
                      MaybeTensor weight, MaybeTensor bias, bool training, double momentum,
                      double eps) {
      const auto tensors = gathered(x, weight, bias);
      const std::array running{*running_mean, *running_var};
      Tensor result;
      const auto work = [&] {
        result = function(tensors[0], running[0], running[1], tensors[1], tensors[2],
                          {training, momentum, eps});
      };
      training ? changing(work) : work();
      return result;
    };
  };
  m.def("batch_norm", with_running(nn::batch_norm), "x"_a, "running_mean"_a.none(),
        "running_var"_a.none(), "weight"_a = nb::none(), "bias"_a = nb::none(),
        "training"_a = false, "momentum"_a = 0.1, "eps"_a = 1e-5,
        "Normalises over all axes but the second. In training it takes the batch's statistics, and "
        "moves the running ones towards them.");
  m.def("instance_norm", with_running(nn::instance_norm), "x"_a, "running_mean"_a = nb::none(),
        "running_var"_a = nb::none(), "weight"_a = nb::none(), "bias"_a = nb::none(),
        "use_input_stats"_a = true, "momentum"_a = 0.1, "eps"_a = 1e-5,
        "`batch_norm` over space alone. The running statistics move towards the means over the "
        "batch.");
  m.def(
      "group_norm",
      [](TensorLike x, Offset groups, MaybeTensor weight, MaybeTensor bias, Real eps) {
        auto [own, scale, shift] = gathered(x, weight, bias);
        return nn::group_norm(std::move(own), number("group_norm", groups), scale, shift,
                              number("group_norm", eps));
      },
      "x"_a, "num_groups"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5,
      "Normalises over space and each group of channels of (batch, channels, space...).");
  m.def(
      "normalize",
      [](TensorLike x, Real p, AxesLike axes, Real eps) {
        return nn::normalize(*x, number("normalize", p), *axes, number("normalize", eps));
      },
      "x"_a, "p"_a = 2.0, "dim"_a = 1, "eps"_a = 1e-12,
      "Divides by the `p`-norm along an axis, or by `eps` if that is more.");
  m.def("_count_batch", [](ParameterLike count) { nn::detail::count_batch(*count); });
}

}  // namespace

void bind_nn_functions(nb::module_& m) {
  m.def(
      "linear",
      [](TensorLike x, TensorLike weight, MaybeTensor bias) {
        return call(nn::linear, gathered(x, weight, bias));
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "`x @ weight.T + bias`");
  m.def(
      "embedding",
      [](TensorLike indices, TensorLike weight, std::optional<std::int64_t> padding) {
        const Quantized* packed = quantized_in(weight.object);
        const auto look_up = [&](const Tensor& i, const Tensor& w) {
          return packed != nullptr ? nn::embedding(i, *packed) : nn::embedding(i, w, padding);
        };
        return call(look_up, gathered(indices, weight));
      },
      "indices"_a, "weight"_a, "padding_idx"_a = nb::none(),
      "The rows of `weight` at `indices`. The row at `padding_idx` gets no gradient.");
  m.def(
      "dropout",
      [](TensorLike x, double p, bool training, random::Generator* generator) {
        return nn::dropout(*x, p, training, or_default(generator));
      },
      "x"_a, "p"_a = 0.5, "training"_a = true, nb::kw_only(), "generator"_a = nb::none(),
      "Zeroes each element with probability `p`, and scales the others by `1 / (1 - p)`.");
  m.def(
      "channel_dropout",
      [](TensorLike x, Axis rank, Real p, bool training, random::Generator* generator) {
        return nn::channel_dropout(*x, number("channel_dropout", rank),
                                   number("channel_dropout", p), training, or_default(generator));
      },
      "x"_a, "rank"_a, "p"_a = 0.5, "training"_a = true, nb::kw_only(), "generator"_a = nb::none(),
      "`dropout` of whole channels, each of which is the last `rank` axes.");
  bind_convolutions(m);
  bind_pooling(m);
  bind_norms(m);
  bind_reshaping(m);
  bind_activations(m);
  bind_nn_sequences(m);
  bind_nn_losses(m);
}

}  // namespace plait::python

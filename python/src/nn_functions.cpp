// The layers as functions, and the losses.
#include "bindings.h"
#include "parameters.h"

namespace plait::python {
namespace {

using Padding = Like<Shape, "plait._types.ShapeLike | str">;
using nn::Sizes;

/// A function's `Operands` as tensors. None becomes a tensor with no value.
template <class... Arguments>
std::array<Tensor, sizeof...(Arguments)> gathered(Arguments... arguments) {
  const Operands all{arguments.object...};
  const auto tensor = [&]<class Argument>(Argument argument) {
    const bool is_absent = std::same_as<Argument, MaybeTensor> && argument.object.is_none();
    return is_absent ? Tensor() : all.tensor(argument.object, Use::apart);
  };
  return {tensor(arguments)...};
}

/// Calls `function(tensors..., rest...)` without the GIL.
template <class Function, std::size_t count, class... Rest>
Tensor call(const Function& function, const std::array<Tensor, count>& tensors,
            const Rest&... rest) {
  const auto unpacked = [&](const auto&... x) { return function(x..., rest...); };
  return blocking([&] { return std::apply(unpacked, tensors); }, watch_for(tensors[0].device()));
}

nn::Reduction reduction_of(std::string_view name) {
  return choice<nn::Reduction>(name, {"mean", "sum", "none", "batchmean"});
}

void bind_convolutions(nb::module_& m) {
  for (const auto& [name, conv] :
       {std::pair("conv1d", &nn::conv1d), {"conv2d", &nn::conv2d}, {"conv3d", &nn::conv3d}}) {
    m.def(
        name,
        [function = conv](TensorLike x, TensorLike weight, MaybeTensor bias, ShapeLike stride,
                          Padding padding, ShapeLike dilation, std::int64_t groups) {
          nn::ConvOptions options{Sizes(*stride), 0, Sizes(*dilation), groups};
          if (nb::isinstance<nb::str>(padding.object)) {
            options.same = choice<bool>(nb::cast<std::string>(padding.object), {"valid", "same"});
          } else {
            options.padding = Sizes(*padding);
          }
          return call(function, gathered(x, weight, bias), options);
        },
        "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
        "groups"_a = 1,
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
                             bool ceil_mode) {
          return call(function, gathered(x), Sizes(*kernel),
                      options_of(stride, padding, ceil_mode, true));
        },
        "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, nb::kw_only(),
        "ceil_mode"_a = false, "The largest element of each window.");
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
        "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, nb::kw_only(),
        "ceil_mode"_a = false, "count_include_pad"_a = true, "The mean of each window.");
  }
  for (const auto& [name, pool] : {std::pair("adaptive_max_pool1d", &nn::adaptive_max_pool1d),
                                   {"adaptive_max_pool2d", &nn::adaptive_max_pool2d},
                                   {"adaptive_avg_pool1d", &nn::adaptive_avg_pool1d},
                                   {"adaptive_avg_pool2d", &nn::adaptive_avg_pool2d}}) {
    m.def(
        name,
        [function = pool](TensorLike x, ShapeLike size) {
          return call(function, gathered(x), Sizes(*size));
        },
        "x"_a, "output_size"_a, "Pools with whatever windows give a result of this size.");
  }
  m.def(
      "interpolate",
      [](TensorLike x, ShapeLike size, std::optional<double> factor, std::string_view mode,
         bool aligns) {
        if (size.object.is_none() == !factor)
          throw ValueError("interpolate: give either a size or a scale_factor");
        const bool is_nearest =
            position_among(mode, {"nearest", "linear", "bilinear", "trilinear"}) == 0;
        if (is_nearest && aligns)
          throw ValueError("interpolate: 'nearest' has no corners to align");
        const nn::Resize how = is_nearest ? nn::Resize::nearest
                               : aligns   ? nn::Resize::aligned
                                          : nn::Resize::linear;
        if (factor) return call(nn::Upsample(*factor, how), gathered(x));
        return call(nn::interpolate, gathered(x), Sizes(*size), how);
      },
      "x"_a, "size"_a = nb::none(), "scale_factor"_a = nb::none(), "mode"_a = "nearest",
      "align_corners"_a = false,
      "Resizes the axes after the batch and the channels. With a factor, the new pixels are "
      "`1 / scale_factor` apart.");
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
  m.def(
      "batch_norm",
      [](TensorLike x, OptionalParameter running_mean, OptionalParameter running_var,
         MaybeTensor weight, MaybeTensor bias, bool training, double momentum, double eps) {
        const auto tensors = gathered(x, weight, bias);
        const std::array running{*running_mean, *running_var};
        Tensor result;
        const auto work = [&] {
          result = nn::batch_norm(tensors[0], running[0], running[1], tensors[1], tensors[2],
                                  {training, momentum, eps});
        };
        training ? changing(work) : work();
        return result;
      },
      "x"_a, "running_mean"_a.none(), "running_var"_a.none(), "weight"_a = nb::none(),
      "bias"_a = nb::none(), "training"_a = false, "momentum"_a = 0.1, "eps"_a = 1e-5,
      "Normalises over all axes but the second. In training it takes the batch's statistics, and "
      "moves the running ones towards them.");
  m.def("_count_batch", [](ParameterLike count) { nn::detail::count_batch(*count); });
}

void bind_attention(nb::module_& m) {
  m.def(
      "attention",
      [](TensorLike query, TensorLike key, TensorLike value, MaybeTensor mask, bool causal,
         double dropout, std::optional<double> scale) {
        const auto t = gathered(query, key, value, mask);
        return call(nn::attention, std::array{t[0], t[1], t[2]},
                    nn::AttentionOptions{t[3], causal, dropout, scale});
      },
      "query"_a, "key"_a, "value"_a, nb::kw_only(), "mask"_a = nb::none(), "causal"_a = false,
      "dropout"_a = 0.0, "scale"_a = nb::none(),
      "`softmax(query @ key.mT * scale) @ value`, for shapes (..., length, width). A mask of bools "
      "says where a query may look, and one of floats is added. If `causal`, the last query lines "
      "up with the last key.");
  m.def(
      "multi_head_attention",
      [](TensorLike query, TensorLike key, TensorLike value, std::int64_t heads,
         TensorLike in_weight, MaybeTensor in_bias, TensorLike out_weight, MaybeTensor out_bias,
         MaybeTensor mask, bool causal, double dropout) {
        const auto t = gathered(query, key, value, in_weight, in_bias, out_weight, out_bias, mask);
        return call(nn::multi_head_attention, std::array{t[0], t[1], t[2]}, heads,
                    nn::Projection{t[3], t[4]}, nn::Projection{t[5], t[6]},
                    nn::AttentionOptions{t[7], causal, dropout});
      },
      "query"_a, "key"_a, "value"_a, "num_heads"_a, "in_proj_weight"_a, "in_proj_bias"_a.none(),
      "out_proj_weight"_a, "out_proj_bias"_a.none(), nb::kw_only(), "mask"_a = nb::none(),
      "causal"_a = false, "dropout"_a = 0.0,
      "`attention` in several heads, between projections. The mask broadcasts to (..., heads, "
      "queries, keys).");
}

void bind_losses(nb::module_& m) {
  const auto def_loss = [&](const char* name, const char* doc, auto function,
                            const auto&... extra) {
    m.def(name, function, "x"_a, "target"_a, nb::kw_only(), "reduction"_a = "mean", extra..., doc);
  };
  using Name = std::string_view;
  def_loss("mse_loss", "The square of each error.", [](TensorLike x, TensorLike y, Name how) {
    return call(nn::mse_loss, gathered(x, y), reduction_of(how));
  });
  def_loss("l1_loss", "The size of each error.", [](TensorLike x, TensorLike y, Name how) {
    return call(nn::l1_loss, gathered(x, y), reduction_of(how));
  });
  def_loss(
      "huber_loss", "Half the square of an error up to `delta`, and a straight line from there.",
      [](TensorLike x, TensorLike y, Name how, double delta) {
        return call(nn::huber_loss, gathered(x, y), delta, reduction_of(how));
      },
      "delta"_a = 1.0);
  def_loss(
      "cross_entropy",
      "Of logits of shape (batch, classes, ...). The target holds a class for each, or "
      "probabilities.",
      [](TensorLike x, TensorLike y, Name how, MaybeTensor weight, std::int64_t ignored,
         double smoothing) {
        const auto t = gathered(x, y, weight);
        return call(nn::cross_entropy, std::array{t[0], t[1]},
                    nn::CrossEntropyOptions{t[2], ignored, smoothing, reduction_of(how)});
      },
      "weight"_a = nb::none(), "ignore_index"_a = -100, "label_smoothing"_a = 0.0);
  def_loss(
      "binary_cross_entropy_with_logits", "The cross-entropy of `sigmoid(x)`, without overflow.",
      [](TensorLike x, TensorLike y, Name how, MaybeTensor weight, MaybeTensor pos_weight) {
        const auto t = gathered(x, y, weight, pos_weight);
        return call(nn::binary_cross_entropy_with_logits, std::array{t[0], t[1]},
                    nn::BinaryCrossEntropyOptions{t[2], t[3], reduction_of(how)});
      },
      "weight"_a = nb::none(), "pos_weight"_a = nb::none());
  def_loss(
      "kl_div",
      "`target * (log(target) - x)`, of log-probabilities `x`. The divergence itself is the "
      "reduction 'batchmean'.",
      [](TensorLike x, TensorLike y, Name how, bool log_target) {
        return call(nn::kl_div, gathered(x, y), reduction_of(how), log_target);
      },
      "log_target"_a = false);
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
        return call(nn::embedding, gathered(indices, weight), padding);
      },
      "indices"_a, "weight"_a, "padding_idx"_a = nb::none(),
      "The rows of `weight` at `indices`. The row at `padding_idx` gets no gradient.");
  m.def(
      "dropout",
      [](TensorLike x, double p, bool training, random::Generator* generator) {
        return nn::dropout(*x, p, training,
                           generator != nullptr ? *generator : random::default_generator());
      },
      "x"_a, "p"_a = 0.5, "training"_a = true, nb::kw_only(), "generator"_a = nb::none(),
      "Zeroes each element with probability `p`, and scales the others by `1 / (1 - p)`.");
  m.def(
      "flatten", [](TensorLike x) { return nn::flatten(*x); }, "x"_a,
      "Joins all axes after the first.");
  bind_convolutions(m);
  bind_pooling(m);
  bind_norms(m);
  bind_attention(m);
  bind_losses(m);
}

}  // namespace plait::python

#include "nn_arguments.h"

namespace plait::python {
namespace {

nn::Reduction reduction_of(std::string_view name) {
  return choice<nn::Reduction>(name, {"mean", "sum", "none", "batchmean"});
}

}  // namespace

void bind_nn_losses(nb::module_& m) {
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
      "smooth_l1_loss", "`huber_loss` over its delta, which is `beta` and may be zero.",
      [](TensorLike x, TensorLike y, Name how, Real beta) {
        return call(nn::smooth_l1_loss, gathered(x, y), number("smooth_l1_loss", beta),
                    reduction_of(how));
      },
      "beta"_a = 1.0);
  def_loss(
      "nll_loss", "`cross_entropy` of log-probabilities, with a class for each.",
      [](TensorLike x, TensorLike y, Name how, MaybeTensor weight, Offset ignored) {
        const auto t = gathered(x, y, weight);
        return call(nn::nll_loss, std::array{t[0], t[1]},
                    nn::NllOptions{t[2], number("nll_loss", ignored), reduction_of(how)});
      },
      "weight"_a = nb::none(), "ignore_index"_a = -100);
  def_loss(
      "binary_cross_entropy", "Of probabilities, whose logarithms count as at least -100.",
      [](TensorLike x, TensorLike y, Name how, MaybeTensor weight) {
        return call(nn::binary_cross_entropy, gathered(x, y, weight), reduction_of(how));
      },
      "weight"_a = nb::none());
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

}  // namespace plait::python

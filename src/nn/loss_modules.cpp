#include "plait/nn/loss_modules.h"

#include <utility>

namespace plait::nn {
namespace {

Parameter buffer_of(const Tensor& values) {
  return values.has_value() ? Parameter(values, /*requires_grad=*/false) : Parameter();
}

}  // namespace

void Loss::list(Members& members) {
  members.buffer("weight", weight);
  members.buffer("pos_weight", pos_weight);
}

Tensor Loss::operator()(Tensor x, Tensor target, Where where) const {
  return call(
      std::move(x), [&](Tensor y) { return forward(std::move(y), std::move(target)); }, where);
}

Tensor MSELoss::forward(Tensor x, Tensor target) const {
  return mse_loss(std::move(x), std::move(target), reduction);
}

Tensor L1Loss::forward(Tensor x, Tensor target) const {
  return l1_loss(std::move(x), std::move(target), reduction);
}

Tensor HuberLoss::forward(Tensor x, Tensor target) const {
  return huber_loss(std::move(x), std::move(target), delta, reduction);
}

Tensor SmoothL1Loss::forward(Tensor x, Tensor target) const {
  return smooth_l1_loss(std::move(x), std::move(target), beta, reduction);
}

CrossEntropyLoss::CrossEntropyLoss(const CrossEntropyOptions& options)
    : Loss(options.reduction),
      ignore_index(options.ignore_index),
      label_smoothing(options.label_smoothing) {
  weight = buffer_of(options.weight);
}

Tensor CrossEntropyLoss::forward(Tensor x, Tensor target) const {
  return cross_entropy(std::move(x), std::move(target),
                       {weight.value(), ignore_index, label_smoothing, reduction});
}

NLLLoss::NLLLoss(const NllOptions& options)
    : Loss(options.reduction), ignore_index(options.ignore_index) {
  weight = buffer_of(options.weight);
}

Tensor NLLLoss::forward(Tensor x, Tensor target) const {
  return nll_loss(std::move(x), std::move(target), {weight.value(), ignore_index, reduction});
}

BCELoss::BCELoss(const Tensor& weights, Reduction how) : Loss(how) { weight = buffer_of(weights); }

Tensor BCELoss::forward(Tensor x, Tensor target) const {
  return binary_cross_entropy(std::move(x), std::move(target), weight.value(), reduction);
}

BCEWithLogitsLoss::BCEWithLogitsLoss(const BinaryCrossEntropyOptions& options)
    : Loss(options.reduction) {
  weight = buffer_of(options.weight);
  pos_weight = buffer_of(options.pos_weight);
}

Tensor BCEWithLogitsLoss::forward(Tensor x, Tensor target) const {
  return binary_cross_entropy_with_logits(std::move(x), std::move(target),
                                          {weight.value(), pos_weight.value(), reduction});
}

Tensor KLDivLoss::forward(Tensor x, Tensor target) const {
  return kl_div(std::move(x), std::move(target), reduction, log_target);
}

}  // namespace plait::nn

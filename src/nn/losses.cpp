#include "plait/nn/losses.h"

#include <utility>

#include "nn/checks.h"
#include "nn/windows.h"
#include "ops/subscript.h"
#include "ops/widening.h"
#include "ops/zero_gradients.h"
#include "plait/activation.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/tape.h"

namespace plait::nn {
namespace {

Tensor reduced(Tensor losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  if (reduction == Reduction::mean) return mean(std::move(losses));
  if (reduction == Reduction::sum || losses.ndim() == 0) return sum(std::move(losses));
  const std::int64_t batch = losses.shape(0);
  return sum(std::move(losses)) / batch;
}

Pair operands(std::string_view name, Tensor x, Tensor target) {
  check_member(name, "target", target, x.shape(), x);
  Tensor wide = widened(name, std::move(x));
  if (!is_floating(target.dtype())) target = astype(std::move(target), wide.dtype());
  return {std::move(wide), widened(name, std::move(target))};
}

Tensor error(std::string_view name, Tensor x, Tensor target) {
  auto [a, b] = operands(name, std::move(x), std::move(target));
  return std::move(a) - std::move(b);
}

/// In which a weight of zero wins over an infinite value.
Tensor weighted(const Tensor& x, const Tensor& weight) {
  return where((weight == 0) & isinf(x), 0, x) * weight;
}

/// Minus the log-probability of each row's pick. Only that logit is gathered, so that neither the
/// log-probabilities nor a wider copy of the logits is stored.
Tensor surprise(Tensor logits, int axis, const Tensor& picks) {
  const Tensor x = widened(detach(logits));
  const Tensor top = max(x, axis, keepdims);
  const Tensor total = sum(exp(x - top), axis, keepdims);
  tape::Entry entry(logits);
  if (entry) {
    entry.set(
        [axis](const tape::Visit& visit) {
          const Tensor wide = widened(visit.saved[0]);
          const Tensor shares = tape::mode().records
                                    ? softmax(wide, axis)
                                    : exp(wide - visit.saved[2]) * (1 / visit.saved[3]);
          const Tensor is_pick =
              positions(wide, wide.shape(axis), wide.ndim() - 1 - axis) == visit.saved[1];
          return Tensors{chained(visit.gradient(), where(is_pick, shares - 1, shares))};
        },
        logits, picks, top, total);
  }
  return entry.finish(log(total) -
                      (widened(gathered_along(detach(std::move(logits)), axis, picks)) - top));
}

}  // namespace

Tensor mse_loss(Tensor x, Tensor target, Reduction reduction) {
  return reduced(square(error("mse_loss", std::move(x), std::move(target))), reduction);
}

Tensor l1_loss(Tensor x, Tensor target, Reduction reduction) {
  return reduced(abs(error("l1_loss", std::move(x), std::move(target))), reduction);
}

Tensor huber_loss(Tensor x, Tensor target, double delta, Reduction reduction) {
  if (!(delta > 0)) fail<ValueError>("huber_loss: a delta of {} is not above zero", delta);
  const Tensor gap = error("huber_loss", std::move(x), std::move(target));
  const Tensor within = clip(gap, -delta, delta);
  return reduced(within * (gap - within * 0.5), reduction);
}

Tensor cross_entropy(Tensor logits, Tensor target, const CrossEntropyOptions& options) {
  constexpr std::string_view kName = "cross_entropy";
  if (logits.ndim() == 0 || logits.shape(std::min(logits.ndim() - 1, 1)) == 0)
    fail<ShapeError>("{}: logits of shape {} have no classes", kName, logits.shape());
  const int axis = std::min(logits.ndim() - 1, 1);
  const std::int64_t classes = logits.shape(axis);
  const double smoothing = options.label_smoothing;
  check_fraction(kName, "label smoothing", smoothing);
  check_member(kName, "weight", options.weight, {classes}, logits);
  const Tensor x = widened(kName, logits);
  Shape spread = Shape::filled(x.ndim(), 1);
  spread[axis] = classes;
  const Tensor weights = options.weight.has_value()
                             ? reshape(astype(options.weight, x.dtype()), spread)
                             : ones(spread, {x.dtype(), x.device()});
  const auto smoothed = [&](const Tensor& hard, const Tensor& even) {
    return hard * (1 - smoothing) + even * (smoothing / static_cast<double>(classes));
  };

  if (!is_integer(target.dtype())) {
    if (target.shape() != x.shape()) {
      fail<ShapeError>(
          "{}: a target of {} holds probabilities, so needs shape {}, not {}; classes are integers",
          kName, target.dtype(), x.shape(), target.shape());
    }
    const Tensor shares = smoothed(operands(kName, x, std::move(target)).b, ones_like(weights));
    return reduced(-sum(weighted(log_softmax(x, axis), shares * weights), axis), options.reduction);
  }

  Shape shape = x.shape();
  shape.erase(axis);
  check_member(kName, "target", target, shape, x);
  target = expand_dims(std::move(target), axis);
  const Tensor counts = target != options.ignore_index;
  const Tensor picks =
      checked(kName, x, axis, where(counts, target, 0), target.size() > 0, /*wraps=*/false);
  Tensor losses = surprise(std::move(logits), axis, picks);
  const Tensor weight =
      options.weight.has_value() ? gathered_along(weights, axis, picks) : ones_like(losses);
  losses = std::move(losses) * weight;
  if (smoothing > 0)
    losses = smoothed(losses, -sum(log_softmax(x, axis) * weights, axis, keepdims));
  losses = squeeze(where(counts, std::move(losses), 0), axis);
  if (options.reduction != Reduction::mean) return reduced(std::move(losses), options.reduction);
  return sum(std::move(losses)) / sum(where(counts, weight, 0));
}

Tensor binary_cross_entropy_with_logits(Tensor logits, Tensor target,
                                        const BinaryCrossEntropyOptions& options) {
  constexpr std::string_view kName = "binary_cross_entropy_with_logits";
  const auto [x, y] = operands(kName, std::move(logits), std::move(target));
  const auto scaled = [&](Tensor term, const Tensor& weight) {
    if (!weight.has_value()) return term;
    if (!broadcasts_to(weight.shape(), term.shape()))
      fail<ShapeError>("{}: a weight of shape {} does not fit {}", kName, weight.shape(),
                       term.shape());
    return std::move(term) * weight;
  };
  Tensor losses =
      scaled(weighted(softplus(-x), y), options.pos_weight) + weighted(softplus(x), 1 - y);
  return reduced(scaled(std::move(losses), options.weight), options.reduction);
}

Tensor kl_div(Tensor x, Tensor target, Reduction reduction, bool log_target) {
  const auto [own, given] = operands("kl_div", std::move(x), std::move(target));
  const Tensor share = log_target ? exp(given) : given;
  const Tensor its_log = log_target ? given : log(where(given == 0, 1, given));
  return reduced(weighted(its_log, share) - weighted(own, share), reduction);
}

}  // namespace plait::nn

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

Tensor huber(const Tensor& gap, double delta) {
  const Tensor within = clip(gap, -delta, delta);
  return within * (gap - within * 0.5);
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

/// The weight, which may be absent, broadcasts.
Tensor scaled(std::string_view name, Tensor term, const Tensor& weight) {
  if (!weight.has_value()) return term;
  if (!broadcasts_to(weight.shape(), term.shape()))
    fail<ShapeError>("{}: a weight of shape {} does not fit {}", name, weight.shape(),
                     term.shape());
  return std::move(term) * weight;
}

/// The axis of an input that runs over the classes, and their weights along it.
struct Classes {
  Classes(std::string_view name, const Tensor& x, const Tensor& weight)
      : axis(std::min(x.ndim() - 1, 1)), are_weighted(weight.has_value()) {
    if (x.ndim() == 0 || x.shape(axis) == 0)
      fail<ShapeError>("{}: logits of shape {} have no classes", name, x.shape());
    check_member(name, "weight", weight, {x.shape(axis)}, x);
    Shape spread = Shape::filled(x.ndim(), 1);
    spread[axis] = x.shape(axis);
    weights = are_weighted ? reshape(astype(weight, x.dtype()), spread)
                           : ones(spread, {x.dtype(), x.device()});
  }

  int axis;
  bool are_weighted;
  Tensor weights;
};

/// A class for each row of an input. All keep the axis of the classes, with an extent of one.
struct Targets {
  Targets(std::string_view name, const Tensor& x, const Classes& classes, Tensor target,
          std::int64_t ignore_index)
      : axis(classes.axis) {
    Shape shape = x.shape();
    shape.erase(axis);
    check_member(name, "target", target, shape, x);
    target = expand_dims(std::move(target), axis);
    counts = target != ignore_index;
    picks = checked(name, x, axis, where(counts, target, 0), target.size() > 0, /*wraps=*/false);
    weight = classes.are_weighted ? gathered_along(classes.weights, axis, picks)
                                  : ones_like(picks, x.dtype());
  }

  /// A mean is over the weights of the rows that count.
  Tensor total(Tensor losses, Reduction reduction) const {
    losses = squeeze(where(counts, std::move(losses), 0), axis);
    if (reduction != Reduction::mean) return reduced(std::move(losses), reduction);
    return sum(std::move(losses)) / sum(where(counts, weight, 0));
  }

  int axis;
  Tensor counts;
  Tensor picks;
  Tensor weight;
};

}  // namespace

Tensor mse_loss(Tensor x, Tensor target, Reduction reduction) {
  return reduced(square(error("mse_loss", std::move(x), std::move(target))), reduction);
}

Tensor l1_loss(Tensor x, Tensor target, Reduction reduction) {
  return reduced(abs(error("l1_loss", std::move(x), std::move(target))), reduction);
}

Tensor huber_loss(Tensor x, Tensor target, double delta, Reduction reduction) {
  if (!(delta > 0)) fail<ValueError>("huber_loss: a delta of {} is not above zero", delta);
  return reduced(huber(error("huber_loss", std::move(x), std::move(target)), delta), reduction);
}

Tensor smooth_l1_loss(Tensor x, Tensor target, double beta, Reduction reduction) {
  check_not_negative("smooth_l1_loss", "beta", beta);
  const Tensor gap = error("smooth_l1_loss", std::move(x), std::move(target));
  return reduced(beta == 0 ? abs(gap) : huber(gap, beta) / beta, reduction);
}

Tensor cross_entropy(Tensor logits, Tensor target, const CrossEntropyOptions& options) {
  constexpr std::string_view kName = "cross_entropy";
  const Tensor x = widened(kName, logits);
  const Classes classes(kName, x, options.weight);
  const int axis = classes.axis;
  const Tensor& weights = classes.weights;
  const double smoothing = options.label_smoothing;
  check_fraction(kName, "label smoothing", smoothing);
  const auto smoothed = [&](const Tensor& hard, const Tensor& even) {
    return hard * (1 - smoothing) + even * (smoothing / static_cast<double>(x.shape(axis)));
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

  const Targets targets(kName, x, classes, std::move(target), options.ignore_index);
  Tensor losses = surprise(std::move(logits), axis, targets.picks) * targets.weight;
  if (smoothing > 0)
    losses = smoothed(losses, -sum(log_softmax(x, axis) * weights, axis, keepdims));
  return targets.total(std::move(losses), options.reduction);
}

Tensor nll_loss(Tensor x, Tensor target, const NllOptions& options) {
  constexpr std::string_view kName = "nll_loss";
  if (!is_integer(target.dtype()))
    fail<DTypeError>("{}: classes are integers, not {}", kName, target.dtype());
  x = widened(kName, std::move(x));
  const Targets targets(kName, x, Classes(kName, x, options.weight), std::move(target),
                        options.ignore_index);
  return targets.total(
      -weighted(gathered_along(std::move(x), targets.axis, targets.picks), targets.weight),
      options.reduction);
}

Tensor binary_cross_entropy(Tensor x, Tensor target, const Tensor& weight, Reduction reduction) {
  constexpr std::string_view kName = "binary_cross_entropy";
  constexpr double kLeastLog = -100;
  const auto [p, y] = operands(kName, std::move(x), std::move(target));
  Tensor losses = (y - 1) * maximum(log1p(-p), kLeastLog) - y * maximum(log(p), kLeastLog);
  return reduced(scaled(kName, std::move(losses), weight), reduction);
}

Tensor binary_cross_entropy_with_logits(Tensor logits, Tensor target,
                                        const BinaryCrossEntropyOptions& options) {
  constexpr std::string_view kName = "binary_cross_entropy_with_logits";
  const auto [x, y] = operands(kName, std::move(logits), std::move(target));
  Tensor losses =
      scaled(kName, weighted(softplus(-x), y), options.pos_weight) + weighted(softplus(x), 1 - y);
  return reduced(scaled(kName, std::move(losses), options.weight), options.reduction);
}

Tensor kl_div(Tensor x, Tensor target, Reduction reduction, bool log_target) {
  const auto [own, given] = operands("kl_div", std::move(x), std::move(target));
  const Tensor share = log_target ? exp(given) : given;
  const Tensor its_log = log_target ? given : log(where(given == 0, 1, given));
  return reduced(weighted(its_log, share) - weighted(own, share), reduction);
}

}  // namespace plait::nn

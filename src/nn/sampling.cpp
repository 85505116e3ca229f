// With Gumbel noise added to each logit, the highest is a draw from their softmax, and the next are
// further draws without replacement. That takes no running sum, whose rounding could give a share
// to a class that has none.
#include "plait/nn/sampling.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "nn/checks.h"
#include "nn/windows.h"
#include "ops/subscript.h"
#include "plait/activation.h"
#include "plait/autograd.h"
#include "plait/cumulative.h"
#include "plait/elementwise.h"
#include "plait/reduction.h"
#include "plait/sorting.h"
#include "plait/statistics.h"

namespace plait::nn {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// Many draws go down a tree with this many branches at a node. More take more noise for each draw,
/// and fewer take more kernels.
constexpr std::int64_t kBranches = 16;

/// The noise is high where the uniform number is near zero, and a rare class wins only there. So a
/// second number fills the gaps between float32's draws, and keeps it above zero.
Tensor with_noise(Tensor logits, random::Generator& generator) {
  constexpr double kGap = 0x1p-24;
  const auto draw = [&] { return generator.uniform(logits.shape(), {float32, logits.device()}); };
  Tensor coarse = draw();
  Tensor uniform = minimum(std::move(coarse) + (1 - draw()) * kGap, 1 - kGap);
  return std::move(logits) - log(-log1p(-std::move(uniform)));
}

/// Shape (..., count), in time that grows with the logarithm of the number of classes.
Tensor draws_with_replacement(Tensor logits, std::int64_t count, random::Generator& generator) {
  const std::int64_t classes = logits.shape(-1);
  const Shape lead = sub_shape(logits.shape(), 0, logits.ndim() - 1);
  if (classes <= kBranches || count <= 1) {
    Tensor rows = broadcast_to(expand_dims(std::move(logits), -2), joined(lead, {count, classes}));
    return argmax(with_noise(std::move(rows), generator), -1);
  }
  const std::int64_t group_count = ceil_div(classes, kBranches);
  std::vector<Padding> widths(lead.size());
  widths.push_back({0, group_count * kBranches - classes});
  const Tensor groups = reshape(pad(std::move(logits), widths, PadMode::constant, kNever),
                                joined(lead, {group_count, kBranches}));
  const Tensor group = draws_with_replacement(logsumexp(groups, -1), count, generator);
  Tensor rows = gathered_along(groups, lead.size(), expand_dims(group, -1));
  return group * kBranches + argmax(with_noise(std::move(rows), generator), -1);
}

Tensor rows_of(std::string_view name, Tensor x) {
  if (x.ndim() == 0 || x.shape(-1) == 0)
    fail<ShapeError>("{}: shape {} has no classes along a last axis", name, x.shape());
  return widened(name, detach(std::move(x)));
}

}  // namespace

Tensor one_hot(Tensor indices, std::optional<std::int64_t> classes, std::optional<DType> dtype) {
  if (!is_integer(indices.dtype()))
    fail<DTypeError>("one_hot: indices are integers, not {}", indices.dtype());
  if (!classes && indices.size() == 0)
    fail<ValueError>("one_hot: with no indices, it needs the number of classes");
  const std::int64_t count =
      classes ? *classes
              : std::clamp<std::int64_t>(max(indices).item<std::int64_t>(), 0, kMaxElements) + 1;
  check_shape("one_hot", joined(indices.shape(), {count}));
  const Tensor all = positions(indices, count, 0);
  const bool used = indices.size() > 0;
  Tensor picks = checked("one_hot", all, 0, std::exchange(indices, {}), used, /*wraps=*/false);
  return astype(expand_dims(std::move(picks), -1) == all, dtype.value_or(all.dtype()));
}

Tensor sample(Tensor logits, const SampleOptions& options, random::Generator& generator) {
  const auto& [temperature, most, share] = options;
  if (!(temperature >= 0) || std::isinf(temperature))
    fail<ValueError>("sample: a temperature of {} is not finite and zero or more", temperature);
  if (most && *most < 1) fail<ValueError>("sample: a top_k of {} keeps nothing", *most);
  check_fraction("sample", "top_p", share);
  Tensor scores = rows_of("sample", std::move(logits));
  const std::int64_t kept = std::min(most.value_or(scores.shape(-1)), scores.shape(-1));
  Tensor classes;  // Of the scores, if those are sorted.
  if (temperature > 0 && (kept < scores.shape(-1) || share < 1)) {
    TopK best = top_k(std::move(scores), kept);
    scores = std::move(best.values);
    classes = std::move(best.indices);
  }
  const Tensor highest = max(scores, -1, keepdims);
  if (temperature > 0) {
    scores = where(scores == highest, 0, (scores - highest) / temperature);
    if (share < 1) {
      const Tensor before = cumulative_sum(softmax(scores), -1, {}, true)[{ellipsis, Slice(0, -1)}];
      scores = where((before < share) | (before == 0), scores, kNever);
    }
    scores = with_noise(std::move(scores), generator);
  }
  Tensor picks = argmax(std::move(scores), -1, keepdims);
  if (const int last = picks.ndim() - 1; classes.has_value())
    picks = gathered_along(std::move(classes), last, std::move(picks));
  return unless(squeeze(std::move(picks), -1), !isfinite(highest),
                "sample: a row of logits has NaN or infinity, or none above minus infinity");
}

Tensor multinomial(Tensor weights, std::int64_t count, bool replacement,
                   random::Generator& generator) {
  const Tensor rows = rows_of("multinomial", std::move(weights));
  const std::int64_t needed = replacement ? 1 : count;
  if (count < 1 || needed > rows.shape(-1)) {
    fail<ValueError>("multinomial: cannot draw {} of {} classes{}", count, rows.shape(-1),
                     replacement ? "" : " without replacement");
  }
  Tensor picks = replacement || count == 1 ? draws_with_replacement(log(rows), count, generator)
                                           : top_k(with_noise(log(rows), generator), count).indices;
  return unless(
      std::move(picks), any((rows < 0) | !isfinite(rows), -1) | (count_nonzero(rows, -1) < needed),
      text("multinomial: weights must be finite and zero or more, with at least {} above zero",
           needed));
}

}  // namespace plait::nn

#include "einsum/preparation.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "einsum/plan.h"
#include "einsum/search.h"
#include "ops/products.h"
#include "tensor/access.h"
#include "tensor/promotion.h"

namespace plait::ein {
namespace {

/// More multiplications than this take an H100 over an hour, and two cores about a month.
constexpr double kHopeless = 1e17;

/// Copying a step's operands and result into a plainer order takes this many times the room.
constexpr double kRoomForCopies = 2;

}  // namespace

DType checked_dtype(std::span<const Tensor> operands, const EinsumOptions& options) {
  if (operands.empty()) fail<ValueError>("einsum: there are no operands");
  check("einsum", options.search);
  const graph::Node& first = *node_of(operands[0]);
  DType dtype = first.dtype;
  for (const Tensor& x : operands) {
    check_same_device("einsum", first, *node_of(x));
    dtype = result_type(dtype, x.dtype());
  }
  dtype = product_type(dtype);
  first.graph->context().require("einsum", dtype);
  return dtype;
}

std::int64_t default_limit(const Tensor& operand, DType dtype) {
  const kernel::Properties& device = node_of(operand)->graph->context().properties();
  return std::min(device.memory / 2, device.max_allocation) / itemsize(dtype);
}

Recipe make_recipe(Binding binding, double limit, const EinsumOptions& options,
                   const Peers& peers) {
  const Network& network = binding.network;
  const auto refuse_if_hopeless = [&](const Schedule& schedule) {
    const double flops = costs_of(network, schedule).flops;
    if (options.plan || binding.is_empty || flops <= kHopeless) return;
    fail<ValueError>(
        "einsum: the best order found takes 10^{:.1f} multiplications, and over 10^{:.0f} is "
        "refused; to search longer, or to run it anyway, pass a plan from einsum_path",
        std::log10(flops), std::log10(kHopeless));
  };
  Schedule schedule =
      options.plan ? schedule_of(network, *options.plan)
                   : Schedule{search(network, options.search, kHopeless, peers), network.sizes};
  refuse_if_hopeless(schedule);
  if (!binding.is_empty) fit("einsum", network, schedule, limit, !options.plan);
  refuse_if_hopeless(schedule);
  const Costs costs = costs_of(network, schedule);
  const bool is_tight = costs.slices > 1 || (costs.peak + costs.largest) * kRoomForCopies > limit;
  if (peers.size > 1) {
    if (!binding.is_empty) spread(network, schedule, peers.size);
    // They have all worked out the same one, unless their machines round differently.
    peers.take_cheapest(0, schedule.steps, schedule.pieces);
  }
  return {std::move(binding), schedule, is_tight, limit};
}

}  // namespace plait::ein

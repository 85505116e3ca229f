// The entry points, and the cache of recipes.
#include "plait/einsum.h"

#include <cmath>
#include <memory>
#include <unordered_map>

#include "base/fail.h"
#include "base/function_ref.h"
#include "einsum/plan.h"
#include "einsum/recipe.h"
#include "einsum/search.h"
#include "kernel/kernel_cache.h"
#include "ops/products.h"
#include "tensor/access.h"
#include "tensor/promotion.h"

namespace plait {
namespace ein {
namespace {

/// More multiplications than this take an H100 over an hour, and two cores about a month.
constexpr double kHopeless = 1e17;

/// Of each thread. A program that never repeats its shapes starts afresh at this many.
constexpr std::size_t kMaxRecipes = 512;

/// Copying a step's operands and result into a plainer order takes this many times the room.
constexpr double kRoomForCopies = 2;

Recipe make_recipe(Binding binding, double limit, const EinsumOptions& options) {
  const Network& network = binding.network;
  const auto refuse_if_hopeless = [&](const Schedule& schedule) {
    const double flops = costs_of(network, schedule).flops;
    if (options.plan || binding.is_empty || flops <= kHopeless) return;
    fail<ValueError>(
        "einsum: the best order found takes 10^{:.1f} multiplications, and over 10^{:.0f} is "
        "refused; to "
        "search longer, or to run it anyway, pass a plan from einsum_path",
        std::log10(flops), std::log10(kHopeless));
  };
  Schedule schedule = options.plan
                          ? schedule_of(network, *options.plan)
                          : Schedule{search(network, options.search, kHopeless), network.sizes};
  refuse_if_hopeless(schedule);
  if (!binding.is_empty) fit("einsum", network, schedule, limit, !options.plan);
  refuse_if_hopeless(schedule);
  const Costs costs = costs_of(network, schedule);
  const bool is_tight = costs.slices > 1 || (costs.peak + costs.largest) * kRoomForCopies > limit;
  return {std::move(binding), schedule, is_tight};
}

template <class Numbers>
void add_list(kernel::Key& key, const Numbers& numbers) {
  key.add(numbers.size());
  for (const auto number : numbers) key.add(number);
}

void add_options(kernel::Key& key, const EinsumOptions& options) {
  key.add(std::bit_cast<std::uint64_t>(options.search.seconds.value_or(-1)), options.search.seed,
          options.plan.has_value());
  if (!options.plan) return;
  add_list(key, options.plan->sliced_labels);
  add_list(key, options.plan->slice_extents);
  for (const std::vector<int>& step : options.plan->path) add_list(key, step);
}

/// `describe` adds to a key all that tells the equation from others.
Tensor run(FunctionRef<void(kernel::Key&)> describe, FunctionRef<Equation()> equation,
           std::vector<Tensor> operands, const EinsumOptions& options) {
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
  const kernel::Properties& device = first.graph->context().properties();
  const std::int64_t limit = options.search.memory_limit.value_or(
      std::min(device.memory / 2, device.max_allocation) / itemsize(dtype));

  thread_local std::unordered_map<kernel::Key, std::shared_ptr<const Recipe>, kernel::Key::Hash>
      recipes;
  thread_local kernel::Key key;
  key.clear();
  describe(key);
  key.add(operands.size(), limit);
  for (const Tensor& x : operands) add_list(key, x.shape());
  add_options(key, options);
  // A progress callback may call einsum itself, so neither the key nor the cache is relied on
  // after.
  std::shared_ptr<const Recipe> recipe;
  if (const auto found = recipes.find(key); found != recipes.end()) {
    recipe = found->second;
  } else {
    kernel::Key own = key;
    recipe = std::make_shared<Recipe>(
        make_recipe(Binding(equation(), operands), static_cast<double>(limit), options));
    if (recipes.size() >= kMaxRecipes) recipes.clear();
    recipes.emplace(std::move(own), recipe);
  }
  return recipe->run(std::move(operands), dtype, options.search);
}

}  // namespace
}  // namespace ein

Tensor einsum(std::string_view equation, std::vector<Tensor> operands,
              const EinsumOptions& options) {
  const auto describe = [&](kernel::Key& key) {
    key.add(false);
    ein::add_list(key, equation);
  };
  return ein::run(describe, [&] { return ein::parse(equation); }, std::move(operands), options);
}

Tensor einsum(std::vector<Labelled> operands, const std::optional<Labels>& output,
              const EinsumOptions& options) {
  ein::Equation equation{.output = output};
  std::vector<Tensor> tensors;
  for (auto& [tensor, labels] : operands) {
    tensors.push_back(std::move(tensor));
    equation.inputs.push_back(std::move(labels));
  }
  const auto describe = [&](kernel::Key& key) {
    key.add(true, equation.inputs.size(), output.has_value());
    for (const Labels& labels : equation.inputs) ein::add_list(key, labels);
    if (output) ein::add_list(key, *output);
  };
  return ein::run(describe, [&] { return equation; }, std::move(tensors), options);
}

}  // namespace plait

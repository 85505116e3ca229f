// The entry points, and the cache of recipes.
#include "plait/einsum.h"

#include <bit>
#include <memory>
#include <unordered_map>

#include "base/function_ref.h"
#include "einsum/preparation.h"
#include "kernel/kernel_cache.h"

namespace plait {
namespace ein {
namespace {

/// Of each thread. A program that never repeats its shapes starts afresh at this many.
constexpr std::size_t kMaxRecipes = 512;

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
  const DType dtype = checked_dtype(operands, options);
  const std::int64_t limit =
      options.search.memory_limit.value_or(default_limit(operands[0], dtype));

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

// An einsum whose search and slices are shared among the ranks.
#include <fmt/ranges.h>

#include <utility>

#include "distributed/patterns.h"
#include "einsum/preparation.h"
#include "plait/creation.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "runtime/shares.h"
#include "tensor/tape.h"

namespace plait::distributed {
namespace {

/// Of each group. A program that never repeats its shapes starts afresh at this many.
constexpr std::size_t kMaxRecipes = 512;

std::string listed(const Labels& labels) { return fmt::format("[{}]", fmt::join(labels, ", ")); }

void describe(Description& description, const Tensors& operands, const EinsumOptions& options) {
  description.add("the number of operands", operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i)
    description.add_tensor(operands[i], text("operand {}", i));
  const auto given = [](const auto& option) { return option ? text("{}", *option) : "none"; };
  description.add("seconds", given(options.search.seconds));
  description.add("memory_limit", given(options.search.memory_limit));
  description.add("the seed", options.search.seed);
  description.add("the plan", options.plan ? options.plan->to_json() : "none");
}

/// See ein::Peers.
std::vector<std::int64_t> least_of(Call& call, const std::vector<std::int64_t>& own) {
  const int winner = argmin(call.stacked(full({}, own[0], "cpu"))).item<int>();
  return call.broadcast(asarray(own, Options("cpu")), winner).to_vector<std::int64_t>();
}

std::shared_ptr<const ein::Recipe> recipe_for(Call& call, FunctionRef<ein::Equation()> equation,
                                              const Tensors& operands, DType dtype,
                                              const EinsumOptions& options) {
  Team& team = call.team();
  const std::string& key = call.description().str();
  if (const auto found = team.recipes.find(key); found != team.recipes.end()) return found->second;

  ein::Binding binding(equation(), operands);
  const ein::Peers peers{team.rank(), team.size(),
                         [&](const auto& own) { return least_of(call, own); }};
  const std::int64_t limit = options.search.memory_limit.value_or(std::max<std::int64_t>(
      ein::default_limit(operands[0], dtype) / runtime::ranks_sharing(operands[0].device()), 1));
  auto recipe = std::make_shared<const ein::Recipe>(ein::make_recipe(
      std::move(binding), static_cast<double>(peers.least({limit})[0]), options, peers));
  // No rank keeps it unless all do.
  call.agree();
  if (team.recipes.size() >= kMaxRecipes) team.recipes.clear();
  return team.recipes[key] = recipe;
}

/// Rank 0's operands. Each rank's slices give only a part of a gradient, and the result's
/// derivative counts it once for each rank, so the mean is the whole.
Tensors replicated(const Group& group, Call& call, const Tensors& operands) {
  Tensors copies =
      in_buckets(operands, [&](Tensor x) { return broadcast_from(call, std::move(x), 0); });
  for (std::size_t i = 0; i < operands.size(); ++i) {
    tape::Entry entry(operands[i]);
    if (!entry) continue;
    entry.set([group](const tape::Visit& visit) {
      return Tensors{group.all_reduce(visit.gradient(), Reduce::mean)};
    });
    entry.attach(copies[i]);
  }
  return copies;
}

Tensor contract(const Group& group, Call& call, FunctionRef<ein::Equation()> equation,
                const Tensors& operands, const EinsumOptions& options) {
  describe(call.description(), operands, options);
  const DType dtype = ein::checked_dtype(operands, options);
  call.description().add("the dtype of the products", dtype);
  call.agree();
  const auto recipe = recipe_for(call, equation, operands, dtype, options);
  Tensor own = recipe->run_share(replicated(group, call, operands), dtype, options.search,
                                 {group.rank(), group.size()});
  tape::Entry entry(own);
  if (entry) {
    entry.set(
        [group](const tape::Visit& visit) { return Tensors{group.all_reduce(visit.gradient())}; });
  }
  return astype(entry.finish(all_reduced(call, std::move(own), Reduce::sum)), dtype);
}

}  // namespace

Tensor einsum(const Group& group, std::string_view equation, std::vector<Tensor> operands,
              const EinsumOptions& options) {
  if (group.size() == 1) return plait::einsum(equation, std::move(operands), options);
  return Call::make(group, "einsum", [&](Call& call) {
    call.description().add("the equation", text("'{}'", equation));
    return contract(group, call, [&] { return ein::parse(equation); }, operands, options);
  });
}

Tensor einsum(const Group& group, std::vector<Labelled> operands,
              const std::optional<Labels>& output, const EinsumOptions& options) {
  if (group.size() == 1) return plait::einsum(std::move(operands), output, options);
  return Call::make(group, "einsum", [&](Call& call) {
    ein::Equation equation{.output = output};
    Tensors tensors;
    std::string written;
    for (const Labelled& operand : operands) {
      tensors.push_back(operand.tensor);
      written += listed(equation.inputs.emplace_back(operand.labels));
    }
    call.description().add("the equation", output ? written + " -> " + listed(*output) : written);
    return contract(group, call, [&] { return equation; }, tensors, options);
  });
}

}  // namespace plait::distributed

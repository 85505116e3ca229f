// A checkpoint's names are "model.NAME", "optimizer.I.NAME", "extra.NAME" and "random", which has a
// row of seed and position for each generator, the default one first. Its seed is saved as
// rank 0 has it, so that ranks that load one file keep streams of their own.
//
// "optimizer.I.members" says which of the model's names, counted in sorted order, each of the
// optimizer's parameters has, or -1 for none. Without it they go by position.
#include "plait/nn/checkpoints.h"

#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "ops/random_stream.h"
#include "plait/autograd.h"
#include "plait/io.h"

namespace plait::nn {
namespace {

using Values = std::map<std::string, Tensor>;

std::vector<random::Generator*> generators_of(const Run& run) {
  std::vector generators{&random::default_generator()};
  generators.insert(generators.end(), run.generators.begin(), run.generators.end());
  return generators;
}

std::string optimizer_prefix(std::size_t position) { return text("optimizer.{}.", position); }

/// Takes out the values whose names begin so.
Values take_section(Values& values, const std::string& prefix) {
  Values section;
  auto each = values.lower_bound(prefix);
  while (each != values.end() && each->first.starts_with(prefix)) {
    section.emplace(each->first.substr(prefix.size()), std::move(each->second));
    each = values.erase(each);
  }
  return section;
}

Tensor members_of(const Optimizer& optimizer, const State& model) {
  std::unordered_map<const Tensor*, std::int64_t> ranks;
  std::int64_t rank = 0;
  for (const auto& [name, parameter] : model) ranks.emplace(&*parameter, rank++);
  std::vector<std::int64_t> members;
  for (const Parameter& parameter : optimizer.parameters())
    members.push_back(ranks.contains(&*parameter) ? ranks[&*parameter] : -1);
  return asarray(members, Options("cpu"));
}

/// An optimizer's state as it was saved, under the positions that its parameters have now. `saved`
/// has the model's member for each of the file's names.
Values in_present_order(Values state, const Optimizer& optimizer,
                        const std::vector<const Tensor*>& saved) {
  const auto members = state.extract("members");
  const std::vector<Parameter> parameters = optimizer.parameters();
  if (members.empty() || members.mapped().size() != std::ssize(parameters)) return state;
  const std::unordered_set in_model(saved.begin(), saved.end());
  // Parameters outside the model keep their order.
  std::unordered_map<const Tensor*, std::vector<std::size_t>> positions;
  for (std::size_t i = parameters.size(); i-- > 0;)
    positions[in_model.contains(&*parameters[i]) ? &*parameters[i] : nullptr].push_back(i);

  Values moved;
  std::size_t old = 0;
  for (const std::int64_t rank : members.mapped().to_vector<std::int64_t>()) {
    auto& candidates = positions[rank >= 0 && rank < std::ssize(saved) ? saved[rank] : nullptr];
    if (candidates.empty())
      fail<ValueError>(
          "load_checkpoint: an optimizer was saved with other parameters than it has now");
    for (auto& [name, value] : take_section(state, text("{}.", old++)))
      moved[text("{}.{}", candidates.back(), name)] = std::move(value);
    candidates.pop_back();
  }
  moved.merge(state);
  return moved;
}

}  // namespace

void save_checkpoint(const std::string& path, const Run& run, const Values& extra) {
  Values values;
  for (const auto& [name, parameter] : run.model) values["model." + name] = detach(*parameter);
  for (const auto& [name, value] : extra) values["extra." + name] = detach(value);
  for (std::size_t i = 0; i < run.optimizers.size(); ++i) {
    for (const auto& [name, value] : run.optimizers[i]->state_dict())
      values[optimizer_prefix(i) + name] = value;
    values[optimizer_prefix(i) + "members"] = members_of(*run.optimizers[i], run.model);
  }
  std::vector<std::uint64_t> streams;
  for (const random::Generator* generator : generators_of(run))
    streams.insert(streams.end(), {generator->seed(), generator->position()});
  streams[0] -= random::seed_offset();
  values["random"] = asarray(streams, {std::ssize(streams) / 2, 2}, "cpu");
  save(path, values);
}

Values load_checkpoint(const std::string& path, const Run& run) {
  Values values = load_all(path, "cpu");
  const std::vector generators = generators_of(run);
  const auto streams = values.extract("random");
  if (streams.empty()) {
    fail<FileError>("load_checkpoint: {} is no checkpoint; for weights alone use load_state_dict",
                    path);
  }
  if (streams.mapped().shape() != Shape{std::ssize(generators), 2}) {
    fail<ValueError>("load_checkpoint: {} was saved with other than {} generators of your own",
                     path, run.generators.size());
  }
  auto numbers = streams.mapped().to_vector<std::uint64_t>();
  numbers[0] += random::seed_offset();

  const Values model = take_section(values, "model.");
  std::vector<const Tensor*> saved;
  for (const auto& [name, value] : model)
    saved.push_back(run.model.contains(name) ? &*run.model.at(name) : nullptr);
  std::vector<Optimizer> optimizers;
  for (const Optimizer* optimizer : run.optimizers) {
    Values section = take_section(values, optimizer_prefix(optimizers.size()));
    optimizers.emplace_back(*optimizer)
        .load_state_dict(in_present_order(std::move(section), *optimizer, saved));
  }
  Values extra = take_section(values, "extra.");
  // A model alone may be wanted, to run it.
  if (run.optimizers.empty()) take_section(values, "optimizer.");
  if (!values.empty()) {
    fail<ValueError>("load_checkpoint: {} holds '{}', which nothing was given for", path,
                     values.begin()->first);
  }

  load_state(run.model, model);
  for (std::size_t i = 0; i < optimizers.size(); ++i) *run.optimizers[i] = std::move(optimizers[i]);
  for (std::size_t i = 0; i < generators.size(); ++i)
    *generators[i] = random::Generator(numbers[2 * i], numbers[2 * i + 1]);
  return extra;
}

}  // namespace plait::nn

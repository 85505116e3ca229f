// A checkpoint's names are "model.NAME", "optimizer.I.NAME", "extra.NAME" and "random", which has a
// row of seed and position for each generator, the default one first. Its seed is saved as
// rank 0 has it, so that ranks that load one file keep streams of their own. A member that was left
// out has its shape under "frozen.NAME" instead.
//
// "optimizer.I.members" says which of the model's names, counted in sorted order, each of the
// optimizer's parameters has, or -1 for none. Without it they go by position.
#include "plait/nn/checkpoints.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "nn/loading.h"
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

/// The parameter that a name in an optimizer's state is about, if any.
const Tensor* owner_of(const std::string& name, const std::vector<Parameter>& parameters) {
  std::size_t position = parameters.size();
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), position);
  return *end == '.' && position < parameters.size() ? &*parameters[position] : nullptr;
}

/// Takes out the values whose names begin so.
UnreadValues take_section(UnreadValues& values, const std::string& prefix) {
  UnreadValues section;
  auto each = values.lower_bound(prefix);
  while (each != values.end() && each->first.starts_with(prefix)) {
    section.emplace(each->first.substr(prefix.size()), std::move(each->second));
    each = values.erase(each);
  }
  return section;
}

Tensor members_of(const std::vector<Parameter>& parameters, const State& model) {
  std::unordered_map<const Tensor*, std::int64_t> ranks;
  std::int64_t rank = 0;
  for (const auto& [name, parameter] : model) ranks.emplace(&*parameter, rank++);
  std::vector<std::int64_t> members;
  members.reserve(parameters.size());
  for (const Parameter& parameter : parameters)
    members.push_back(ranks.contains(&*parameter) ? ranks[&*parameter] : -1);
  return asarray(members, Options("cpu"));
}

/// An optimizer's state as it was saved, under the positions that its parameters have now. `saved`
/// has the model's member for each of the file's names.
UnreadValues in_present_order(UnreadValues state, const Optimizer& optimizer,
                              const std::vector<const Tensor*>& saved) {
  const auto members = state.extract("members");
  const std::vector<Parameter> parameters = optimizer.parameters();
  if (members.empty() || members.mapped().shape != Shape{std::ssize(parameters)}) return state;
  const std::unordered_set in_model(saved.begin(), saved.end());
  // Parameters outside the model keep their order.
  std::unordered_map<const Tensor*, std::vector<std::size_t>> positions;
  for (std::size_t i = parameters.size(); i-- > 0;)
    positions[in_model.contains(&*parameters[i]) ? &*parameters[i] : nullptr].push_back(i);

  UnreadValues moved;
  std::size_t old = 0;
  bool is_reordered = false;
  for (const std::int64_t rank : members.mapped().read().to_vector<std::int64_t>()) {
    auto& candidates = positions[rank >= 0 && rank < std::ssize(saved) ? saved[rank] : nullptr];
    if (candidates.empty())
      fail<ValueError>(
          "load_checkpoint: an optimizer was saved with other parameters than it has now");
    is_reordered |= candidates.back() != old;
    for (auto& [name, value] : take_section(state, text("{}.", old++)))
      moved[text("{}.{}", candidates.back(), name)] = std::move(value);
    candidates.pop_back();
  }
  // Groups go by position, and a subclass's own state may too.
  if (is_reordered && state.size() > state.count("steps") + state.count("lr")) {
    fail<ValueError>(
        "load_checkpoint: an optimizer with groups, or with state of its own, needs its parameters "
        "in the order that they were saved in");
  }
  moved.merge(state);
  return moved;
}

enum class Floats : bool { read, zeros };

/// Each parameter's arrays go straight to its device. Zeros take no memory, and stand in for them
/// to see whether the rest fits.
void load_optimizer(Optimizer& optimizer, const UnreadValues& state, Floats floats) {
  const std::vector<Parameter> parameters = optimizer.parameters();
  Values values;
  for (const auto& [name, value] : state) {
    const bool is_array = is_floating(value.dtype) && !value.shape.empty();
    const Tensor* owner = is_array ? owner_of(name, parameters) : nullptr;
    const bool moves =
        owner != nullptr && zeros({}, {value.dtype, "cpu"}).can_transfer_to(owner->device());
    const Device device = moves ? owner->device() : Device("cpu");
    values[name] = is_array && floats == Floats::zeros ? zeros(value.shape, {value.dtype, device})
                                                       : value.read().to(device);
  }
  optimizer.load_state_dict(values);
}

/// Changes all or nothing, unless the old values are too large to be kept until the end.
void load_together(const Load& model, const std::vector<Optimizer*>& optimizers,
                   const std::vector<UnreadValues>& states) {
  const auto load_optimizers = [&](Floats floats) {
    for (std::size_t i = 0; i < states.size(); ++i)
      load_optimizer(*optimizers[i], states[i], floats);
  };
  std::vector<Values> before;
  std::int64_t bytes = model.replaced_bytes();
  for (const Optimizer* optimizer : optimizers) {
    for (const auto& [name, x] : before.emplace_back(optimizer->state_dict()))
      bytes += stored_bytes(x);
  }
  try {
    if (bytes <= kMaxKeptBytes) {
      load_optimizers(Floats::read);
      model.run_whole();
      return;
    }
    load_optimizers(Floats::zeros);
  } catch (...) {
    for (std::size_t i = 0; i < before.size(); ++i) optimizers[i]->load_state_dict(before[i]);
    throw;
  }
  before.clear();
  irreversibly([&] {
    load_optimizers(Floats::read);
    model.run_in_turn();
  });
}

}  // namespace

void save_checkpoint(const std::string& path, const Run& run, const Values& extra) {
  Values values;
  std::unordered_set<const Tensor*> left_out;
  for (const Parameter& parameter : run.frozen) left_out.insert(&*parameter);
  for (std::size_t i = 0; i < run.optimizers.size(); ++i) {
    const std::vector<Parameter> parameters = run.optimizers[i]->parameters();
    for (const auto& [name, value] : run.optimizers[i]->state_dict()) {
      values[optimizer_prefix(i) + name] = detach(value);
      const Tensor* owner = owner_of(name, parameters);
      if (!left_out.contains(owner)) continue;
      const bool is_count = name.ends_with(".step") && value.size() == 1;
      if (!is_count || value.item() != 0) left_out.erase(owner);
    }
    values[optimizer_prefix(i) + "members"] = members_of(parameters, run.model);
  }
  for (const auto& [name, member] : run.model) {
    if (left_out.contains(&*member)) {
      const Shape& shape = member->shape();
      values["frozen." + name] = asarray(std::vector(shape.begin(), shape.end()), Options("cpu"));
    } else {
      values["model." + name] = detach(*member);
    }
  }
  for (const auto& [name, value] : extra) values["extra." + name] = detach(value);
  std::vector<std::uint64_t> streams;
  for (const random::Generator* generator : generators_of(run))
    streams.insert(streams.end(), {generator->seed(), generator->position()});
  streams[0] -= random::seed_offset();
  values["random"] = asarray(streams, {std::ssize(streams) / 2, 2}, "cpu");
  save(path, values);
}

Values load_checkpoint(const std::string& path, const Run& run) {
  UnreadValues values = contents_of(path);
  const std::vector generators = generators_of(run);
  const auto streams = values.extract("random");
  if (streams.empty()) {
    fail<FileError>("load_checkpoint: {} is no checkpoint; for weights alone use load_weights",
                    path);
  }
  if (streams.mapped().shape != Shape{std::ssize(generators), 2}) {
    fail<ValueError>("load_checkpoint: {} was saved with other than {} generators of your own",
                     path, run.generators.size());
  }
  auto numbers = streams.mapped().read().to_vector<std::uint64_t>();
  numbers[0] += random::seed_offset();

  UnreadValues members = take_section(values, "model.");
  for (const auto& [name, shape] : take_section(values, "frozen."))
    members[name] = {shape.read().to_vector<std::int64_t>()};
  const Load model("load_checkpoint", run.model, members, true);
  std::vector<const Tensor*> saved;
  for (const auto& [name, value] : members) saved.push_back(&*run.model.at(name));

  std::vector<UnreadValues> states;
  for (const Optimizer* optimizer : run.optimizers) {
    UnreadValues section = take_section(values, optimizer_prefix(states.size()));
    states.push_back(in_present_order(std::move(section), *optimizer, saved));
  }
  Values extra;
  for (const auto& [name, value] : take_section(values, "extra.")) extra[name] = value.read();
  // A model alone may be wanted, to run it.
  if (run.optimizers.empty()) take_section(values, "optimizer.");
  if (!values.empty()) {
    fail<ValueError>("load_checkpoint: {} holds '{}', which nothing was given for", path,
                     values.begin()->first);
  }

  load_together(model, run.optimizers, states);
  for (std::size_t i = 0; i < generators.size(); ++i)
    *generators[i] = random::Generator(numbers[2 * i], numbers[2 * i + 1]);
  return extra;
}

}  // namespace plait::nn

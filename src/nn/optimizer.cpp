// What all optimizers share: their groups and their state.
#include <algorithm>
#include <set>

#include "nn/checks.h"
#include "plait/autograd.h"
#include "plait/detail/optimizer_step.h"
#include "plait/nn/optimizers.h"

namespace plait::nn {
namespace {

std::string rate_name(std::size_t group) { return group == 0 ? "lr" : text("groups.{}.lr", group); }

void check_group(std::size_t group, std::size_t count) {
  if (group >= count) fail<IndexError>("optimizer: there is no group {} among {}", group, count);
}

}  // namespace

Optimizer::Optimizer(Group group) {
  if (group.parameters.empty()) fail<ValueError>("optimizer: there are no parameters");
  add_group(std::move(group));
}

void Optimizer::add_group(Group group) {
  if (group.lr.is_constant()) check_not_negative("optimizer", "the learning rate", group.lr(0));
  std::set<const Tensor*> elsewhere;
  for (const Entry& entry : entries_) elsewhere.insert(&*entry.parameter);
  std::set<const Tensor*> seen;
  std::vector<Entry> entries = entries_;
  for (const Parameter& parameter : group.parameters) {
    plait::detail::check_is_leaf(*parameter, entries.size());
    if (elsewhere.contains(&*parameter))
      fail<ValueError>("optimizer: a parameter of shape {} is in two groups", parameter->shape());
    if (seen.insert(&*parameter).second)
      entries.push_back({parameter, groups_.size(), Tensors(group.names.size())});
  }
  groups_.push_back(std::move(group));
  entries_ = std::move(entries);
}

void Optimizer::step() {
  std::vector<double> rates(groups_.size());
  std::ranges::transform(groups_, rates.begin(),
                         [&](const Group& each) { return each.lr(steps_); });
  std::vector<plait::detail::StepTarget> targets;
  for (Entry& entry : entries_) {
    targets.push_back(
        {entry.parameter, &groups_[entry.group].rule, rates[entry.group], {}, &entry.steps});
    for (Tensor& x : entry.state) targets.back().state.push_back(&x);
  }
  plait::detail::take_step(targets);
  ++steps_;
}

std::vector<Parameter> Optimizer::parameters() const {
  std::vector<Parameter> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(entry.parameter);
  return all;
}

void Optimizer::zero_grad() const {
  for (const Entry& entry : entries_) entry.parameter->clear_grad();
}

double Optimizer::lr(std::size_t group) const {
  check_group(group, groups_.size());
  return groups_[group].lr(steps_);
}

void Optimizer::set_lr(const Schedule& lr, std::optional<std::size_t> group) {
  check_group(group.value_or(0), groups_.size());
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    if (group.value_or(i) == i) groups_[i].lr = lr;
  }
}

std::map<std::string, Tensor> Optimizer::state_dict() const {
  std::map<std::string, Tensor> values{{"steps", full({}, steps_, "cpu")}};
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    if (groups_[i].lr.is_constant()) values[rate_name(i)] = full({}, lr(i), {float64, "cpu"});
  }
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    values[text("{}.step", i)] = full({}, entry.steps, "cpu");
    if (entry.steps == 0) continue;  // A frozen one would have only zeros.
    for (std::size_t k = 0; k < entry.state.size(); ++k)
      values[text("{}.{}", i, groups_[entry.group].names[k])] = entry.state[k];
  }
  return values;
}

void Optimizer::load_state_dict(const std::map<std::string, Tensor>& values) {
  std::map<std::string, Tensor> rest = values;
  const auto take = [&](const std::string& name, const Shape& shape) {
    const auto found = rest.extract(name);
    if (found.empty())
      fail<ValueError>("optimizer: the state has no '{}'; it is another optimizer's", name);
    if (found.mapped().shape() != shape) {
      fail<ShapeError>("optimizer: '{}' has shape {} in the state, not {}", name,
                       found.mapped().shape(), shape);
    }
    return detach(found.mapped());
  };
  Optimizer loaded = *this;
  loaded.steps_ = take("steps", {}).item<std::int64_t>();
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    if (!rest.contains(rate_name(i))) continue;
    const double rate = take(rate_name(i), {}).item();
    if (groups_[i].lr.is_constant()) loaded.groups_[i].lr = rate;
  }
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = loaded.entries_[i];
    const Tensor like = plait::detail::first_state(*entry.parameter);
    entry.steps = take(text("{}.step", i), {}).item<std::int64_t>();
    for (std::size_t k = 0; k < entry.state.size(); ++k) {
      const std::string name = text("{}.{}", i, groups_[entry.group].names[k]);
      entry.state[k] = entry.steps == 0 && !rest.contains(name)
                           ? Tensor()
                           : converted(take(name, like.shape()), like.dtype(), like.device());
    }
  }
  if (!rest.empty())
    fail<ValueError>("optimizer: it has no '{}'; the state is another's", rest.begin()->first);
  *this = std::move(loaded);
}

}  // namespace plait::nn

#include "plait/nn/module.h"

#include <algorithm>
#include <set>

#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/autograd.h"
#include "plait/evaluation.h"
#include "plait/manipulation.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait::nn {
namespace {

/// So that no later kernel computes it again, or reads it through strides. Throws if it depends on
/// a check that fails.
Tensor settled(const Tensor& x, DType dtype, Device device) {
  Tensor result = contiguous(converted(detach(x), dtype, device));
  eval(result);
  graph::verify_checks(node_of(result));
  return result;
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t kShown = 4;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), kShown); ++i)
    list += text("{}'{}'", i == 0 ? "" : ", ", names[i]);
  return names.size() > kShown ? text("{} and {} more", list, names.size() - kShown) : list;
}

Mismatch mismatch_of(const State& state, const std::map<std::string, Tensor>& values) {
  Mismatch mismatch;
  std::set<const Tensor*> given;
  for (const auto& [name, value] : values) {
    if (const auto found = state.find(name); found != state.end()) {
      given.insert(&*found->second);
    } else {
      mismatch.unexpected.push_back(name);
    }
  }
  for (const auto& [name, parameter] : state) {
    if (!given.contains(&*parameter)) mismatch.missing.push_back(name);
  }
  return mismatch;
}

}  // namespace

Parameter::Parameter(Tensor value, bool requires_grad)
    : cell_(std::make_shared<Tensor>(contiguous(detach(std::move(value))))) {
  eval(cell_->set_requires_grad(requires_grad));
  tape::mark_parameter(*cell_);
}

Tensor& Parameter::operator*() const {
  if (cell_ == nullptr) fail<ValueError>("parameter: it is absent");
  return *cell_;
}

void Parameter::assign(const Tensor& values) const {
  const NoGrad unrecorded;
  (**this).copy_from(settled(values, (**this).dtype(), (**this).device()));
}

void Parameter::to(const Options& options) const {
  Tensor& own = **this;
  if (options.dtype && !is_real_floating(*options.dtype))
    fail<DTypeError>("to: parameters are cast to real floats, not to {}", *options.dtype);
  const Device device = options.device.value_or(own.device());
  const DType dtype = is_real_floating(own.dtype())
                          ? options.dtype.value_or(own.dtype())
                          : graph::Graph::of(device).context().nearest(own.dtype());
  if (dtype == own.dtype() && device == own.device()) return;
  Tensor moved = settled(own, dtype, device).set_requires_grad(own.requires_grad());
  if (const Tensor gradient = own.grad(); gradient.has_value())
    moved.set_grad(settled(gradient, dtype, device));
  if (own.requires_grad()) {
    const tape::Step& old = *tape::history_of(own);
    tape::Step& leaf = *tape::history_of(moved);
    leaf.is_parameter = old.is_parameter.load();
    leaf.hooks = old.hooks;
    leaf.has_hooks = old.has_hooks.load();
  }
  own = std::move(moved);
}

Mismatch load_state(const State& state, const std::map<std::string, Tensor>& values, bool strict) {
  Mismatch mismatch = mismatch_of(state, values);
  if (strict && !(mismatch.missing.empty() && mismatch.unexpected.empty())) {
    const auto clause = [](std::string_view what, const std::vector<std::string>& names) {
      return names.empty() ? "" : text("{} {}; ", what, some_of(names));
    };
    fail<ValueError>("load_state: {}{}with strict off, the rest is loaded",
                     clause("there are no values for", mismatch.missing),
                     clause("the module has no", mismatch.unexpected));
  }
  std::vector<std::pair<Parameter, Tensor>> ready;
  for (const auto& [name, parameter] : state) {
    const auto found = values.find(name);
    if (found == values.end()) continue;
    if (found->second.shape() != parameter->shape()) {
      fail<ShapeError>("load_state: '{}' has shape {} in the module, but the values have {}", name,
                       parameter->shape(), found->second.shape());
    }
    ready.emplace_back(parameter, settled(found->second, parameter->dtype(), parameter->device()));
  }
  for (const auto& [parameter, value] : ready) parameter.assign(value);
  return mismatch;
}

void Members::operator()(std::string_view name, Module& child) {
  modules_.push_back(&child);
  const std::string outer = std::exchange(prefix_, text("{}{}.", prefix_, name));
  child.list(*this);
  prefix_ = outer;
}

void Members::add(std::string_view name, const Parameter& parameter, bool is_buffer) {
  if (parameter) members_.push_back({prefix_ + std::string(name), parameter, is_buffer});
}

Members Module::members() {
  Members members;
  members.modules_.push_back(this);
  list(members);
  return members;
}

std::vector<Parameter> Module::parameters() {
  std::vector<Parameter> parameters;
  std::set<const Tensor*> seen;
  for (const auto& [name, parameter, is_buffer] : members().members_) {
    if (!is_buffer && seen.insert(&*parameter).second) parameters.push_back(parameter);
  }
  return parameters;
}

State Module::state() {
  State state;
  for (const auto& [name, parameter, is_buffer] : members().members_) {
    if (!state.emplace(name, parameter).second)
      fail<ValueError>("module: two members are named '{}'", name);
  }
  return state;
}

std::map<std::string, Tensor> Module::state_dict() {
  std::map<std::string, Tensor> values;
  for (const auto& [name, parameter] : state()) values.emplace(name, detach(*parameter));
  return values;
}

void Module::to(const Options& options) {
  for (const auto& member : members().members_) member.parameter.to(options);
}

void Module::set_requires_grad(bool required) {
  for (const Parameter& parameter : parameters())
    tape::mark_parameter(parameter->set_requires_grad(required));
}

void Module::zero_grad() {
  for (const Parameter& parameter : parameters()) parameter->clear_grad();
}

void Module::train(bool training) {
  for (Module* module : members().modules_) module->is_training_ = training;
}

}  // namespace plait::nn

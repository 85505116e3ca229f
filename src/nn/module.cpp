#include "plait/nn/module.h"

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

thread_local Substitution* innermost_substitution = nullptr;

/// Filling fewer elements takes no longer than recording a random draw does.
constexpr std::int64_t kLeastDeferred = 1 << 14;

/// Whether it is large, and pending on nothing in memory, as a random draw is.
bool may_be_deferred(const graph::Ref& node) {
  const graph::Lock lock(node);
  return node->size >= kLeastDeferred && node->is_pending() &&
         (node->kind == graph::Kind::constant || node->source == graph::Source::positions);
}

/// So that no later kernel computes it again, or reads it through strides. One that is deferred is
/// stored by the first kernel that needs it. Throws if it depends on a check that fails.
Tensor settled(Tensor x, const Options& options = {}) {
  const DType dtype = options.dtype.value_or(x.dtype());
  const Device device = options.device.value_or(x.device());
  Tensor result = contiguous(converted(detach(std::move(x)), dtype, device));
  graph::Ref& node = TensorAccess::node(result);
  if (!may_be_deferred(node)) {
    eval(result);
  } else if (graph::constant_value(node)) {
    node = graph::copy(std::move(node));  // No product would store the constant itself.
  }
  graph::verify_checks(node);
  return result;
}

}  // namespace

Parameter::Parameter(Tensor value, bool requires_grad)
    : cell_(std::make_shared<Tensor>(settled(std::move(value)))) {
  tape::mark_parameter(cell_->set_requires_grad(requires_grad));
}

Tensor& Parameter::operator*() const {
  if (cell_ == nullptr) fail<ValueError>("parameter: it is absent");
  for (Substitution* scope = innermost_substitution; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->stand_ins_.find(cell_); found != scope->stand_ins_.end())
      return found->second;
  }
  return *cell_;
}

void Parameter::assign(const Tensor& values) const {
  const NoGrad unrecorded;
  (**this).copy_from(settled(values, {(**this).dtype(), (**this).device()}));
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
  Tensor moved = settled(own, {dtype, device}).set_requires_grad(own.requires_grad());
  if (const Tensor gradient = own.grad(); gradient.has_value())
    moved.set_grad(settled(gradient, {dtype, device}));
  if (own.requires_grad()) {
    const tape::Step& old = *tape::history_of(own);
    tape::Step& leaf = *tape::history_of(moved);
    leaf.is_parameter = old.is_parameter.load();
    leaf.hooks = old.hooks;
    leaf.has_hooks = old.has_hooks.load();
  }
  own = std::move(moved);
}

void Members::operator()(std::string_view name, Module& child) {
  modules_.emplace_back(prefix_ + std::string(name), &child);
  const std::string outer = std::exchange(prefix_, text("{}{}.", prefix_, name));
  child.list(*this);
  prefix_ = outer;
}

void Members::add(std::string_view name, const Parameter& parameter, bool is_buffer) {
  if (parameter) members_.push_back({prefix_ + std::string(name), parameter, is_buffer});
}

Members Module::members() {
  Members members;
  members.modules_.emplace_back("", this);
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

std::vector<Parameter> Module::frozen_parameters() {
  std::vector<Parameter> frozen = parameters();
  std::erase_if(frozen, [](const Parameter& parameter) { return parameter->requires_grad(); });
  return frozen;
}

State Module::named_parameters() {
  State named;
  std::set<const Tensor*> seen;
  for (const auto& [name, parameter, is_buffer] : members().members_) {
    if (!is_buffer && seen.insert(&*parameter).second) named.emplace(name, parameter);
  }
  return named;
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
  for (const auto& [name, module] : named_modules()) module->is_training_ = training;
}

Substitution::Substitution(const State& state, const std::map<std::string, Tensor>& values)
    : outer_(innermost_substitution) {
  for (const auto& [name, value] : values) {
    const auto found = state.find(name);
    if (found == state.end())
      fail<ValueError>("functional_call: the module has no tensor named '{}'", name);
    if (value.shape() != found->second->shape()) {
      fail<ShapeError>("functional_call: '{}' has shape {} in the module, not {}", name,
                       found->second->shape(), value.shape());
    }
    const Tensor& first = stand_ins_.emplace(found->second.cell_, value).first->second;
    if (node_of(first).get() != node_of(value).get() ||
        tape::history_of(first) != tape::history_of(value)) {
      fail<ValueError>(
          "functional_call: '{}' is tied to a weight that is given another tensor; give one name, "
          "as "
          "named_parameters() does",
          name);
    }
  }
  for (const auto& [name, member] : state) stand_ins_.emplace(member.cell_, *member);
  innermost_substitution = this;
}

Substitution::~Substitution() { innermost_substitution = outer_; }

}  // namespace plait::nn

// What all optimizers share: their state, and the step around a rule.
#include <algorithm>
#include <set>
#include <span>

#include "graph/write.h"
#include "nn/checks.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/nn/optimizers.h"
#include "tensor/primitives.h"
#include "tensor/tape.h"

namespace plait::nn {
namespace {

/// Rules see real numbers of at least 32 bits: the parts of complex ones, along a last axis.
Tensor as_real(const Tensor& x) {
  return is_complex(x.dtype()) ? stack({real(x), imag(x)}, -1) : astype(x, compute_type(x.dtype()));
}

Tensor from_real(Tensor x, DType dtype) {
  if (!is_complex(dtype)) return astype(std::move(x), dtype);
  return primitive::complex(select(x, -1, 0), select(x, -1, 1));
}

Tensor first_state(const Tensor& x) {
  return zeros(is_complex(x.dtype()) ? joined(x.shape(), {2}) : x.shape(),
               {compute_type(real_type(x.dtype())), x.device()});
}

void check_is_leaf(const Tensor& parameter, std::size_t position) {
  if (!parameter.requires_grad() || tape::history_of(parameter)->keeps_gradient) return;
  fail<ValueError>(
      "optimizer: parameter {} is the result of an operation or of a recorded write, and gets no "
      "gradient; make it a leaf, and write to it only with gradients off",
      position);
}

}  // namespace

Optimizer::Optimizer(std::vector<Parameter> parameters, Schedule lr, std::vector<std::string> names,
                     Rule rule)
    : lr_(std::move(lr)), names_(std::move(names)), rule_(std::move(rule)) {
  if (parameters.empty()) fail<ValueError>("optimizer: there are no parameters");
  if (lr_.is_constant()) check_not_negative("optimizer", "the learning rate", lr_(0));
  std::set<const Tensor*> seen;
  for (Parameter& parameter : parameters) {
    check_is_leaf(*parameter, entries_.size());
    if (!seen.insert(&*parameter).second) continue;
    Tensors state(names_.size(), first_state(*parameter));
    entries_.push_back({std::move(parameter), std::move(state)});
  }
}

/// Gives the parameter and its state buffers that the update can take over, and so allocate
/// nothing.
void Optimizer::make_room(Entry& entry) {
  Tensor& parameter = *entry.parameter;
  graph::make_exclusive(TensorAccess::node(parameter));
  for (Tensor& x : entry.state) {
    x = converted(x, compute_type(real_type(parameter.dtype())), parameter.device());
    graph::make_exclusive(TensorAccess::node(x));
  }
}

void Optimizer::step() {
  const NoGrad unrecorded;
  const double rate = lr();
  check_not_negative("optimizer", "the learning rate", rate);

  // All that may fail comes first, and changes no value.
  std::vector<Entry*> trained;
  Tensors gradients;
  for (Entry& entry : entries_) {
    check_is_leaf(*entry.parameter, &entry - entries_.data());
    if (!entry.parameter->grad().has_value()) continue;
    trained.push_back(&entry);
    graph::verify_checks(node_of(gradients.emplace_back(entry.parameter->grad())));
  }
  eval(gradients);
  for (Entry* entry : trained) make_room(*entry);
  std::vector<Tensors> results;
  for (std::size_t i = 0; i < trained.size(); ++i) {
    const Entry& entry = *trained[i];
    Update update{as_real(*entry.parameter), as_real(gradients[i]), entry.state, rate,
                  entry.steps + 1};
    rule_(update);
    update.state.push_back(from_real(std::move(update.value), entry.parameter->dtype()));
    results.push_back(std::move(update.state));
  }

  Tensors outputs;
  for (const Tensors& own : results) outputs.insert(outputs.end(), own.begin(), own.end());

  for (std::size_t i = 0; i < trained.size(); ++i) {
    trained[i]->parameter->copy_from(results[i].back());
    std::ranges::copy(std::span(results[i]).first(names_.size()), trained[i]->state.begin());
    ++trained[i]->steps;
  }
  ++steps_;
  try {
    // The old values are no longer held, so the new ones can take their places.
    eval(outputs);
  } catch (const OutOfMemoryError&) {
    return;  // The step has been taken. What is still pending is computed when it is read.
  }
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

std::map<std::string, Tensor> Optimizer::state_dict() const {
  std::map<std::string, Tensor> values{{"steps", full({}, steps_, "cpu")}};
  if (lr_.is_constant()) values["lr"] = full({}, lr(), {float64, "cpu"});
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    values[text("{}.step", i)] = full({}, entries_[i].steps, "cpu");
    for (std::size_t k = 0; k < names_.size(); ++k)
      values[text("{}.{}", i, names_[k])] = entries_[i].state[k];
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
  if (rest.contains("lr")) {
    const double rate = take("lr", {}).item();
    if (lr_.is_constant()) loaded.lr_ = rate;
  }
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = loaded.entries_[i];
    const Tensor like = first_state(*entry.parameter);
    entry.steps = take(text("{}.step", i), {}).item<std::int64_t>();
    for (std::size_t k = 0; k < names_.size(); ++k)
      entry.state[k] =
          converted(take(text("{}.{}", i, names_[k]), like.shape()), like.dtype(), like.device());
  }
  if (!rest.empty())
    fail<ValueError>("optimizer: it has no '{}'; the state is another's", rest.begin()->first);
  *this = std::move(loaded);
}

}  // namespace plait::nn

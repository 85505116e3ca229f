// The optimizers' formulas, schedules, and clipping.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_set>

#include "nn/checks.h"
#include "plait/elementwise.h"
#include "plait/evaluation.h"
#include "plait/linalg.h"
#include "plait/manipulation.h"
#include "plait/nn/optimizers.h"

namespace plait::nn {
namespace {

using Group = Optimizer::Group;
using Names = std::vector<std::string>;

void check_options(std::string_view name,
                   std::initializer_list<std::pair<std::string_view, double>> options) {
  for (const auto& [what, value] : options) check_not_negative(name, what, value);
}

void check_count(std::string_view name, std::int64_t steps, std::int64_t least) {
  if (steps < least) fail<ValueError>("{}: it needs at least {} steps, not {}", name, least, steps);
}

Tensor decayed(const Tensor& gradient, const Tensor& value, double decay) {
  return decay == 0 ? gradient : gradient + value * decay;
}

/// Moves a running average towards `x`, and gives it.
const Tensor& follow(Tensor& average, const Tensor& x, double memory) {
  return average = average * memory + x * (1 - memory);
}

Names rmsprop_names(const RMSpropOptions& options) {
  Names names{"square_avg"};
  if (options.centered) names.emplace_back("grad_avg");
  if (options.momentum > 0) names.emplace_back("momentum_buffer");
  return names;
}

/// Each once, though it may be listed twice.
std::vector<Parameter> with_gradients(const std::vector<Parameter>& parameters) {
  std::vector<Parameter> found;
  std::unordered_set<const Tensor*> seen;
  for (const Parameter& parameter : parameters) {
    if (parameter->grad().has_value() && seen.insert(&*parameter).second)
      found.push_back(parameter);
  }
  return found;
}

Group adam_group(std::vector<Parameter> parameters, const AdamOptions& options, bool is_decoupled) {
  const double decay = options.weight_decay.value_or(is_decoupled ? 0.01 : 0);
  check_options("Adam", {{"eps", options.eps}, {"weight_decay", decay}});
  for (const double beta : {options.betas.first, options.betas.second}) {
    if (std::isnan(beta) || beta < 0 || beta >= 1)
      fail<ValueError>("Adam: a beta of {} is not in [0, 1)", beta);
  }
  auto rule = [o = options, decay, is_decoupled](Optimizer::Update& u) {
    const Tensor g = decayed(u.gradient, u.value, is_decoupled ? 0 : decay);
    if (is_decoupled) u.value = u.value * (1 - u.lr * decay);
    const auto [first, second] = o.betas;
    const auto step = static_cast<double>(u.step);
    const Tensor size =
        sqrt(follow(u.state[1], g * g, second)) * (1 / std::sqrt(1 - std::pow(second, step)));
    u.value = u.value -
              follow(u.state[0], g, first) / (size + o.eps) * (u.lr / (1 - std::pow(first, step)));
  };
  return {std::move(parameters), options.lr, {"exp_avg", "exp_avg_sq"}, std::move(rule)};
}

}  // namespace

Group SGD::group(std::vector<Parameter> parameters, const SGDOptions& options) {
  check_options("SGD", {{"momentum", options.momentum}, {"weight_decay", options.weight_decay}});
  check_fraction("SGD", "dampening", options.dampening);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
    fail<ValueError>("SGD: Nesterov's method needs a momentum, and no dampening");
  auto rule = [o = options](Update& u) {
    Tensor g = decayed(u.gradient, u.value, o.weight_decay);
    if (o.momentum > 0) {
      Tensor& velocity = u.state[0];
      velocity = velocity * o.momentum + g * (u.step == 1 ? 1 : 1 - o.dampening);
      g = o.nesterov ? g + velocity * o.momentum : velocity;
    }
    u.value = u.value - g * u.lr;
  };
  Names names = options.momentum > 0 ? Names{"momentum_buffer"} : Names{};
  return {std::move(parameters), options.lr, std::move(names), std::move(rule)};
}

Group Adam::group(std::vector<Parameter> parameters, const AdamOptions& options) {
  return adam_group(std::move(parameters), options, false);
}

Group AdamW::group(std::vector<Parameter> parameters, const AdamOptions& options) {
  return adam_group(std::move(parameters), options, true);
}

Group RMSprop::group(std::vector<Parameter> parameters, const RMSpropOptions& options) {
  check_fraction("RMSprop", "alpha", options.alpha);
  check_options("RMSprop", {{"eps", options.eps},
                            {"weight_decay", options.weight_decay},
                            {"momentum", options.momentum}});
  auto rule = [o = options](Update& u) {
    const Tensor g = decayed(u.gradient, u.value, o.weight_decay);
    Tensor power = follow(u.state[0], g * g, o.alpha);
    // Rounding may leave the variance of a steady gradient below zero.
    if (o.centered) power = maximum(power - square(follow(u.state[1], g, o.alpha)), 0);
    Tensor move = g / (sqrt(power) + o.eps);
    if (o.momentum > 0) move = u.state.back() = u.state.back() * o.momentum + move;
    u.value = u.value - move * u.lr;
  };
  return {std::move(parameters), options.lr, rmsprop_names(options), std::move(rule)};
}

Group Adagrad::group(std::vector<Parameter> parameters, const AdagradOptions& options) {
  check_options("Adagrad", {{"eps", options.eps},
                            {"weight_decay", options.weight_decay},
                            {"lr_decay", options.lr_decay}});
  auto rule = [o = options](Update& u) {
    const Tensor g = decayed(u.gradient, u.value, o.weight_decay);
    const double rate = u.lr / (1 + static_cast<double>(u.step - 1) * o.lr_decay);
    u.state[0] = u.state[0] + g * g;
    u.value = u.value - g / (sqrt(u.state[0]) + o.eps) * rate;
  };
  return {std::move(parameters), options.lr, {"sum"}, std::move(rule)};
}

Schedule step_schedule(double rate, std::int64_t every, double factor) {
  check_count("step_schedule", every, 1);
  return [=](std::int64_t step) {
    const std::int64_t drops = step / every;
    return rate * std::pow(factor, static_cast<double>(drops));
  };
}

Schedule cosine_schedule(double rate, std::int64_t steps, double last) {
  check_count("cosine_schedule", steps, 1);
  return [=](std::int64_t step) {
    const double share = static_cast<double>(std::min(step, steps)) / static_cast<double>(steps);
    return last + (rate - last) * (1 + std::cos(std::numbers::pi * share)) / 2;
  };
}

Schedule warmup_schedule(Schedule after, std::int64_t steps) {
  check_count("warmup_schedule", steps, 0);
  return [after = std::move(after), steps](std::int64_t step) {
    if (step >= steps) return after(step - steps);
    return after(0) * static_cast<double>(step + 1) / static_cast<double>(steps);
  };
}

Tensor clip_grad_norm(const std::vector<Parameter>& parameters, double max_norm) {
  check_not_negative("clip_grad_norm", "max_norm", max_norm);
  const std::vector<Parameter> trained = with_gradients(parameters);
  if (trained.empty()) return zeros({});
  const Device device = trained[0]->device();
  Tensors norms;
  for (const Parameter& parameter : trained)
    norms.push_back(linalg::vector_norm(plait::widened(parameter->grad())).to(device));
  Tensor norm = linalg::vector_norm(stack(std::move(norms)));
  const Tensor scale = minimum(max_norm / (norm + 1e-6), 1);
  eval(scale);
  for (const Parameter& parameter : trained)
    parameter->set_grad(
        astype(parameter->grad() * scale.to(parameter->device()), parameter->dtype()));
  return norm;
}

void clip_grad_value(const std::vector<Parameter>& parameters, double limit) {
  check_not_negative("clip_grad_value", "the limit", limit);
  for (const Parameter& parameter : with_gradients(parameters))
    parameter->set_grad(clip(parameter->grad(), -limit, limit));
}

}  // namespace plait::nn

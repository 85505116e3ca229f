// Optimizers, with PyTorch's formulas and defaults. An option out of range throws ValueError.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "plait/nn/module.h"

namespace plait::nn {

/// A learning rate: a number, or a function of how many steps have been taken.
class Schedule {
 public:
  Schedule(double rate) : rate_(rate) {}
  template <std::invocable<std::int64_t> Function>
    requires(!std::same_as<Function, Schedule>)
  Schedule(Function function) : function_(std::move(function)) {}

  double operator()(std::int64_t step) const { return function_ ? function_(step) : rate_; }
  bool is_constant() const { return !function_; }

 private:
  double rate_ = 0;
  std::function<double(std::int64_t)> function_;
};

/// `rate`, times `factor` after each `every` steps.
Schedule step_schedule(double rate, std::int64_t every, double factor = 0.1);
/// Half a cosine from `rate` down to `last` in `steps`, and `last` from then on.
Schedule cosine_schedule(double rate, std::int64_t steps, double last = 0);
/// Rises evenly over `steps` to the first rate of `after`, which then begins.
Schedule warmup_schedule(Schedule after, std::int64_t steps);

/// Its state is in at least float32, and follows a parameter that is moved. A copy has a state of
/// its own, and the same parameters.
class Optimizer {
 public:
  struct Update {
    Tensor value;
    Tensor gradient;
    Tensors state;  // A tensor for each name. They start as zeros.
    double lr;
    std::int64_t step;  // From one, for this parameter.
  };
  /// Changes the value and the state.
  using Rule = std::function<void(Update&)>;

  /// Parameters that are trained alike. Each optimizer below has a `group` that makes one.
  struct Group {
    std::vector<Parameter> parameters;
    Schedule lr;
    std::vector<std::string> names;  ///< Of the tensors in each parameter's state.
    Rule rule;
  };

  /// Throws ValueError if there is no parameter.
  explicit Optimizer(Group group);
  Optimizer(const Optimizer&) = default;
  Optimizer& operator=(const Optimizer&) = default;
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  /// Its schedule goes by the optimizer's count of steps. Throws ValueError if one of its
  /// parameters is in another group.
  void add_group(Group group);

  /// Updates each parameter that has a gradient, in one kernel. If there is no room, or a gradient
  /// depends on an index out of range, it throws and changes nothing. Throws ValueError if a write
  /// that was recorded has made a parameter a result.
  virtual void step();
  void zero_grad() const;

  /// In the order given, each once.
  std::vector<Parameter> parameters() const;

  std::int64_t steps() const { return steps_; }
  /// That of the next step. Throws IndexError if there is no such group.
  double lr(std::size_t group = 0) const;
  /// Of one group, or else of all.
  void set_lr(const Schedule& lr, std::optional<std::size_t> group = {});

  /// Named by each parameter's position, as in "0.exp_avg". Of the options it holds only the
  /// learning rates that are numbers. A subclass with more state overrides this and the next.
  virtual std::map<std::string, Tensor> state_dict() const;
  /// Throws, and changes nothing, if it is not that of such an optimizer of such parameters.
  virtual void load_state_dict(const std::map<std::string, Tensor>& values);

 protected:
  Optimizer(std::vector<Parameter> parameters, Schedule lr, std::vector<std::string> names,
            Rule rule)
      : Optimizer(Group{std::move(parameters), std::move(lr), std::move(names), std::move(rule)}) {}

 private:
  struct Entry {
    Parameter parameter;
    std::size_t group;
    Tensors state;
    std::int64_t steps = 0;
  };

  std::vector<Group> groups_;
  std::vector<Entry> entries_;
  std::int64_t steps_ = 0;
};

struct SGDOptions {
  Schedule lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

struct SGD : Optimizer {
  explicit SGD(std::vector<Parameter> parameters, const SGDOptions& options = {})
      : Optimizer(group(std::move(parameters), options)) {}
  static Group group(std::vector<Parameter> parameters, const SGDOptions& options = {});
};

struct AdamOptions {
  Schedule lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  std::optional<double> weight_decay = {};  ///< By default 0, or 0.01 in AdamW.
};

/// Its weight decay is added to the gradient.
struct Adam : Optimizer {
  explicit Adam(std::vector<Parameter> parameters, const AdamOptions& options = {})
      : Optimizer(group(std::move(parameters), options)) {}
  static Group group(std::vector<Parameter> parameters, const AdamOptions& options = {});
};

/// Its weight decay shrinks the parameters themselves.
struct AdamW : Optimizer {
  explicit AdamW(std::vector<Parameter> parameters, const AdamOptions& options = {})
      : Optimizer(group(std::move(parameters), options)) {}
  static Group group(std::vector<Parameter> parameters, const AdamOptions& options = {});
};

struct RMSpropOptions {
  Schedule lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
};

struct RMSprop : Optimizer {
  explicit RMSprop(std::vector<Parameter> parameters, const RMSpropOptions& options = {})
      : Optimizer(group(std::move(parameters), options)) {}
  static Group group(std::vector<Parameter> parameters, const RMSpropOptions& options = {});
};

struct AdagradOptions {
  Schedule lr = 1e-2;
  double lr_decay = 0;
  double weight_decay = 0;
  double eps = 1e-10;
};

struct Adagrad : Optimizer {
  explicit Adagrad(std::vector<Parameter> parameters, const AdagradOptions& options = {})
      : Optimizer(group(std::move(parameters), options)) {}
  static Group group(std::vector<Parameter> parameters, const AdagradOptions& options = {});
};

/// Scales the gradients down so that the norm of all together is at most `max_norm`. Returns the
/// norm that they had, without waiting for it.
Tensor clip_grad_norm(const std::vector<Parameter>& parameters, double max_norm);

/// Brings each element of each gradient within `limit` of zero.
void clip_grad_value(const std::vector<Parameter>& parameters, double limit);

}  // namespace plait::nn

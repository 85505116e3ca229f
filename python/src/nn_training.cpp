// Parameters, optimizers and checkpoints. Python's modules and optimizers are Python's own classes,
// so that they can be subclassed, copied and pickled; modules take their first state from the
// library's layers.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <plait/detail/optimizer_step.h>

#include <deque>

#include "bindings.h"
#include "callback.h"
#include "parameters.h"

namespace plait::python {
namespace {

using nn::Optimizer;
using nn::Parameter;
using nn::Schedule;
using Values = std::map<std::string, Tensor>;
using ValuesLike = Like<Values, "collections.abc.Mapping[str, plait._types.TensorLike]">;
using Parameters = Like<std::vector<Parameter>, "collections.abc.Iterable[Tensor]">;
using Rate = Like<Schedule, "float | collections.abc.Callable[[int], float]">;

Values values_of(ValuesLike given) {
  Values values;
  for (const auto [name, value] : nb::cast<nb::dict>(nb::handle(&PyDict_Type)(given.object)))
    values.emplace(nb::str(name).c_str(), tensor_of(value));
  return values;
}

nn::State state_of(const nb::dict& given) {
  nn::State state;
  for (const auto [name, value] : given)
    state.emplace(nb::str(name).c_str(), *ParameterLike{value});
  return state;
}

std::vector<Parameter> parameters_of(Parameters given) {
  if (alias_in(given.object) != nullptr) return {*ParameterLike{given.object}};
  std::vector<Parameter> parameters;
  for (const nb::handle each : given.object) parameters.push_back(*ParameterLike{each});
  return parameters;
}

Schedule schedule_of(Rate rate) {
  if (PyCallable_Check(rate.object.ptr()) == 0) return static_cast<double>(nb::float_(rate.object));
  return [callback = Callback(rate.object)](std::int64_t step) {
    return callback([&](nb::handle f) { return static_cast<double>(nb::float_(f(step))); });
  };
}

Alias parameter_from(const Tensor& value, bool requires_grad) {
  Alias alias(*Parameter(value, requires_grad));
  alias.make_parameter();
  return alias;
}

Values first_state(nn::Module&& layer) { return layer.state_dict(); }  // NOLINT(*-not-moved)

template <class Convolution>
void bind_first_state(nb::module_& m, const char* name) {
  using Count = std::int64_t;
  m.def(name, [](Count in, Count out, ShapeLike kernel, Count groups, bool bias) {
    return first_state(Convolution(in, out, nn::Sizes(*kernel), {.groups = groups}, {bias}));
  });
}

void bind_state(nb::module_& m) {
  m.def(
      "Parameter", [](TensorLike x, bool required) { return parameter_from(*x, required); }, "x"_a,
      "requires_grad"_a = true, "A new leaf that a module counts among its parameters.");
  m.def("_snapshot", [](const Alias& x) { return await_writer(), x.snapshot(); });
  m.def("_is_parameter", [](const Alias& x) { return x.is_parameter(); });
  m.def(
      "_move",
      [](ParameterLike x, DeviceLike device, DTypeLike dtype) {
        changing([parameter = *x, options = options_of(dtype, device)] { parameter.to(options); });
      },
      "x"_a, "device"_a.none(), "dtype"_a.none());
  m.def("_load_state", [](const nb::dict& state, ValuesLike values, bool strict) {
    nn::Mismatch mismatch;
    changing([&, own = state_of(state), given = values_of(values)] {
      mismatch = nn::load_state(own, given, strict);
    });
    return std::pair(mismatch.missing, mismatch.unexpected);
  });
  m.def("_load_weights", [](const nb::dict& state, const std::filesystem::path& path, bool strict) {
    nn::Mismatch mismatch;
    changing([&, own = state_of(state)] { mismatch = nn::load_weights(own, path, strict); });
    return std::pair(mismatch.missing, mismatch.unexpected);
  });

  using Count = std::int64_t;
  m.def("_linear",
        [](Count in, Count out, bool bias) { return first_state(nn::Linear(in, out, {bias})); });
  bind_first_state<nn::Conv1d>(m, "_conv1d");
  bind_first_state<nn::Conv2d>(m, "_conv2d");
  bind_first_state<nn::Conv3d>(m, "_conv3d");
  bind_first_state<nn::ConvTranspose1d>(m, "_conv_transpose1d");
  bind_first_state<nn::ConvTranspose2d>(m, "_conv_transpose2d");
  bind_first_state<nn::ConvTranspose3d>(m, "_conv_transpose3d");
  m.def(
      "_embedding",
      [](Count count, Count width, std::optional<Count> padding) {
        return first_state(nn::Embedding(count, width, padding));
      },
      "count"_a, "width"_a, "padding"_a.none());
  m.def("_layer_norm", [](ShapeLike shape, bool bias) {
    return first_state(nn::LayerNorm(nn::Sizes(*shape), 0, {bias}));
  });
  m.def("_batch_norm", [](Count channels) { return first_state(nn::BatchNorm(channels)); });
  m.def("_attention",
        [](Count width, Count heads, double dropout, bool bias, Count key, Count value) {
          return first_state(nn::MultiheadAttention(width, heads, dropout, {bias}, {key, value}));
        });
  m.def("_group_norm",
        [](Count groups, Count channels) { return first_state(nn::GroupNorm(groups, channels)); });
  m.def("_prelu", [](Count count, double slope) { return first_state(nn::PReLU(count, slope)); });
  m.def("_rnn", [](nn::Cell cell, Count in, Count hidden, Count layers, bool bias, double dropout,
                   bool bidirectional, Count projection) {
    return first_state(
        nn::RNN(in, hidden, {layers, bias, false, dropout, bidirectional, projection}, cell));
  });
}

/// The initialisers write through views too, so they fill a stand-in, which Python then assigns.
void bind_initialisers(nb::module_& m) {
  const auto def = [&]<class... Numbers>(const char* name,
                                         void (*function)(const Parameter&, Numbers...)) {
    m.def(name, [function](TensorLike like, Numbers... numbers) {
      const Parameter filled(std::make_shared<Tensor>(zeros_like(*like)));
      function(filled, numbers...);
      return *filled;
    });
  };
  nb::enum_<nn::init::Fan>(m, "_Fan")
      .value("fan_in", nn::init::Fan::in)
      .value("fan_out", nn::init::Fan::out);
  def("_uniform", nn::init::uniform);
  def("_normal", nn::init::normal);
  def("_trunc_normal", nn::init::trunc_normal);
  def("_xavier_uniform", nn::init::xavier_uniform);
  def("_xavier_normal", nn::init::xavier_normal);
  def("_kaiming_uniform", nn::init::kaiming_uniform);
  def("_kaiming_normal", nn::init::kaiming_normal);
}

void bind_schedules(nb::module_& m) {
  nb::class_<Schedule>(m, "_Schedule").def("__call__", &Schedule::operator());
  m.def("_step_schedule", nn::step_schedule);
  m.def("_cosine_schedule", nn::cosine_schedule);
  m.def("_warmup_schedule", [](Rate after, std::int64_t steps) {
    return nn::warmup_schedule(schedule_of(after), steps);
  });
}

/// A group that has only its rule. The arguments are the members of `Options` after the rate.
template <class Class, class Options, class... Members>
Optimizer::Group make_rule(Members... members) {
  return Class::group({}, Options{0.0, members...});
}

/// A parameter's dict of state, in the form that a step takes.
class StateCells {
 public:
  StateCells(nb::handle state, const Optimizer::Group& rule)
      : state_(nb::cast<nb::dict>(state)),
        names_(&rule.names),
        steps_(state_.contains("step") ? convert<std::int64_t>(state_["step"]) : 0),
        first_steps_(steps_) {
    for (const std::string& name : *names_) {
      const nb::object x = state_.get(name.c_str(), nb::none());
      cells_.push_back(x.is_none() ? std::make_shared<Tensor>() : cell_of(x));
    }
  }

  detail::StepTarget target(Parameter parameter, const Optimizer::Rule& rule, double lr) {
    std::vector<Tensor*> tensors;
    tensors.reserve(cells_.size());
    for (const auto& cell : cells_) tensors.push_back(cell.get());
    return {std::move(parameter), &rule, lr, std::move(tensors), &steps_};
  }

  void write_back() {
    if (steps_ == first_steps_) return;
    state_["step"] = steps_;
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      if (cells_[i].use_count() == 1) state_[(*names_)[i].c_str()] = Alias(cells_[i]);
    }
  }

 private:
  static std::shared_ptr<Tensor> cell_of(nb::handle x) {
    if (alias_in(x) == nullptr) fail_type("a tensor in an optimizer's state", x);
    return alias_in(x)->cell();
  }

  nb::dict state_;
  const std::vector<std::string>* names_;
  std::vector<std::shared_ptr<Tensor>> cells_;
  std::int64_t steps_;
  std::int64_t first_steps_;
};

/// Each item is a rule, a learning rate, a parameter and its state.
void take_step(const nb::list& items) {
  std::deque<StateCells> states;
  std::vector<detail::StepTarget> targets;
  for (const nb::handle item : items) {
    const auto& rule = nb::cast<const Optimizer::Group&>(item[0]);
    targets.push_back(states.emplace_back(item[3], rule)
                          .target(*ParameterLike{item[2]}, rule.rule, nb::cast<double>(item[1])));
  }
  changing([&] { detail::take_step(targets); });
  for (StateCells& state : states) state.write_back();
}

void bind_optimizers(nb::module_& m) {
  nb::class_<Optimizer::Group>(m, "_Rule").def_ro("names", &Optimizer::Group::names);
  using Betas = std::pair<double, double>;
  m.def("_sgd", make_rule<nn::SGD, nn::SGDOptions, double, double, double, bool>);
  m.def("_adam", make_rule<nn::Adam, nn::AdamOptions, Betas, double, double>);
  m.def("_adamw", make_rule<nn::AdamW, nn::AdamOptions, Betas, double, double>);
  m.def("_rmsprop",
        make_rule<nn::RMSprop, nn::RMSpropOptions, double, double, double, double, bool>);
  m.def("_adagrad", make_rule<nn::Adagrad, nn::AdagradOptions, double, double, double>);
  m.def("_take_step", take_step);
  m.def("_first_state", [](TensorLike x) { return detail::first_state(*x); });
  m.def("_check_is_leaf",
        [](ParameterLike x, std::size_t position) { detail::check_is_leaf(**x, position); });

  m.def(
      "clip_grad_norm",
      [](Parameters all, double max_norm) {
        Tensor norm;
        changing([&, parameters = parameters_of(all)] {
          norm = nn::clip_grad_norm(parameters, max_norm);
        });
        return norm;
      },
      "parameters"_a, "max_norm"_a,
      "Scales the gradients down so that the norm of all together is at most `max_norm`. Gives the "
      "norm that they had.");
  m.def(
      "clip_grad_value",
      [](Parameters all, double limit) { nn::clip_grad_value(parameters_of(all), limit); },
      "parameters"_a, "clip_value"_a, "Brings each element of each gradient within this of zero.");
}

/// One of Python's optimizers, as a checkpoint sees it.
class PythonOptimizer : public Optimizer {
 public:
  explicit PythonOptimizer(nb::handle self)
      : Optimizer(parameters_of({self.attr("parameters")()}), 0.0, {}, {}), self_(self) {}

  Values state_dict() const override {
    return self_([](nb::handle self) { return values_of({self.attr("state_dict")()}); });
  }
  void load_state_dict(const Values& values) override {
    self_([&](nb::handle self) { self.attr("load_state_dict")(Values(values)); });
  }

 private:
  Callback self_;
};

using Generators = std::vector<random::Generator*>;

struct PythonRun : nn::Run {
  PythonRun(const nb::dict& state, const nb::tuple& given, const Generators& streams)
      : Run{state_of(state), {}, streams} {
    if (std::ranges::count(streams, nullptr) > 0)
      throw nb::type_error("checkpoint: None is no generator");
    for (const nb::handle each : given) optimizers.push_back(&adapters.emplace_back(each));
  }

  std::deque<PythonOptimizer> adapters;
};

void bind_checkpoints(nb::module_& m) {
  m.def("_save_checkpoint",
        [](const std::filesystem::path& path, const nb::dict& model, const nb::tuple& optimizers,
           const Generators& generators, Parameters frozen, ValuesLike extra) {
          PythonRun run(model, optimizers, generators);
          run.frozen = parameters_of(frozen);
          changing([&, own = values_of(extra)] { nn::save_checkpoint(path, run, own); });
        });
  m.def("_load_checkpoint", [](const std::filesystem::path& path, const nb::dict& model,
                               const nb::tuple& optimizers, const Generators& generators) {
    const PythonRun run(model, optimizers, generators);
    Values extra;
    changing([&] { extra = nn::load_checkpoint(path, run); });
    return extra;
  });
}

}  // namespace

void bind_nn_training(nb::module_& m) {
  bind_state(m);
  bind_initialisers(m);
  bind_schedules(m);
  bind_optimizers(m);
  bind_checkpoints(m);
}

}  // namespace plait::python

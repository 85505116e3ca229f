// Parameters, optimizers and checkpoints. Python's modules and optimizers are Python's own classes,
// so that they can be subclassed, copied and pickled; modules take their first state from the
// library's layers.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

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

/// The arguments after the learning rate are the members of `Options`, in their order.
template <class Class, class Options, class... Members>
Optimizer make_optimizer(Parameters all, Rate lr, Members... members) {
  return Class(parameters_of(all), Options{schedule_of(lr), members...});
}

void bind_optimizers(nb::module_& m) {
  nb::class_<Optimizer>(m, "_Optimizer")
      .def("step", [](Optimizer& self) { changing([&] { self.step(); }); })
      .def("zero_grad", [](Optimizer& self) { await_writer(), self.zero_grad(); })
      .def("steps", &Optimizer::steps)
      .def("lr", &Optimizer::lr)
      .def("set_lr", [](Optimizer& self, Rate lr) { await_writer(), self.set_lr(schedule_of(lr)); })
      .def("state_dict", [](Optimizer& self) { return await_writer(), self.state_dict(); })
      .def("load_state_dict", [](Optimizer& self, ValuesLike values) {
        changing([&, given = values_of(values)] { self.load_state_dict(given); });
      });
  using Betas = std::pair<double, double>;
  m.def("_sgd", make_optimizer<nn::SGD, nn::SGDOptions, double, double, double, bool>);
  m.def("_adam", make_optimizer<nn::Adam, nn::AdamOptions, Betas, double, double>);
  m.def("_adamw", make_optimizer<nn::AdamW, nn::AdamOptions, Betas, double, double>);
  m.def("_rmsprop",
        make_optimizer<nn::RMSprop, nn::RMSpropOptions, double, double, double, double, bool>);
  m.def("_adagrad", make_optimizer<nn::Adagrad, nn::AdagradOptions, double, double, double>);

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

void bind_checkpoints(nb::module_& m) {
  using Optimizers = std::vector<Optimizer*>;
  using Generators = std::vector<random::Generator*>;
  const auto run_of = [](const nb::dict& model, const Optimizers& optimizers,
                         const Generators& generators) {
    if (std::ranges::count(generators, nullptr) > 0)
      throw nb::type_error("checkpoint: None is no generator");
    return nn::Run{state_of(model), optimizers, generators};
  };
  m.def("_save_checkpoint",
        [=](const std::filesystem::path& path, const nb::dict& model, const Optimizers& optimizers,
            const Generators& generators, ValuesLike extra) {
          changing([&, run = run_of(model, optimizers, generators), own = values_of(extra)] {
            nn::save_checkpoint(path, run, own);
          });
        });
  m.def("_load_checkpoint", [=](const std::filesystem::path& path, const nb::dict& model,
                                const Optimizers& optimizers, const Generators& generators) {
    Values extra;
    changing([&, run = run_of(model, optimizers, generators)] {
      extra = nn::load_checkpoint(path, run);
    });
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

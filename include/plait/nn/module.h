// Parameters, and the modules that hold them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/creation.h"
#include "plait/hooks.h"

namespace plait::nn {

/// The one reference type: its copies are one tensor, which modules and optimizers share. Assigning
/// one to another ties weights. Threads that change it need a lock of their own.
class Parameter {
 public:
  /// An absent one, such as the bias of a layer that has none.
  Parameter() = default;
  /// A new leaf with these values. A large random draw is not computed until it is used, and so
  /// costs nothing if other values are loaded first.
  explicit Parameter(Tensor value, bool requires_grad = true);
  explicit Parameter(std::shared_ptr<Tensor> cell) : cell_(std::move(cell)) {}

  explicit operator bool() const { return cell_ != nullptr; }
  bool operator==(const Parameter&) const = default;

  /// These throw ValueError if it is absent.
  Tensor& operator*() const;
  Tensor* operator->() const { return &**this; }

  /// If it is absent, a tensor with no value.
  Tensor value() const { return cell_ == nullptr ? Tensor() : **this; }

  /// Takes the values of a tensor of its shape, of any dtype and device. Nothing is recorded.
  void assign(const Tensor& values) const;

  /// Moves it and its gradient, and casts them if they are real floats. It stays a leaf.
  void to(const Options& options) const;

 private:
  friend class Substitution;
  std::shared_ptr<Tensor> cell_;
};

/// A module's parameters and buffers, by dotted names such as "layers.0.weight".
using State = std::map<std::string, Parameter>;

struct Mismatch {
  std::vector<std::string> missing;
  std::vector<std::string> unexpected;
};

/// Gives each member the values under its name; one name of a tied weight is enough. Throws, and
/// changes nothing, if a shape differs or, when `strict`, a name is missing or unexpected.
Mismatch load_state(const State& state, const std::map<std::string, Tensor>& values,
                    bool strict = true);

/// The same from a file, with no second copy in memory. So if the members hold over 64 MiB of
/// values already and reading fails midway, some have changed, and the error says so.
Mismatch load_weights(const State& state, const std::string& path, bool strict = true);

class Module;

/// What a module shows its members to.
class Members {
 public:
  void operator()(std::string_view name, const Parameter& parameter) {
    add(name, parameter, false);
  }
  void operator()(std::string_view name, Module& child);
  /// State that is saved and moved, but not trained.
  void buffer(std::string_view name, const Parameter& state) { add(name, state, true); }

 private:
  friend class Module;
  struct Member {
    std::string name;
    Parameter parameter;
    bool is_buffer;
  };

  Members() = default;
  void add(std::string_view name, const Parameter& parameter, bool is_buffer);

  std::string prefix_;
  std::vector<Member> members_;
  std::vector<std::pair<std::string, Module*>> modules_;
};

/// Where a module was called, for profiles.
using Where = std::source_location;

/// To define one, give it its layers as data members, name them in `list`, and write an
/// `operator()`; or derive from `Layer`. A copy of a module shares its parameters and its hooks.
class Module {
 public:
  Module() = default;
  Module(const Module&) = default;
  Module& operator=(const Module&) = default;
  virtual ~Module() = default;

  /// Calls `members(name, member)` for each parameter and each child.
  virtual void list(Members& /*members*/) {}

  /// Its own and its children's, frozen ones too, each once.
  std::vector<Parameter> parameters();
  /// Those that require no gradient.
  std::vector<Parameter> frozen_parameters();
  /// A tied weight has the first of its names.
  State named_parameters();
  State state();
  /// This one, with an empty name, and all within it. A parent comes before its children.
  std::vector<std::pair<std::string, Module*>> named_modules() { return members().modules_; }

  /// The values of `state()` as they are now, which `save` takes.
  std::map<std::string, Tensor> state_dict();
  Mismatch load_state_dict(const std::map<std::string, Tensor>& values, bool strict = true) {
    return load_state(state(), values, strict);
  }
  Mismatch load_weights(const std::string& path, bool strict = true) {
    return nn::load_weights(state(), path, strict);
  }

  /// See `Parameter::to`. Optimizers follow.
  void to(const Options& options);
  /// With false, freezes the parameters.
  void set_requires_grad(bool required);
  void zero_grad();

  /// Whether dropout drops, and batch normalisation takes the batch's statistics. At first they do.
  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const { return is_training_; }

  /// Each gives the tensor to go on with, or one with no value to change nothing. They see a call's
  /// first argument, and its output or the first part of that.
  using PreHook = std::function<Tensor(const Tensor& input)>;
  using Hook = std::function<Tensor(const Tensor& input, const Tensor& output)>;

  /// Hooks run in the order of their registration, in each call that goes through `call`, as those
  /// of all of plait's modules do. Throws ValueError for an empty function.
  HookHandle register_forward_pre_hook(PreHook hook);
  HookHandle register_forward_hook(Hook hook);

 protected:
  /// Gives `forward(x)`, with the hooks around it, and under the module's name in profiles. If that
  /// is no tensor, `part` picks the one that hooks see.
  template <class Forward, class Part = std::identity>
  auto call(Tensor x, const Forward& forward, Where where = Where::current(),
            Part part = {}) const {
    const Running running(*this, where);
    if (hooks_.empty()) return forward(std::move(x));
    run_hooks(x, nullptr);
    auto result = forward(x);
    run_hooks(x, &std::invoke(part, result));
    return result;
  }

 private:
  class Running {
   public:
    Running(const Module& module, Where where);
    ~Running();
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;

   private:
    struct Named;
    std::unique_ptr<Named> named_;  // Null while nothing watches.
  };
  class HookSlot;

  Members members();
  HookHandle add_hook(Hook hook, bool is_before);
  /// Those before the call if there is no `output`, and otherwise those after it.
  void run_hooks(Tensor& input, Tensor* output) const;

  bool is_training_ = true;
  std::vector<std::shared_ptr<HookSlot>> hooks_;
};

/// A module from one tensor to another. Write `forward`; calling the layer adds hooks and labels.
class Layer : public Module {
 public:
  virtual Tensor forward(Tensor x) const = 0;

  Tensor operator()(Tensor x, Where where = Where::current()) const {
    return call(std::move(x), [this](Tensor y) { return forward(std::move(y)); }, where);
  }
};

/// While it lives, this thread finds the given tensors in the members of their names, and copies in
/// the others. Throws if a name is unknown, a shape differs, or a tied weight is given twice.
class [[nodiscard]] Substitution {
 public:
  Substitution(const State& state, const std::map<std::string, Tensor>& values);
  ~Substitution();
  Substitution(const Substitution&) = delete;
  Substitution& operator=(const Substitution&) = delete;

 private:
  friend Parameter;
  std::map<std::shared_ptr<Tensor>, Tensor> stand_ins_;
  Substitution* outer_;
};

/// Gives `module(arguments...)`, with these tensors in the place of those of their names. The
/// module does not change, not even its buffers, and other threads may use it meanwhile.
template <class Callable, class... Arguments>
auto functional_call(Callable& module, const std::map<std::string, Tensor>& parameters,
                     Arguments&&... arguments) {
  const Substitution scope(module.state(), parameters);
  return module(std::forward<Arguments>(arguments)...);
}

}  // namespace plait::nn

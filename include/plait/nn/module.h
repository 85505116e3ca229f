// Parameters, and the modules that hold them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/creation.h"

namespace plait::nn {

/// The one reference type: its copies are one tensor, which modules and optimizers share. Assigning
/// one to another ties weights. Threads that change it need a lock of their own.
class Parameter {
 public:
  /// An absent one, such as the bias of a layer that has none.
  Parameter() = default;
  /// A new leaf with these values.
  explicit Parameter(Tensor value, bool requires_grad = true);
  explicit Parameter(std::shared_ptr<Tensor> cell) : cell_(std::move(cell)) {}

  explicit operator bool() const { return cell_ != nullptr; }
  bool operator==(const Parameter&) const = default;

  /// These throw ValueError if it is absent.
  Tensor& operator*() const;
  Tensor* operator->() const { return &**this; }

  /// If it is absent, a tensor with no value.
  Tensor value() const { return cell_ == nullptr ? Tensor() : *cell_; }

  /// Takes the values of a tensor of its shape, of any dtype and device. Nothing is recorded.
  void assign(const Tensor& values) const;

  /// Moves it and its gradient, and casts them if they are real floats. It stays a leaf.
  void to(const Options& options) const;

 private:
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
  std::vector<Module*> modules_;
};

/// To define one, give it its layers as data members, name them in `list`, and write an
/// `operator()`. A copy of a module shares its parameters.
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
  State state();

  /// The values of `state()` as they are now, which `save` takes.
  std::map<std::string, Tensor> state_dict();
  Mismatch load_state_dict(const std::map<std::string, Tensor>& values, bool strict = true) {
    return load_state(state(), values, strict);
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

 private:
  Members members();

  bool is_training_ = true;
};

}  // namespace plait::nn

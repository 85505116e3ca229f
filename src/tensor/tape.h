// The record of how tensors that require gradients were made. Operations add steps to it, as plain
// data, and src/autograd/ walks back over them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <variant>
#include <vector>

#include "graph/calls.h"
#include "graph/record.h"
#include "plait/autograd.h"
#include "runtime/site.h"
#include "tensor/access.h"
#include "tensor/mapping.h"
#include "tensor/mode.h"

namespace plait::tape {

using History = std::shared_ptr<Step>;
class Hooks;

/// What a derivative has to work with.
struct Visit {
  History step;
  Tensors gradients;  // Of each output. One that nothing depended on has no value.
  Tensors saved;
  std::vector<bool> wanted;  // For each input, whether its gradient is.

  /// For a Map: where a zero in the gradient may not win over an infinite slope. Usually nowhere,
  /// and then it has no value. See `root_zeros`.
  Tensor root_zeros;
  bool has_finite_operands = true;  // For a Contract.

  /// Those of the step's levels whose calls of `vmap` have returned. The gradient of an input that
  /// lacks one is summed over its examples: by the walk, unless the derivative has done so.
  mapping::Levels ended;
  mapping::Levels summed_levels(int input) const;

  const Tensor& gradient() const { return gradients.front(); }
  const Shape& input_shape(int input) const;
};

// How a step's inputs made its output. A derivative gives a gradient for each wanted input, which
// is then summed over broadcast axes, cast and moved to fit that input.

/// A leaf.
struct Source {};
/// A call of `jvp`. While it runs, a step whose inputs are all its Carriers is not kept: the
/// tangents of its outputs are recorded at once, and they are Carriers in turn.
struct Forward {
  std::atomic<bool> is_running = true;
  /// Gives a tangent for each of the `outputs`, which are the step itself or its Ports.
  Tensors (*push)(const History& step, std::span<const History> outputs);
};
/// A leaf with a tangent.
struct Carrier {
  Tensor tangent;
  std::shared_ptr<const Forward> forward;
};
/// A copy, a cast, a transfer, or the real part.
struct Identity {};
/// The output does not depend on the inputs' values.
struct Constant {};
/// One of the outputs of its input.
struct Port {
  int index;
};
/// Saves the two operands and the output, of those that `Entry::set_map` finds to be needed.
struct Map {
  kernel::Op op;
};
struct Imag {};
struct Complex {};
/// Row-major positions in the input.
struct View {
  Layout place;
};
/// The second input replaces what is at these positions in the first.
struct Write {
  Layout place;
};
struct Reduce {
  kernel::Op op;
  AxisSet axes;
};
struct Concat {
  int axis;
  std::vector<std::int64_t> extents;  // Each input's, along that.
};
/// The ways into and out of a call of `vmap`.
struct Mapped {
  mapping::Level level;
};
struct Unmapped {
  mapping::Level level;
};
struct Gather {};
/// Reads what a Scatter with these would write. Saves the indices.
struct Take {
  Layout place;
  AxisSet indexed;
  Shape picked_first;  // The output's axes, those of the indices first.
};
struct Scatter {
  Layout place;
  AxisSet indexed;
  bool adds;
};
struct Contract {
  std::vector<graph::ContractionAxis> axes;
  int rank;
  bool may_copy;
  bool allows_tf32;
  std::vector<graph::Slide> slides;
  DType dtype;       // The operands'.
  bool makes_pairs;  // See graph::ContractionForm.
  /// Whether its result is left pending, or an operand is pairs that its kernel computes.
  bool has_pairs;
};
/// Saves the output.
struct Softmax {
  Axes axes;
};
/// A product whose first operand is a softmax. The inputs are the scores, the other operand and the
/// weights, if those were ever a tensor. The gradient goes straight to the scores, unless it is
/// wanted on the way. Saves the first two, the weights' factor, the statistics and the output.
struct Attend {
  Contract form;
  std::vector<const Step*> passed;  // Between the weights and the scores.
};
struct Scan {
  kernel::Op op;
  int axis;
};
struct Sort {};
/// A user's own. Saves the inputs, and then the outputs.
struct Custom {
  std::shared_ptr<const Derivative> derivative;
};
/// For a composite whose own derivative is cheaper or safer than that of its parts.
/// Forward mode transposes it.
using Formula = std::function<Tensors(const Visit&)>;
/// For one that has a way of its own forward too, from its inputs' tangents to its outputs'.
struct Formulas {
  Formula backward;
  std::function<Tensors(const Visit&, const Tensors& tangents)> forward;
};

using Rule = std::variant<Source, Carrier, Identity, Constant, Port, Map, Imag, Complex, View,
                          Write, Reduce, Concat, Mapped, Unmapped, Gather, Take, Scatter, Contract,
                          Softmax, Attend, Scan, Sort, Custom, Formula, Formulas>;

/// A value that a derivative will need. Like any handle it is safe from writes, but the planner
/// knows that no user can ask for it, and may leave it to be computed again.
class Saved {
 public:
  Saved() = default;
  explicit Saved(const Tensor& x);
  Saved(Saved&&) = default;
  Saved& operator=(Saved&&) = delete;
  ~Saved();

  Tensor tensor() const;
  /// Exchanges the values, and leaves the histories.
  void swap_value(Saved& other) { std::swap(value_, other.value_); }
  /// Whether the two were made with the same value. It tells only within a checkpoint.
  bool is_twin_of(const Saved& other) const { return fingerprint_ == other.fingerprint_; }

 private:
  graph::Ref value_;
  History history_;
  std::uint64_t fingerprint_ = 0;
};

struct Step : Pinned {
  Rule rule;
  std::vector<History> inputs;  // Null for one that requires no gradient.
  std::uint64_t serial = 0;     // Higher than those of its inputs.
  int outputs = 1;              // If there are several, each is a Port.
  bool saves_output = false;    // It comes last, and without a history, which would be a cycle.
  const runtime::Site* site = runtime::current_site();

  // Of the output.
  Shape shape;
  DType dtype = float32;
  Device device = "cpu";
  mapping::Levels levels;

  /// Under float16 autocast, and after it, a float16 result has a float32 gradient. The share of
  /// one element in a mean is often too small for float16, and would become zero.
  bool widens_float16 = false;
  DType gradient_dtype() const { return widens_float16 && dtype == float16 ? float32 : dtype; }

  std::atomic<bool> keeps_gradient = false;
  std::atomic<bool> is_parameter = false;  // Whether it is the leaf of a module's parameter.
  std::atomic<bool> has_hooks = false;
  std::shared_ptr<Hooks> hooks;  // Set once, before `has_hooks`.

  /// Whether a user sees its gradient, which must then be whole, and not be bypassed.
  bool is_watched() const { return keeps_gradient || has_hooks; }

  /// Guards the rest. Dropping a tensor may run an owner's callback, so none is dropped under it.
  std::mutex mutex;
  std::shared_ptr<Tensor> gradient;  // Python's `x.grad` shares it, so that writes to it stay.
  std::vector<Saved> saved;
  bool is_released = false;
  std::shared_ptr<Region> region;  // If the saved values were dropped, what brings them back.

  std::shared_ptr<Tensor> gradient_cell() {
    const std::lock_guard guard(mutex);
    return gradient;
  }

  std::shared_ptr<Region> dropped_by() {
    const std::lock_guard guard(mutex);
    return region;
  }

  /// Throws ValueError if they have been released.
  void check_unreleased();
  Tensors saved_values();
  void release();
};

inline const Shape& Visit::input_shape(int input) const { return step->inputs[input]->shape; }

inline mapping::Levels Visit::summed_levels(int input) const {
  return mapping::without(ended, step->inputs[input]->levels);
}

inline const History& history_of(const Tensor& x) { return TensorAccess::history(x); }
Tensor with_history(Tensor x, History history);

/// Notes that `x`, if it requires a gradient, is a module's parameter.
inline void mark_parameter(const Tensor& x) {
  if (x.requires_grad()) history_of(x)->is_parameter = true;
}

/// The same value as the output of a new step, whose input is `input` if that is not null.
Tensor derived(Tensor x, Rule rule, History input);

/// A step in the making. If no input requires a gradient, or nothing is being recorded, it is false
/// and does nothing.
class Entry : Pinned {
 public:
  template <std::same_as<Tensor>... Inputs>
  explicit Entry(const Inputs&... inputs) {
    if ((inputs.requires_grad() || ...)) begin({history_of(inputs)...});
  }
  explicit Entry(std::span<const Tensor> inputs);

  explicit operator bool() const { return step_ != nullptr; }
  bool wants(int input) const { return step_->inputs[input] != nullptr; }

  /// A tensor with no value may be saved, to keep the others in their places.
  template <class... Values>
  void set(Rule rule, const Values&... values) {
    step_->rule = std::move(rule);
    (save(values), ...);
  }
  void set_map(kernel::Op op, const Tensor& a, const Tensor& b = {});
  void save(const Tensor& x) { step_->saved.emplace_back(x); }
  void save_output() { step_->saves_output = true; }

  /// Only a floating output gets the history.
  Tensor finish(Tensor output) {
    if (step_ != nullptr) attach(output);
    return output;
  }
  void attach(Tensor& output);
  Tensors finish(Tensors outputs);

 private:
  void begin(std::vector<History> inputs);
  void close();
  std::shared_ptr<const Forward> running_forward() const;
  void carry(const std::shared_ptr<const Forward>& forward, std::span<Tensor> outputs);

  History step_;
};

/// The output, recorded as one that has a gradient of zero with respect to the inputs.
Tensor constant_of(std::span<const Tensor> inputs, Tensor output);

/// A write of a whole tensor. If nothing is being recorded, the target keeps its history. Throws
/// if the value depends on a check that fails.
void assign(Tensor& target, Tensor value);

}  // namespace plait::tape

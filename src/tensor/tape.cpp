#include "tensor/tape.h"

#include <algorithm>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/check.h"
#include "tensor/mapped_rules.h"
#include "tensor/region.h"

namespace plait::tape {
namespace {

using kernel::Op;

/// A step's death may be that of all behind it. They queue here, so that a long history needs no
/// stack.
struct Mortal : Step {
  Mortal* next = nullptr;
};

void bury(Mortal* step) {
  thread_local Mortal* waiting = nullptr;
  thread_local bool is_burying = false;
  step->next = std::exchange(waiting, step);
  if (std::exchange(is_burying, true)) return;
  while (waiting != nullptr) std::default_delete<Mortal>()(std::exchange(waiting, waiting->next));
  is_burying = false;
}

History make_step(std::vector<History> inputs) {
  static std::atomic<std::uint64_t> serial = 0;
  History step(std::make_unique<Mortal>().release(), bury);
  const auto widens = [](const History& input) {
    return input != nullptr && input->widens_float16;
  };
  step->widens_float16 = std::ranges::any_of(inputs, widens);
  step->inputs = std::move(inputs);
  step->serial = ++serial;
  return step;
}

void describe(Step& step, const Tensor& output) {
  step.shape = output.shape();
  step.dtype = output.dtype();
  step.device = output.device();
  if (is_mapped(output)) step.levels = mapping::levels_of(*node_of(output));
}

}  // namespace

Saved::Saved(const Tensor& x) : history_(history_of(x)) {
  if (!x.has_value()) return;
  value_ = node_of(x);
  ++value_->saves;
  fingerprint_ = value_->fingerprint;
}

Saved::~Saved() {
  if (value_.get() != nullptr) --value_->saves;
}

Tensor Saved::tensor() const { return with_history(wrap(value_), history_); }

void Step::check_unreleased() {
  const std::lock_guard guard(mutex);
  if (!is_released) return;
  fail<ValueError>(
      "backward: an earlier backward has released the values that this one needs; compute the "
      "result again, or give the earlier one retain_graph");
}

Tensors Step::saved_values() {
  if (const auto checkpoint = dropped_by()) checkpoint->restore();
  Tensors values;
  {
    const std::lock_guard guard(mutex);
    for (const Saved& value : saved) values.push_back(value.tensor());
  }
  if (values.empty()) check_unreleased();
  return values;
}

void Step::release() {
  std::vector<Saved> values;
  std::shared_ptr<Region> checkpoint;
  const std::lock_guard guard(mutex);
  is_released |= !saved.empty();
  values.swap(saved);
  checkpoint.swap(region);
}

Tensor with_history(Tensor x, History history) {
  TensorAccess::history(x) = std::move(history);
  return x;
}

Tensor derived(Tensor x, Rule rule, History input) {
  History step =
      make_step(input == nullptr ? std::vector<History>() : std::vector{std::move(input)});
  step->rule = std::move(rule);
  describe(*step, x);
  return with_history(std::move(x), std::move(step));
}

Entry::Entry(std::span<const Tensor> inputs) {
  if (std::ranges::none_of(inputs, &Tensor::requires_grad)) return;
  std::vector<History> histories;
  for (const Tensor& x : inputs) histories.push_back(history_of(x));
  begin(std::move(histories));
}

void Entry::begin(std::vector<History> inputs) {
  if (!mode().records) return;
  step_ = make_step(std::move(inputs));
  step_->widens_float16 |= mode().autocast == float16;
}

void Entry::set_map(Op op, const Tensor& a, const Tensor& b) {
  const Tensor none;
  switch (op) {
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round: set(Constant{}); break;
    case Op::negative:
    case Op::add:
    case Op::subtract:
    case Op::nextafter: set(Map{op}); break;
    case Op::sqrt:
    case Op::exp:
    case Op::tan:
    case Op::tanh:
      set(Map{op}, none, none);
      save_output();
      break;
    case Op::multiply: set(Map{op}, wants(1) ? a : none, wants(0) ? b : none); break;
    case Op::divide: set(Map{op}, wants(1) ? a : none, b); break;
    default: set(Map{op}, a, b);
  }
}

void Entry::close() {
  if (mode().region != nullptr && !step_->saved.empty()) mode().region->add(step_);
}

/// A checkpoint must record the same steps when it runs again, which may be after the call.
std::shared_ptr<const Forward> Entry::running_forward() const {
  const Carrier* last = nullptr;
  for (const History& input : step_->inputs) {
    if (input == nullptr) continue;
    const auto* carrier = std::get_if<Carrier>(&input->rule);
    if (carrier == nullptr || input->is_watched() ||
        (last != nullptr && last->forward != carrier->forward))
      return nullptr;
    last = carrier;
  }
  const bool is_running = last != nullptr && last->forward->is_running && mode().region == nullptr;
  return is_running ? last->forward : nullptr;
}

void Entry::carry(const std::shared_ptr<const Forward>& forward, std::span<Tensor> outputs) {
  std::vector<History> steps;
  for (Tensor& x : outputs) steps.push_back(std::exchange(TensorAccess::history(x), nullptr));
  Tensors tangents = forward->push(step_, steps);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!tangents[i].has_value()) continue;
    outputs[i] = derived(std::move(outputs[i]), Carrier{std::move(tangents[i]), forward}, nullptr);
  }
}

void Entry::attach(Tensor& output) {
  if (step_ == nullptr || !is_floating(output.dtype())) return;
  describe(*step_, output);
  if (step_->saves_output) save(detach(output));
  if (const auto forward = running_forward()) {
    TensorAccess::history(output) = step_;
    carry(forward, {&output, 1});
    return;
  }
  close();
  TensorAccess::history(output) = std::move(step_);
}

Tensors Entry::finish(Tensors outputs) {
  if (step_ == nullptr) return outputs;
  step_->outputs = static_cast<int>(outputs.size());
  const auto forward = running_forward();
  if (forward == nullptr) close();
  // The derivative is taken example by example, so no output's gradient may be a sum over them.
  for (const Tensor& x : outputs)
    step_->levels = mapping::united(step_->levels, mapping::levels_of(*node_of(x)));
  for (int i = 0; i < step_->outputs; ++i) {
    if (!is_floating(outputs[i].dtype())) continue;
    outputs[i] =
        derived(wrap(mapping::spread(take_node(outputs[i]), step_->levels)), Port{i}, step_);
  }
  if (forward != nullptr) carry(forward, outputs);
  return outputs;
}

Tensor constant_of(std::span<const Tensor> inputs, Tensor output) {
  Entry entry(inputs);
  if (entry) entry.set(Constant{});
  return entry.finish(std::move(output));
}

void assign(Tensor& target, Tensor value) {
  graph::verify_before_write(node_of(target), node_of(value));
  const bool records = mode().records;
  if (records && !value.requires_grad()) value = constant_of({&target, 1}, std::move(value));
  graph::Ref node = take_node(value);
  // A history that stays has a gradient for each example.
  if (!records && target.requires_grad())
    node = mapping::spread(std::move(node), history_of(target)->levels);
  mapping::assign(TensorAccess::node(target), std::move(node));
  if (records) TensorAccess::history(target) = std::move(TensorAccess::history(value));
}

}  // namespace plait::tape

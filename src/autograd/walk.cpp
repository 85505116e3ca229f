#include "autograd/walk.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <ranges>
#include <utility>

#include "autograd/derivatives.h"
#include "autograd/finite_operands.h"
#include "base/fail.h"
#include "graph/evaluate.h"
#include "graph/queueing.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/evaluation.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/hooks.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait::autograd {

using tape::History;
using tape::history_of;
using tape::Step;

namespace {

/// The inputs of a value that expands them are each this many times smaller.
constexpr std::int64_t kLeastExpansion = 16;

void widen_saved(tape::Visit& visit) {
  for (Tensor& x : visit.saved) {
    if (visit.step->widens_float16 && x.has_value() && x.dtype() == float16)
      x = astype(std::move(x), float32);
  }
}

}  // namespace

Reentry::Reentry(const Step& step) {
  mapping::Levels levels = step.levels;
  for (const History& input : step.inputs) {
    if (input != nullptr && !input->levels.empty()) levels = mapping::united(levels, input->levels);
  }
  if (!levels.empty()) scope_.emplace(mapping::united(levels, mapping::open_levels()));
}

Walk::Walk(const Tensor& output) : keeps_(true) {
  const History held = history_of(output);  // If it is a leaf, it must not look abandoned.
  explore({&output, 1}, {});
  choose();
}

Walk::Walk(std::span<const Tensor> outputs, std::span<const Tensor> targets) {
  for (const Tensor& x : targets) results_.push_back(zeros_like(x));
  explore(outputs, targets);
  for (int i = 0; i < std::ssize(targets); ++i) {
    const auto found = stops_.find(history_of(targets[i]).get());
    if (found == stops_.end()) continue;
    found->second.target = i;
    reaches_a_target_ = true;
  }
  choose();
}

/// Steps from before the first target cannot lead to one, and are not looked into.
void Walk::explore(std::span<const Tensor> outputs, std::span<const Tensor> targets) {
  const auto serial_of = [](const Tensor& x) { return history_of(x)->serial; };
  std::uint64_t first_serial = keeps_ ? 0 : std::numeric_limits<std::uint64_t>::max();
  std::unordered_set<std::uint64_t> target_serials;
  const tape::Forward* own_forward = nullptr;
  for (const Tensor& x : targets) {
    first_serial = std::min(first_serial, serial_of(x));
    target_serials.insert(serial_of(x));
    if (const auto* carrier = std::get_if<tape::Carrier>(&history_of(x)->rule))
      own_forward = carrier->forward.get();
  }
  const auto reach = [&](const History& step, std::uint64_t reader_serial) {
    if (step == nullptr) return;
    is_nested_ |= step->serial < first_serial || step->keeps_gradient;
    if (const auto* carrier = std::get_if<tape::Carrier>(&step->rule)) {
      // It stands for a history that was not kept, however late it was made.
      is_nested_ |= carrier->forward->is_running;
      reaches_a_target_ |= carrier->forward.get() == own_forward;
    }
    if (step->serial < first_serial) {
      if (step->is_parameter && !target_serials.contains(reader_serial))
        captured_.insert(step.get());
      return;
    }
    const auto [entry, is_new] = stops_.try_emplace(step.get());
    Stop& stop = entry->second;
    if (is_new) {
      stop = {.step = step, .turn = 2 * reader_serial};
      order_.push_back(&stop);
    }
    // A leaf has its turn right after the last of its readers, so that its gradient is not left
    // waiting on large values.
    stop.turn =
        step->inputs.empty() ? std::min(stop.turn, 2 * reader_serial - 1) : 2 * step->serial;
  };
  for (const Tensor& x : outputs) {
    if (x.requires_grad()) reach(history_of(x), history_of(x)->serial);
  }
  for (std::size_t next = 0; next < order_.size();) {
    const Step& step = *order_[next++]->step;
    for (const History& input : step.inputs) reach(input, step.serial);
  }
  std::ranges::sort(order_, std::greater(),
                    [](const Stop* stop) { return std::pair(stop->turn, stop->step->serial); });
}

void Walk::choose() {
  for (Stop* stop : order_ | std::views::reverse) {
    Step& step = *stop->step;
    // A leaf that only this walk and one step hold, such as one that was moved to a GPU and
    // dropped, has nobody to read its gradient.
    const bool is_abandoned = step.inputs.empty() && stop->step.use_count() <= 2;
    const bool passes_on = std::ranges::any_of(
        step.inputs, [&](const History& input) { return wanted_stop(input) != nullptr; });
    const bool is_read = step.has_hooks || (step.keeps_gradient && !is_abandoned);
    stop->is_wanted = passes_on || stop->target >= 0 || (keeps_ && is_read);
    stop->is_masked = step.has_hooks;
    if (passes_on) step.check_unreleased();
    if (stop->is_wanted) stop->totals.resize(step.outputs);
    if (const auto* map = std::get_if<tape::Map>(&step.rule))
      stop->follows_root = is_root(map->op) || follows_root(step, 0) || follows_root(step, 1);
    stop->expands = passes_on && expands(*stop);
  }
}

bool Walk::expands(const Stop& stop) {
  const Step& step = *stop.step;
  if (stop.target >= 0 || step.is_watched() || stop.follows_root || !passes_pairs(step))
    return false;
  return std::ranges::all_of(step.inputs, [&](const History& each) {
    const Stop* input = wanted_stop(each);
    return input == nullptr || input->expands ||
           kLeastExpansion * element_count(each->shape) <= element_count(step.shape);
  });
}

Walk::Stop* Walk::wanted_stop(const History& step) {
  const auto found = stops_.find(step.get());
  return found != stops_.end() && found->second.is_wanted ? &found->second : nullptr;
}

bool Walk::follows_root(const Step& reader, std::size_t input) {
  const Stop* stop = input < reader.inputs.size() ? wanted_stop(reader.inputs[input]) : nullptr;
  return stop != nullptr && stop->follows_root && stop->step->shape == reader.shape;
}

void Walk::find_masked_products() {
  const auto is_product = [](const Stop* stop) {
    return stop->is_wanted && std::holds_alternative<tape::Contract>(stop->step->rule);
  };
  if (std::ranges::none_of(order_, is_product)) return;
  for (Stop* stop : order_) {
    if (stop->is_masked && is_product(stop) &&
        !std::get<tape::Contract>(stop->step->rule).has_pairs)
      masked_products_.push_back(stop->step.get());
    for (const History& step : stop->step->inputs) {
      Stop* input = wanted_stop(step);
      if (input != nullptr && !input->is_masked)
        input->is_masked = stop->is_masked || may_mask(*stop->step);
    }
  }
}

bool Walk::has_finite_operands(Stop& stop, const Tensor& gradient) {
  if (!stop.is_masked) return true;
  // In a sum over pairs a zero wins as it is.
  if (std::get<tape::Contract>(stop.step->rule).has_pairs)
    return primitive::is_pairwise(gradient) || have_finite_operands(std::array{stop.step.get()})[0];
  if (!stop.has_finite_operands) {
    // Those before it got no gradient, and are gone.
    while (masked_products_[next_product_] != stop.step.get()) ++next_product_;
    for (const bool is_finite :
         have_finite_operands(std::span(masked_products_).subspan(next_product_)))
      stops_.at(masked_products_[next_product_++]).has_finite_operands = is_finite;
  }
  return stop.has_finite_operands.value_or(true);
}

void Walk::seed(std::string_view name, const Tensor& output, Tensor gradient) {
  if (gradient.shape() != output.shape()) {
    fail<ShapeError>("{}: a gradient of shape {} does not fit a result of shape {}", name,
                     gradient.shape(), output.shape());
  }
  check_same_device(name, *node_of(output), *node_of(gradient));
  mapping::check_open(node_of(output));
  mapping::check_open(node_of(gradient));
  graph::Graph& graph = *node_of(output)->graph;
  if (std::ranges::count(graphs_, &graph) == 0) graphs_.push_back(&graph);
  // Planned beside their derivatives, the last products' kernels would store all that those read.
  start_queues();
  graph::verify_checks(node_of(output));
  graph::verify_checks(node_of(gradient));
  if (Stop* stop = wanted_stop(history_of(output))) {
    stop->is_masked |= gradient.size() > 1;
    stop->totals[0].add(fitted_to(*stop->step, std::move(gradient)));
  }
}

Tensors Walk::run(bool releases) {
  const tape::ModeScope as_recorded = tape::without_rounding();
  find_masked_products();
  for (Stop* stop : order_) {
    if (stop->is_wanted) pass(*stop, releases);
    if (releases && (stop->is_wanted || keeps_)) stop->step->release();
    stop->step = nullptr;
  }
  start_queues();  // So that the activations are freed.
  return std::move(results_);
}

void Walk::start_queues() const {
  for (graph::Graph* each : graphs_) {
    const graph::Lock lock(*each);
    graph::start_queue(*each);
  }
}

void Walk::pass(Stop& stop, bool releases) {
  Step& step = *stop.step;
  const auto* map = std::get_if<tape::Map>(&step.rule);
  const runtime::BackwardSite site(step.site, map != nullptr ? info(map->op).name : "");
  const Reentry reentry(step);
  pass_unsummed(stop);
  tape::Visit visit{.step = stop.step};
  if (!step.levels.empty()) visit.ended = mapping::without(step.levels, open_);
  for (Total& total : stop.totals) visit.gradients.push_back(total.take(step));
  if (std::ranges::none_of(visit.gradients, &Tensor::has_value)) return;
  if (step.has_hooks) visit.gradients[0] = step.hooks->run(std::move(visit.gradients[0]));
  const auto finished = [&] { return contiguous(astype(visit.gradient(), step.dtype)); };
  if (keeps_ && step.keeps_gradient) keep(step, finished());
  if (stop.target >= 0) finished_.push_back(results_[stop.target] = finished());

  std::vector<Stop*> inputs;
  for (const History& input : step.inputs) {
    inputs.push_back(wanted_stop(input));
    visit.wanted.push_back(inputs.back() != nullptr);
  }
  if (std::ranges::count(visit.wanted, true) == 0) return;
  if (const auto* port = std::get_if<tape::Port>(&step.rule)) {
    inputs[0]->totals[port->index].add(std::move(visit.gradients[0]));
    return;
  }
  if (const auto* view = std::get_if<tape::View>(&step.rule)) {
    inputs[0]->totals[0].add_at(*step.inputs[0], view->place,
                                summed_for(*step.inputs[0], std::move(visit.gradients[0])));
    return;
  }

  visit.saved = step.saved_values();
  if (const auto* take = std::get_if<tape::Take>(&step.rule)) {
    inputs[0]->totals[0].add_taken(*step.inputs[0], *take, std::move(visit.saved[0]),
                                   std::move(visit.gradients[0]), visit.summed_levels(0));
    return;
  }
  if (step.saves_output) visit.saved.back() = tape::with_history(visit.saved.back(), stop.step);
  const bool is_product = std::holds_alternative<tape::Contract>(step.rule);
  if (is_product) visit.has_finite_operands = has_finite_operands(stop, visit.gradient());
  widen_saved(visit);
  if (stop.follows_root) pass_root_zeros(stop, visit);
  if (releases) step.release();
  Tensors gradients = derivative(std::move(visit));
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (inputs[i] != nullptr && gradients[i].has_value())
      give(*inputs[i], std::move(gradients[i]), step.serial);
  }

  // A product is about to store its gradient. Those that wait on it, such as a bias's, would keep
  // it alive. With no product they stay pending, and fuse with the loss or the optimizer.
  if (!is_product) return;
  for (; !finished_.empty(); finished_.pop_back()) graph::evaluate_soon(*node_of(finished_.back()));
}

void Walk::pass_unsummed(Stop& stop) {
  Step& step = *stop.step;
  for (auto& [origin, gradient] : stop.unsummed.take()) {
    if (std::holds_alternative<tape::View>(step.rule)) {
      const Shape batch = sub_shape(gradient.shape(), 0, gradient.ndim() - step.shape.size());
      give(*wanted_stop(step.inputs[0]),
           reshape(std::move(gradient), joined(batch, step.inputs[0]->shape)), origin);
      continue;
    }
    tape::Visit visit{
        .step = stop.step, .gradients = {std::move(gradient)}, .saved = step.saved_values()};
    for (const History& input : step.inputs) visit.wanted.push_back(wanted_stop(input) != nullptr);
    if (step.saves_output) visit.saved.back() = tape::with_history(visit.saved.back(), stop.step);
    widen_saved(visit);
    Tensors gradients = derivative(std::move(visit));
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (Stop* input = wanted_stop(step.inputs[i])) give(*input, std::move(gradients[i]), origin);
    }
  }
}

/// What all examples of a call of `vmap` shared gets the sum of their gradients.
Tensor Walk::summed_for(const Step& step, Tensor gradient) const {
  if (!is_mapped(gradient)) return gradient;
  const DType dtype = gradient.dtype();
  const mapping::Levels own = mapping::levels_of(*node_of(gradient));
  for (const mapping::Level level : mapping::without(own, mapping::united(open_, step.levels)))
    gradient = sum(primitive::unmapped(std::move(gradient), level), 0, {}, dtype);
  return gradient;
}

void Walk::give(Stop& stop, Tensor gradient, std::uint64_t origin) const {
  gradient = summed_for(*stop.step, std::move(gradient));
  if (stop.expands && UnsummedPairs::takes(gradient, *stop.step)) {
    stop.unsummed.add(*stop.step, std::move(gradient), origin);
  } else {
    stop.totals[0].add(fitted_to(*stop.step, std::move(gradient)));
  }
}

void Walk::pass_root_zeros(Stop& stop, tape::Visit& visit) {
  const Step& step = *stop.step;
  visit.root_zeros = std::exchange(stop.root_zeros, {});
  const std::array follows{follows_root(step, 0), follows_root(step, 1)};
  for (const int i : {0, 1}) {
    if (!follows[i]) continue;
    Tensor zeros = root_zeros(std::get<tape::Map>(step.rule).op, visit, i, follows);
    Tensor& all = wanted_stop(step.inputs[i])->root_zeros;
    if (!zeros.has_value()) continue;
    zeros = summed_for(*step.inputs[i], std::move(zeros));
    all = all.has_value() ? std::move(all) | std::move(zeros) : std::move(zeros);
  }
}

/// Another thread may be adding to the same gradient.
void Walk::keep(Step& step, const Tensor& gradient) {
  while (true) {
    const std::shared_ptr<Tensor> old = step.gradient_cell();
    const auto total = std::make_shared<Tensor>(old == nullptr ? gradient : *old + gradient);
    const std::lock_guard guard(step.mutex);
    if (step.gradient != old) continue;
    step.gradient = total;
    finished_.push_back(*total);
    return;
  }
}

}  // namespace plait::autograd

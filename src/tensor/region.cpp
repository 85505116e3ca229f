#include "tensor/region.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "plait/settings.h"

namespace plait::tape {
namespace {

[[noreturn]] void fail_to_repeat() {
  fail<ValueError>("checkpoint: the function did other operations when it was run again");
}

void check_twins(const Step& step, const Step& twin) {
  if (twin.rule.index() != step.rule.index() || twin.shape != step.shape ||
      twin.dtype != step.dtype || twin.saved.size() != step.saved.size()) {
    fail_to_repeat();
  }
  if (std::ranges::equal(step.saved, twin.saved, &Saved::is_twin_of)) return;
  fail<ValueError>(
      "checkpoint: a tensor or a number that the function captures has changed since it was "
      "called; "
      "pass that as an argument, or change it after backward");
}

}  // namespace

Tensors Region::run(TensorFunction function, const Tensors& inputs) {
  if (!mode().records) return function(inputs);
  const auto region = std::make_shared<Region>();
  region->function_ = std::move(function);
  region->inputs_ = history_of(
      derived(wrap(graph::constant(graph::Graph::of("cpu"), float32, {}, 0)), Source{}, nullptr));
  for (const Tensor& x : inputs) region->inputs_->saved.emplace_back(x);
  region->outer_ = mode().region;
  if (region->outer_ != nullptr) region->outer_->add(region->inputs_);
  region->mode_ = {.autocast = mode().autocast,
                   .allows_tf32 = mode().allows_tf32,
                   .allows_int8 = mode().allows_int8,
                   .region = region.get()};
  region->levels_ = mapping::open_levels();
  region->device_ = default_device();
  region->float_ = default_float();

  const ModeScope scope(region->mode_);
  const graph::FingerprintScope fingerprints;
  Tensors outputs = region->function_(inputs);
  region->outer_ = nullptr;
  for (const std::weak_ptr<Step>& each : region->steps_) {
    const History step = each.lock();
    if (step == nullptr) continue;
    std::vector<Saved> dropped(step->saved.size());
    const std::lock_guard guard(step->mutex);
    for (std::size_t i = 0; i < step->saved.size(); ++i) step->saved[i].swap_value(dropped[i]);
    if (!dropped.empty()) step->region = region;
  }
  return outputs;
}

void Region::add(const History& step) {
  if (is_repeating_) {
    repeated_steps_.push_back(step);
  } else {
    steps_.push_back(step);
  }
}

void Region::restore() {
  const std::lock_guard guard(restoring_);
  if (steps_.empty()) return;
  const Tensors inputs = inputs_->saved_values();
  is_repeating_ = true;
  next_draw_ = 0;
  repeated_steps_.clear();
  {
    const ModeScope scope(mode_);
    const graph::FingerprintScope fingerprints;
    const mapping::LevelScope levels(levels_);
    const DeviceScope device(device_);
    const FloatScope floats(float_);
    function_(inputs);
  }
  const std::vector<History> twins = std::exchange(repeated_steps_, {});
  if (twins.size() != steps_.size()) fail_to_repeat();
  for (std::size_t i = 0; i < twins.size(); ++i) {
    const History step = steps_[i].lock();
    if (step == nullptr) continue;
    Step& twin = *twins[i];
    const std::lock_guard own(step->mutex);
    if (step->region == nullptr) continue;
    check_twins(*step, twin);
    for (std::size_t k = 0; k < twin.saved.size(); ++k) step->saved[k].swap_value(twin.saved[k]);
    step->region = nullptr;  // The caller keeps this alive.
  }
  steps_.clear();
}

bool Region::is_repeating() {
  const Region* region = mode().region;
  while (region != nullptr && !region->is_repeating_) region = region->outer_;
  return region != nullptr;
}

std::uint64_t Region::repeatable(FunctionRef<std::uint64_t()> fresh) {
  return mode().region == nullptr ? fresh() : mode().region->draw(fresh);
}

std::uint64_t Region::draw(FunctionRef<std::uint64_t()> fresh) {
  if (!is_repeating_) return draws_.emplace_back(outer_ == nullptr ? fresh() : outer_->draw(fresh));
  if (next_draw_ == draws_.size()) fail_to_repeat();
  return draws_[next_draw_++];
}

}  // namespace plait::tape

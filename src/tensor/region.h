#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "base/function_ref.h"
#include "plait/autograd.h"
#include "tensor/tape.h"

namespace plait::tape {

/// A call whose steps drop their saved values, and get them back by running it again. The steps
/// themselves stay, so gradients reach whatever the function captured, to any order.
class Region : Pinned {
 public:
  static Tensors run(TensorFunction function, const Tensors& inputs);

  /// A step that has saved values.
  void add(const History& step);

  /// Gives the steps their values back, unless that has been done. Throws ValueError if the
  /// function does not do what it did before, or reads other values.
  void restore();

  const TensorFunction& function() const { return function_; }
  /// The one that has dropped this one's arguments, if any has.
  std::shared_ptr<Region> enclosing() const { return inputs_->dropped_by(); }

  /// Whether this thread is running a call again, and so must not repeat its side effects.
  static bool is_repeating();

  /// `fresh()`, or in a call that is run again, what it gave the first time.
  static std::uint64_t repeatable(FunctionRef<std::uint64_t()> fresh);

 private:
  std::uint64_t draw(FunctionRef<std::uint64_t()> fresh);

  TensorFunction function_;
  History inputs_;  // A step that saves them, so that a region around this one drops them too.
  Mode mode_;
  mapping::Levels levels_;
  Device device_ = "cpu";
  DType float_ = float32;

  std::mutex restoring_;
  Region* outer_ = nullptr;  // While it first runs.
  std::vector<std::weak_ptr<Step>> steps_;
  std::vector<std::uint64_t> draws_;

  bool is_repeating_ = false;
  std::vector<History> repeated_steps_;
  std::size_t next_draw_ = 0;
};

}  // namespace plait::tape

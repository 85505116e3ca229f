#pragma once

#include <utility>

#include "base/immortal.h"

namespace plait {

/// Gives a variable another value until the scope ends.
template <class T>
class ScopedValue : Pinned {
 public:
  ScopedValue(T& variable, T value)
      : variable_(variable), outer_(std::exchange(variable, std::move(value))) {}
  ~ScopedValue() { variable_ = std::move(outer_); }

 private:
  T& variable_;
  T outer_;
};

}  // namespace plait

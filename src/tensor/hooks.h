#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "plait/hooks.h"

namespace plait::tape {

/// The hooks on one gradient. They are called and dropped outside the lock, so each may add or
/// remove others.
class Hooks : public std::enable_shared_from_this<Hooks> {
 public:
  using Hook = std::shared_ptr<const GradientHook>;

  HookHandle add(GradientHook function);
  void remove(const Hook& hook);
  std::vector<Hook> all() const;

  /// Passes the gradient through each. Throws if one gives another shape, device or kind of number.
  Tensor run(Tensor gradient) const;

 private:
  mutable std::mutex mutex_;
  std::vector<Hook> hooks_;
};

}  // namespace plait::tape

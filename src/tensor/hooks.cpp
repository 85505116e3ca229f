#include "tensor/hooks.h"

#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {

HookHandle tape::Hooks::add(GradientHook function) {
  const auto hook = std::make_shared<const GradientHook>(std::move(function));
  const std::lock_guard guard(mutex_);
  hooks_.push_back(hook);
  return HookHandle([list = weak_from_this(), own = std::weak_ptr(hook)] {
    if (const auto alive = list.lock()) alive->remove(own.lock());
  });
}

void tape::Hooks::remove(const Hook& hook) {
  const std::lock_guard guard(mutex_);
  std::erase(hooks_, hook);
}

std::vector<tape::Hooks::Hook> tape::Hooks::all() const {
  const std::lock_guard guard(mutex_);
  return hooks_;
}

Tensor tape::Hooks::run(Tensor gradient) const {
  for (const Hook& hook : all()) {
    Tensor given = (*hook)(gradient);
    if (!given.has_value()) continue;
    if (given.shape() != gradient.shape()) {
      fail<ShapeError>("register_hook: a hook gave shape {} for a gradient of shape {}",
                       given.shape(), gradient.shape());
    }
    if (!is_floating(given.dtype()) || (is_complex(given.dtype()) && !is_complex(gradient.dtype())))
      fail<DTypeError>("register_hook: a hook gave {} for a gradient of {}", given.dtype(),
                       gradient.dtype());
    check_same_device("register_hook", *node_of(gradient), *node_of(given));
    gradient = astype(std::move(given), gradient.dtype());
  }
  return gradient;
}

HookHandle register_hook(const Tensor& x, GradientHook hook) {
  if (!x.requires_grad()) fail<ValueError>("register_hook: the tensor requires no gradient");
  if (!hook) fail<ValueError>("register_hook: the hook is empty");
  tape::Step& step = *tape::history_of(x);
  const std::lock_guard guard(step.mutex);
  if (!step.has_hooks) {
    step.hooks = std::make_shared<tape::Hooks>();
    step.has_hooks = true;
  }
  return step.hooks->add(std::move(hook));
}

}  // namespace plait

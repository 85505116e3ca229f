// What happens around a module's call: its hooks, and its name in profiles.
#include <cxxabi.h>

#include <cstdlib>
#include <mutex>
#include <optional>
#include <typeinfo>
#include <unordered_map>

#include "base/fail.h"
#include "plait/label.h"
#include "plait/nn/module.h"
#include "runtime/watching.h"

namespace plait::nn {
namespace {

/// Without its namespaces and template arguments.
std::string class_of(const Module& module) {
  const char* mangled = typeid(module).name();
  const std::unique_ptr<char, void (*)(void*)> full(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  std::string_view name = full ? full.get() : mangled;
  name = name.substr(0, name.find('<'));
  return std::string(name.substr(name.rfind(':') + 1));
}

bool is_within_plait(const Where& where) {
  const std::string_view function = where.function_name();
  return function.substr(0, function.find('(')).find("plait::nn::") != std::string_view::npos;
}

}  // namespace

/// The label is the module's name in the one that is running, or else its class.
struct Module::Running::Named : Pinned {
  using Paths = std::unordered_map<const Module*, std::string>;

  Named(const Module& module, Where called)
      : where(outer != nullptr && is_within_plait(called) ? outer->where : called) {
    if (outer != nullptr && outer->paths->contains(&module)) path = outer->paths->at(&module);
    if (!path.empty() && path != outer->path) {
      paths = outer->paths;
      const bool is_child = path.starts_with(outer->path + '.');
      label.emplace(path.substr(is_child ? outer->path.size() + 1 : 0), where);
    } else {
      path.clear();
      // Listing its members changes nothing.
      for (const auto& [name, each] : const_cast<Module&>(module).named_modules())
        own_paths.emplace(each, name);
      label.emplace(class_of(module), where);
    }
    innermost = this;
  }
  ~Named() { innermost = outer; }

  static inline thread_local const Named* innermost = nullptr;
  const Named* outer = innermost;
  Where where;
  Paths own_paths;
  const Paths* paths = &own_paths;
  std::string path;
  std::optional<Label> label;
};

Module::Running::Running(const Module& module, Where where) {
  if (runtime::is_watched()) named_ = std::make_unique<Named>(module, where);
}

Module::Running::~Running() = default;

/// It is emptied by a handle, which may be on another thread than a call.
class Module::HookSlot {
 public:
  HookSlot(Hook hook, bool is_before)
      : hook_(std::make_shared<const Hook>(std::move(hook))), is_before_(is_before) {}

  bool is_before() const { return is_before_; }
  std::shared_ptr<const Hook> get() {
    const std::lock_guard guard(mutex_);
    return hook_;
  }
  std::shared_ptr<const Hook> take() {
    const std::lock_guard guard(mutex_);
    return std::move(hook_);
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<const Hook> hook_;
  bool is_before_;
};

HookHandle Module::add_hook(Hook hook, bool is_before) {
  std::erase_if(hooks_, [](const auto& slot) { return slot->get() == nullptr; });
  const std::weak_ptr slot =
      hooks_.emplace_back(std::make_shared<HookSlot>(std::move(hook), is_before));
  return HookHandle([slot] {
    if (const auto alive = slot.lock()) alive->take();
  });
}

HookHandle Module::register_forward_pre_hook(PreHook hook) {
  if (!hook) fail<ValueError>("register_forward_pre_hook: the hook is empty");
  return add_hook([own = std::move(hook)](const Tensor& x, const Tensor&) { return own(x); }, true);
}

HookHandle Module::register_forward_hook(Hook hook) {
  if (!hook) fail<ValueError>("register_forward_hook: the hook is empty");
  return add_hook(std::move(hook), false);
}

void Module::run_hooks(Tensor& input, Tensor* output) const {
  Tensor& changed = output == nullptr ? input : *output;
  // A hook may add or remove others.
  for (const std::shared_ptr<HookSlot>& slot : std::vector(hooks_)) {
    const std::shared_ptr<const Hook> hook = slot->get();
    if (hook == nullptr || slot->is_before() != (output == nullptr)) continue;
    if (Tensor given = (*hook)(input, changed); given.has_value()) changed = std::move(given);
  }
}

}  // namespace plait::nn

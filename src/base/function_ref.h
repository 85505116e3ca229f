#pragma once

#include <utility>

namespace plait {

template <class Signature>
class FunctionRef;

/// A callable passed down the stack, without the allocation of std::function.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  // NOLINTBEGIN(performance-unnecessary-value-param): the signature says how arguments are passed.
  template <class F>
  FunctionRef(const F& function)
      : function_(&function), call_([](const void* f, Args... args) -> Result {
          return (*static_cast<const F*>(f))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(function_, std::forward<Args>(args)...); }
  // NOLINTEND(performance-unnecessary-value-param)

 private:
  const void* function_;
  Result (*call_)(const void*, Args...);
};

}  // namespace plait

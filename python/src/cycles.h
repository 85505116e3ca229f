// Python's functions on the tape, in a form that lets Python collect cycles through them.
#pragma once

#include <memory>

#include "callback.h"

namespace plait::python {

/// None stands for a tensor with no value.
inline Tensors optional_tensors(nb::handle items) {
  Tensors tensors;
  for (const nb::handle item : items) {
    if (!item.is_none() && alias_in(item) == nullptr) fail_type("a tensor", item);
    tensors.push_back(item.is_none() ? Tensor() : alias_in(item)->value_with_history());
  }
  return tensors;
}

/// A function that takes tuples of tensors, and gives one.
class OnTensors {
 public:
  explicit OnTensors(nb::handle function) : callback(function) {}

  template <class... Lists>
  Tensors operator()(const Lists&... lists) const {
    return callback([&](nb::handle f) { return optional_tensors(f(tensor_tuple(lists)...)); });
  }

  static bool are_any_alive() { return census().use_count() > 1; }

  Callback callback;

 private:
  static const std::shared_ptr<bool>& census() {
    static const auto token = std::make_shared<bool>();
    return token;
  }

  std::shared_ptr<bool> counted_ = census();
};

/// A hook on a gradient. If it gives None, what it has written to its argument counts.
struct OnGradient : OnTensors {
  using OnTensors::OnTensors;

  Tensor operator()(const Tensor& gradient) const {
    return callback([&](nb::handle f) {
      const nb::object given = nb::cast(array_of(gradient));
      const nb::object result = f(given);
      if (result.is_none()) return tensor_of(given);
      if (!is_tensor_like(result))
        throw nb::type_error("register_hook: a hook must give a tensor or None");
      return tensor_of(result, {gradient.dtype(), gradient.device()});
    });
  }
};

/// The `tp_traverse` of `plait.Tensor`.
int traverse_tensor(PyObject* self, visitproc visit, void* arg);

}  // namespace plait::python

#pragma once

#include <memory>
#include <utility>

#include "arguments.h"

namespace plait::python {

/// A Python function that the library may call, copy and drop without the GIL.
class Callback {
 public:
  explicit Callback(nb::handle function) : function_(function.inc_ref().ptr(), release) {}

  /// Gives `use(function)`, with the GIL held.
  template <class Use>
  auto operator()(const Use& use) const {
    const nb::gil_scoped_acquire gil;
    return use(nb::handle(function_.get()));
  }

  /// Copies of this share one reference to it.
  const std::shared_ptr<PyObject>& function() const { return function_; }

 private:
  static void release(PyObject* function) {
    if (!nb::is_alive()) return;
    taking_gil([&] {
      const nb::gil_scoped_acquire gil;
      Py_DECREF(function);
    });
  }

  std::shared_ptr<PyObject> function_;
};

}  // namespace plait::python

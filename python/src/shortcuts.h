// Short ways through the commonest calls: those on tensors that share no memory, on Python's own
// floats and integers, and on NumPy's scalars. Each gives a new reference, or else null or false
// with no value changed, and the general way is then taken. They may throw what that would.
#pragma once

#include <string_view>

#include "arguments.h"

namespace plait::python {

using UnaryFunction = Tensor (*)(Tensor);
using BinaryFunction = Tensor (*)(Operand, Operand);

/// A function of the library, and its counterpart for single elements if it has one.
struct UnaryOperation {
  UnaryOperation(std::string_view name, UnaryFunction on_tensor)
      : function(on_tensor), on_number(detail::unary_on_number(name)) {}

  UnaryFunction function;
  detail::UnaryOnNumber on_number;
};

struct BinaryOperation {
  BinaryOperation(std::string_view name, BinaryFunction on_tensors)
      : function(on_tensors), on_numbers(detail::binary_on_numbers(name)) {}

  BinaryFunction function;
  detail::BinaryOnNumbers on_numbers;
};

/// Null too while a thread is writing, which the general way waits for.
inline Alias* unshared_alias(PyObject* object) {
  if (!is_tensor(object) || is_being_written || !nb::inst_ready(object)) return nullptr;
  auto* const alias = nb::inst_ptr<Alias>(object);
  return alias->is_shared() ? nullptr : alias;
}

/// Makes the object of a result, or gives null if that takes the general way.
using Guise = PyObject* (*)(Alias&&);
inline PyObject* as_tensor(Alias&& result) {
  return new_tensor([&] { return std::move(result); });
}

PyObject* try_apply(const UnaryOperation& operation, PyObject* x);
PyObject* try_apply(const BinaryOperation& operation, PyObject* a, PyObject* b,
                    Guise guise = as_tensor);

/// A compound assignment. It gives NotImplemented for a scalar, so that Python rebinds the name.
PyObject* try_update(const BinaryOperation& operation, PyObject* self, PyObject* other);

PyObject* try_get_item(PyObject* self, PyObject* key, Guise guise);
bool try_set_item(PyObject* self, PyObject* key, PyObject* value);

/// The value of a tensor with no axes.
std::optional<Number> try_number(PyObject* self);
/// The same as one of Python's numbers.
PyObject* try_item(PyObject* self);

}  // namespace plait::python

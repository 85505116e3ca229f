// Short ways through the commonest calls: those on tensors that share no memory, on Python's own
// numbers, and on NumPy's scalars. Each gives a new reference, or else null or false with no value
// changed, and the general way is then taken. They may throw what that would.
#pragma once

#include <plait/detail/function_table.h>

#include "arguments.h"

namespace plait::python {

/// A function of one or two operands, and its counterpart for single elements if it has one.
struct Operation {
  explicit Operation(const detail::Function& function)
      : row(&function),
        on_number(detail::unary_on_number(function.name)),
        on_numbers(detail::binary_on_numbers(function.name)),
        is_product(function.name == "matmul") {}

  const detail::Function* row;
  detail::UnaryOnNumber on_number;
  detail::BinaryOnNumbers on_numbers;
  bool is_product;
};

/// Open scopes of `detect_anomaly`, which must see all arithmetic. The GIL guards it.
inline int shortcut_bans = 0;

/// Null too while a thread is writing, which the general way waits for.
inline Alias* unshared_alias(PyObject* object) {
  if (!is_tensor(object) || is_being_written || shortcut_bans > 0 || !nb::inst_ready(object))
    return nullptr;
  auto* const alias = nb::inst_ptr<Alias>(object);
  return alias->is_shared() ? nullptr : alias;
}

/// Runs a short way. If it fails, the general way meets the error again, and raises it.
template <class Shortcut>
auto attempt(const Shortcut& shortcut) noexcept -> decltype(shortcut()) {
  try {
    return shortcut();
  } catch (const std::exception&) {
    return {};
  }
}

/// Whose objects results are: those of `plait`, or of `plait.numpy`.
enum class Guise : bool { tensor, numpy };

struct Terms {
  Guise guise = Guise::tensor;
  std::optional<DType> cast = {};  // Of the operands, before all else.
};

PyObject* try_apply(const Operation& operation, PyObject* x, Terms terms = {});
PyObject* try_apply(const Operation& operation, PyObject* a, PyObject* b, Terms terms = {});

/// A compound assignment. It gives NotImplemented for a scalar, so that Python rebinds the name.
PyObject* try_update(const Operation& operation, PyObject* self, PyObject* other);

PyObject* try_get_item(PyObject* self, PyObject* key, Guise guise);
bool try_set_item(PyObject* self, PyObject* key, PyObject* value);

/// The value of a tensor with no axes.
std::optional<Number> try_number(PyObject* self);
/// The same as one of Python's numbers.
PyObject* try_item(PyObject* self);

}  // namespace plait::python

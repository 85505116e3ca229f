#include "arguments.h"

#include <algorithm>

#include "quantized.h"

namespace plait::python {

void fail_type(std::string_view wanted, nb::handle found) {
  const std::string message =
      "expected " + std::string(wanted) + ", not " + Py_TYPE(found.ptr())->tp_name;
  throw nb::type_error(message.c_str());
}

bool is_weak_number(nb::handle object) {
  PyObject* const own = object.ptr();
  if (PyFloat_CheckExact(own) || PyLong_Check(own)) return true;
  return (PyFloat_Check(own) || PyComplex_Check(own)) && PyObject_CheckBuffer(own) == 0;
}

bool is_list(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyRange_Check(object.ptr());
}

Scalar scalar_of(nb::handle object, bool may_round) {
  PyObject* const own = object.ptr();
  if (PyFloat_Check(own)) return PyFloat_AS_DOUBLE(own);
  if (PyBool_Check(own)) return own == Py_True;
  if (PyComplex_Check(own))
    return std::complex(PyComplex_RealAsDouble(own), PyComplex_ImagAsDouble(own));

  int overflow = 0;
  const std::int64_t small = PyLong_AsLongLongAndOverflow(own, &overflow);
  if (overflow == 0) return small;
  const std::uint64_t large = PyLong_AsUnsignedLongLong(own);
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  if (!may_round) throw OverflowError("a Python integer does not fit 64 bits; make it a float");
  const double rounded = PyLong_AsDouble(own);
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  return rounded;
}

Options device_among(std::initializer_list<nb::handle> objects) {
  for (const nb::handle object : objects) {
    if (const Alias* alias = alias_in(object)) return alias->device();
    if (const Quantized* packed = quantized_in(object)) return packed->device();
  }
  return {};
}

nb::tuple tuple_of(const Shape& shape) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(shape.size()));
  for (int axis = 0; axis < shape.size(); ++axis)
    PyTuple_SET_ITEM(tuple.ptr(), axis, PyLong_FromLongLong(shape[axis]));
  return tuple;
}

int position_among(std::string_view given, std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, given);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string message = "'" + std::string(given) + "' is not one of";
  for (const std::string_view each : choices) message.append(" '").append(each).append("'");
  throw ValueError(message);
}

template <>
Tensor convert(nb::handle object) {
  return tensor_of(object);
}

template <>
std::vector<Tensor> convert(nb::handle object) {
  return tensors_in(object);
}

template <>
Scalar convert(nb::handle object) {
  if (is_weak_number(object)) return scalar_of(object, true);
  if (!nb::hasattr(object, "item")) fail_type("a number", object);
  if (const Alias* alias = alias_in(object); alias != nullptr && alias->value().requires_grad())
    throw ValueError("this argument is a plain number, which no gradient can reach; detach it");
  const nb::object item = object.attr("item")();
  if (!is_weak_number(item)) fail_type("a number", object);
  return scalar_of(item, true);
}

template <>
std::int64_t convert(nb::handle object) {
  const Py_ssize_t value = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return value;
}

template <>
Shape convert(nb::handle object) {
  const auto integer = [](nb::handle item) {
    const Py_ssize_t value = PyNumber_AsSsize_t(item.ptr(), PyExc_ValueError);
    if (value == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
    return value;
  };
  const bool is_sequence =
      PyTuple_Check(object.ptr()) || (PySequence_Check(object.ptr()) != 0 &&
                                      !nb::getattr(object, "ndim", nb::none()).equal(nb::int_(0)));
  if (!is_sequence) return {integer(object)};
  Shape shape;
  for (const nb::handle item : object) shape.push_back(integer(item));
  return shape;
}

template <>
Axes convert(nb::handle object) {
  return object.is_none() ? Axes() : Axes(convert<Shape>(object));
}

template <>
Device convert(nb::handle object) {
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string_view>(object);
  if (!nb::isinstance<Device>(object)) fail_type("a device or its name", object);
  return nb::cast<Device>(object);
}

}  // namespace plait::python

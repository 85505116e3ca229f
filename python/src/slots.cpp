// Python runs operators, subscripts and conversions through the slots of a type. Its own slots look
// up a method, and nanobind then sorts out the arguments, which takes longer than most work on one
// element. These try a short way first (shortcuts.h). The methods do the rest, and raise the
// errors.
#include <array>
#include <string>
#include <utility>

#include "bindings.h"
#include "shortcuts.h"

namespace plait::python {
namespace {

/// What the slots were, or for an operator its methods.
PyNumberMethods general_numbers;
PyMappingMethods general_mapping;
richcmpfunc general_comparison;

template <class Shortcut>
auto attempt(const Shortcut& shortcut) noexcept -> decltype(shortcut()) {
  try {
    return shortcut();
  } catch (const std::exception&) {
    return {};  // The general way meets it again, and raises it.
  }
}

using BinarySlot = binaryfunc PyNumberMethods::*;

struct Operator {
  Operator(const char* python_name, std::string_view name, BinaryFunction function,
           BinarySlot plain, BinarySlot compound)
      : operation(name, function),
        slot(plain),
        in_place(compound),
        forward(method("__", python_name)),
        reflected(method("__r", python_name)) {}

  static PyObject* method(const char* prefix, const char* name) {
    const std::string whole = prefix + std::string(name) + "__";
    return nb::getattr(nb::handle(tensor_type), whole.c_str()).release().ptr();
  }

  /// Python's own slot would find that it has been replaced, and do nothing.
  PyObject* call_method(PyObject* a, PyObject* b) const {
    const bool is_forward = is_tensor(a);
    const std::array arguments{is_forward ? a : b, is_forward ? b : a};
    return PyObject_Vectorcall(is_forward ? forward : reflected, arguments.data(), 2, nullptr);
  }

  PyObject* operator()(PyObject* a, PyObject* b) const {
    PyObject* const result = attempt([&] { return try_apply(operation, a, b); });
    return result != nullptr ? result : call_method(a, b);
  }

  BinaryOperation operation;
  BinarySlot slot;
  BinarySlot in_place;
  PyObject* forward;
  PyObject* reflected;
};

const auto& operators() {
  using N = PyNumberMethods;
  static const auto table = std::to_array<Operator>({
      {"add", "add", add, &N::nb_add, &N::nb_inplace_add},
      {"sub", "subtract", subtract, &N::nb_subtract, &N::nb_inplace_subtract},
      {"mul", "multiply", multiply, &N::nb_multiply, &N::nb_inplace_multiply},
      {"truediv", "divide", divide, &N::nb_true_divide, &N::nb_inplace_true_divide},
      {"floordiv", "floor_divide", floor_divide, &N::nb_floor_divide, &N::nb_inplace_floor_divide},
      {"mod", "remainder", remainder, &N::nb_remainder, &N::nb_inplace_remainder},
      {"and", "bitwise_and", bitwise_and, &N::nb_and, &N::nb_inplace_and},
      {"or", "bitwise_or", bitwise_or, &N::nb_or, &N::nb_inplace_or},
      {"xor", "bitwise_xor", bitwise_xor, &N::nb_xor, &N::nb_inplace_xor},
      {"lshift", "bitwise_left_shift", bitwise_left_shift, &N::nb_lshift, &N::nb_inplace_lshift},
      {"rshift", "bitwise_right_shift", bitwise_right_shift, &N::nb_rshift, &N::nb_inplace_rshift},
  });
  return table;
}

template <std::size_t row>
PyObject* binary_slot(PyObject* a, PyObject* b) {
  return operators()[row](a, b);
}

template <std::size_t row>
PyObject* in_place_slot(PyObject* self, PyObject* other) {
  const Operator& own = operators()[row];
  PyObject* const result = attempt([&] { return try_update(own.operation, self, other); });
  return result != nullptr ? result : (general_numbers.*own.in_place)(self, other);
}

template <std::size_t... rows>
void install_operators(PyNumberMethods& slots, std::index_sequence<rows...> /*all*/) {
  ((slots.*operators()[rows].slot = binary_slot<rows>), ...);
  ((slots.*operators()[rows].in_place = in_place_slot<rows>), ...);
}

PyObject* power_slot(PyObject* base, PyObject* exponent, PyObject* modulus) {
  static const Operator power("pow", "pow", pow, nullptr, nullptr);
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return power(base, exponent);
}

PyObject* comparison_slot(PyObject* self, PyObject* other, int comparison) {
  static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);
  static const auto table = std::to_array<BinaryOperation>({{"less", less},
                                                            {"less_equal", less_equal},
                                                            {"equal", equal},
                                                            {"not_equal", not_equal},
                                                            {"greater", greater},
                                                            {"greater_equal", greater_equal}});
  PyObject* const result = attempt([&] { return try_apply(table[comparison], self, other); });
  return result != nullptr ? result : general_comparison(self, other, comparison);
}

template <TypeName name, UnaryFunction function, unaryfunc PyNumberMethods::* slot>
PyObject* unary_slot(PyObject* x) {
  static const UnaryOperation operation(name.text, function);
  PyObject* const result = attempt([&] { return try_apply(operation, x); });
  return result != nullptr ? result : (general_numbers.*slot)(x);
}

int bool_slot(PyObject* self) {
  const std::optional<Number> number = attempt([&] { return try_number(self); });
  if (!number) return general_numbers.nb_bool(self);
  const bool is_zero =
      is_real_floating(number->dtype) ? number->scalar().real() == 0 : number->bits == 0;
  return is_zero ? 0 : 1;
}

PyObject* float_slot(PyObject* self) {
  const std::optional<Number> number = attempt([&] { return try_number(self); });
  if (!number) return general_numbers.nb_float(self);
  return PyFloat_FromDouble(number->dtype == float64 ? number->as<double>()
                                                     : number->scalar().real());
}

template <unaryfunc PyNumberMethods::* slot>
PyObject* integer_slot(PyObject* self) {
  const Alias* alias = unshared_alias(self);
  const bool has_integers = alias != nullptr && is_integer(alias->dtype());
  PyObject* const result = has_integers ? attempt([&] { return try_item(self); }) : nullptr;
  return result != nullptr ? result : (general_numbers.*slot)(self);
}

PyObject* get_item_slot(PyObject* self, PyObject* key) {
  PyObject* const result = attempt([&] { return try_get_item(self, key); });
  return result != nullptr ? result : general_mapping.mp_subscript(self, key);
}

/// A null value asks for a deletion.
int set_item_slot(PyObject* self, PyObject* key, PyObject* value) {
  if (value != nullptr && attempt([&] { return try_set_item(self, key, value); })) return 0;
  return general_mapping.mp_ass_subscript(self, key, value);
}

Py_ssize_t length_slot(PyObject* self) {
  const Alias* alias = unshared_alias(self);
  return alias == nullptr || alias->shape().empty() ? general_mapping.mp_length(self)
                                                    : alias->shape()[0];
}

}  // namespace

void install_slots() {
  using N = PyNumberMethods;
  N& numbers = *tensor_type->tp_as_number;
  PyMappingMethods& mapping = *tensor_type->tp_as_mapping;
  general_numbers = numbers;
  general_mapping = mapping;
  general_comparison = std::exchange(tensor_type->tp_richcompare, comparison_slot);

  constexpr std::size_t kOperators = std::tuple_size_v<std::remove_cvref_t<decltype(operators())>>;
  install_operators(numbers, std::make_index_sequence<kOperators>());
  numbers.nb_power = power_slot;
  numbers.nb_negative = unary_slot<"negative", negative, &N::nb_negative>;
  numbers.nb_absolute = unary_slot<"abs", abs, &N::nb_absolute>;
  numbers.nb_invert = unary_slot<"bitwise_invert", bitwise_invert, &N::nb_invert>;
  numbers.nb_bool = bool_slot;
  numbers.nb_float = float_slot;
  numbers.nb_int = integer_slot<&N::nb_int>;
  numbers.nb_index = integer_slot<&N::nb_index>;
  mapping = {length_slot, get_item_slot, set_item_slot};
  tensor_type->tp_as_sequence->sq_length = length_slot;
}

}  // namespace plait::python

// Python runs operators, subscripts and conversions through the slots of a type. Its own slots look
// up a method, and nanobind then sorts out the arguments, which takes longer than most work on one
// element. These try a short way first (shortcuts.h). The methods do the rest, and raise the
// errors. Tensors have them, and so have the arrays of `plait.numpy`, whose methods are Python's.
#include <array>
#include <string>
#include <utility>

#include "bindings.h"
#include "numpy_arrays.h"
#include "shortcuts.h"

namespace plait::python {
namespace {

using N = PyNumberMethods;

struct Operator {
  const char* stem;  // Of its methods' names.
  const char* name;
  BinaryFunction function;
  binaryfunc N::* slot = nullptr;
  binaryfunc N::* in_place = nullptr;
};

constexpr auto kOperators = std::to_array<Operator>({
    // In the order of Python's numbers for comparisons.
    {"lt", "less", less},
    {"le", "less_equal", less_equal},
    {"eq", "equal", equal},
    {"ne", "not_equal", not_equal},
    {"gt", "greater", greater},
    {"ge", "greater_equal", greater_equal},
    {"pow", "pow", pow},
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
constexpr std::size_t kPower = 6;
static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);

template <class Shortcut>
auto attempt(const Shortcut& shortcut) noexcept -> decltype(shortcut()) {
  try {
    return shortcut();
  } catch (const std::exception&) {
    return {};  // The general way meets it again, and raises it.
  }
}

template <bool is_numpy>
class Slots {
 public:
  /// `ufuncs` is the module that has those of `plait.numpy`.
  static void install(nb::handle ufuncs) {
    const auto method = [](const std::string& stem) {
      return nb::getattr(nb::handle(type()), ("__" + stem + "__").c_str(), nb::none()).release();
    };
    for (const Operator& each : kOperators) {
      const std::string stem = each.stem;
      Way& way = ways_.emplace_back(
          Way{{each.name, each.function}, method(stem), method("r" + stem), method("i" + stem)});
      if constexpr (is_numpy) {
        way.plain = nb::getattr(ufuncs.attr(each.name), "_plain").release();
        way.plain_in_place = nb::getattr(ufuncs.attr(each.name), "_in_place").release();
      }
    }
    // The interpreter would call a function of Python's by that name itself, and not the slot.
    if constexpr (is_numpy) {
      nb::setattr(nb::handle(type()), "__getitem__",
                  nb::steal(PyInstanceMethod_New(method("getitem").ptr())));
    }

    N& numbers = *type()->tp_as_number;
    PyMappingMethods& mapping = *type()->tp_as_mapping;
    general_numbers_ = numbers;
    general_mapping_ = mapping;
    install_arithmetic(std::make_index_sequence<kOperators.size() - kPower - 1>());
    type()->tp_richcompare = operate;
    numbers.nb_power = power;
    if constexpr (!is_numpy) {
      numbers.nb_negative = unary<"negative", negative, &N::nb_negative>;
      numbers.nb_absolute = unary<"abs", abs, &N::nb_absolute>;
      numbers.nb_invert = unary<"bitwise_invert", bitwise_invert, &N::nb_invert>;
      numbers.nb_bool = truth;
      numbers.nb_float = as_float;
      numbers.nb_int = as_integer<&N::nb_int>;
      numbers.nb_index = as_integer<&N::nb_index>;
    }
    mapping = {length, get_item, set_item};
    type()->tp_as_sequence->sq_length = length;
  }

 private:
  /// Its objects live as long as the process.
  struct Way {
    BinaryOperation operation;
    nb::handle forward;
    nb::handle reflected;
    nb::handle in_place;
    // The signatures for which NumPy's rules have been found to be plait's.
    nb::handle plain;
    nb::handle plain_in_place;
  };

  static constexpr Guise kGuise = is_numpy ? try_numpy_result : as_tensor;

  static PyTypeObject* type() { return is_numpy ? ndarray_type : tensor_type; }

  static bool is_among(nb::handle signatures, PyObject* a, PyObject* b) {
    return !is_numpy ||
           PySet_Contains(signatures.ptr(), nb::int_(signature_of(std::array{a, b})).ptr()) == 1;
  }

  static PyObject* call(nb::handle method, PyObject* self, PyObject* other) {
    const std::array arguments{self, other};
    return PyObject_Vectorcall(method.ptr(), arguments.data(), 2, nullptr);
  }

  /// Python's own slot would find that it has been replaced, and do nothing.
  static PyObject* operate(PyObject* a, PyObject* b, int row) {
    const Way& way = ways_[row];
    PyObject* const result = attempt([&] {
      return is_among(way.plain, a, b) ? try_apply(way.operation, a, b, kGuise) : nullptr;
    });
    if (result != nullptr) return result;
    return PyObject_TypeCheck(a, type()) != 0 ? call(way.forward, a, b) : call(way.reflected, b, a);
  }

  template <int row>
  static PyObject* binary(PyObject* a, PyObject* b) {
    return operate(a, b, row);
  }

  static PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
    if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
    return operate(base, exponent, kPower);
  }

  template <int row>
  static PyObject* in_place(PyObject* self, PyObject* other) {
    const Way& way = ways_[row];
    PyObject* const result = attempt([&] {
      return is_among(way.plain_in_place, self, other) ? try_update(way.operation, self, other)
                                                       : nullptr;
    });
    return result != nullptr ? result : call(way.in_place, self, other);
  }

  template <std::size_t... rows>
  static void install_arithmetic(std::index_sequence<rows...> /*after power*/) {
    N& numbers = *type()->tp_as_number;
    ((numbers.*kOperators[kPower + 1 + rows].slot = binary<kPower + 1 + rows>), ...);
    ((numbers.*kOperators[kPower + 1 + rows].in_place = in_place<kPower + 1 + rows>), ...);
  }

  template <TypeName name, UnaryFunction function, unaryfunc N::* slot>
  static PyObject* unary(PyObject* x) {
    static const UnaryOperation operation(name.text, function);
    PyObject* const result = attempt([&] { return try_apply(operation, x); });
    return result != nullptr ? result : (general_numbers_.*slot)(x);
  }

  static int truth(PyObject* self) {
    const std::optional<Number> number = attempt([&] { return try_number(self); });
    if (!number) return general_numbers_.nb_bool(self);
    const bool is_zero =
        is_real_floating(number->dtype) ? number->scalar().real() == 0 : number->bits == 0;
    return is_zero ? 0 : 1;
  }

  static PyObject* as_float(PyObject* self) {
    const std::optional<Number> number = attempt([&] { return try_number(self); });
    if (!number) return general_numbers_.nb_float(self);
    return PyFloat_FromDouble(number->dtype == float64 ? number->as<double>()
                                                       : number->scalar().real());
  }

  template <unaryfunc N::* slot>
  static PyObject* as_integer(PyObject* self) {
    const Alias* alias = unshared_alias(self);
    const bool has_integers = alias != nullptr && is_integer(alias->dtype());
    PyObject* const result = has_integers ? attempt([&] { return try_item(self); }) : nullptr;
    return result != nullptr ? result : (general_numbers_.*slot)(self);
  }

  static PyObject* get_item(PyObject* self, PyObject* key) {
    PyObject* const result = attempt([&] {
      return is_numpy && has_array_without_axes(key) ? nullptr : try_get_item(self, key, kGuise);
    });
    if (result == nullptr) return general_mapping_.mp_subscript(self, key);
    if constexpr (is_numpy) set_base(result, self);
    return result;
  }

  /// A null value asks for a deletion.
  static int set_item(PyObject* self, PyObject* key, PyObject* value) {
    if (value != nullptr && attempt([&] { return try_set_item(self, key, value); })) return 0;
    return general_mapping_.mp_ass_subscript(self, key, value);
  }

  static Py_ssize_t length(PyObject* self) {
    const Alias* alias = unshared_alias(self);
    return alias == nullptr || alias->shape().empty() ? general_mapping_.mp_length(self)
                                                      : alias->shape()[0];
  }

  static inline std::vector<Way> ways_;
  // What the slots were.
  static inline N general_numbers_;
  static inline PyMappingMethods general_mapping_;
};

}  // namespace

void install_slots() { Slots<false>::install({}); }

void install_numpy_slots(nb::handle ufuncs) { Slots<true>::install(ufuncs); }

}  // namespace plait::python

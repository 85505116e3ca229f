// Python runs operators, subscripts and conversions through the slots of a type. Its own slots look
// up a method, and nanobind then sorts out the arguments, which takes longer than most work on one
// element. These try a short way first (shortcuts.h). The methods do the rest, and raise the
// errors. Tensors have them, and so have the classes of `plait.numpy`, whose methods are Python's.
#include <array>
#include <string>
#include <utility>

#include "bindings.h"
#include "numpy_arrays.h"
#include "numpy_ufuncs.h"
#include "shortcuts.h"

namespace plait::python {
namespace {

using N = PyNumberMethods;

struct Operator {
  const char* stem;  // Of its methods' names.
  const char* name;
  binaryfunc N::* slot = nullptr;
  binaryfunc N::* in_place = nullptr;
};

constexpr auto kOperators = std::to_array<Operator>({
    // In the order of Python's numbers for comparisons.
    {"lt", "less"},
    {"le", "less_equal"},
    {"eq", "equal"},
    {"ne", "not_equal"},
    {"gt", "greater"},
    {"ge", "greater_equal"},
    {"pow", "pow"},
    {"add", "add", &N::nb_add, &N::nb_inplace_add},
    {"sub", "subtract", &N::nb_subtract, &N::nb_inplace_subtract},
    {"mul", "multiply", &N::nb_multiply, &N::nb_inplace_multiply},
    {"matmul", "matmul", &N::nb_matrix_multiply},
    {"truediv", "divide", &N::nb_true_divide, &N::nb_inplace_true_divide},
    {"floordiv", "floor_divide", &N::nb_floor_divide, &N::nb_inplace_floor_divide},
    {"mod", "remainder", &N::nb_remainder, &N::nb_inplace_remainder},
    {"and", "bitwise_and", &N::nb_and, &N::nb_inplace_and},
    {"or", "bitwise_or", &N::nb_or, &N::nb_inplace_or},
    {"xor", "bitwise_xor", &N::nb_xor, &N::nb_inplace_xor},
    {"lshift", "bitwise_left_shift", &N::nb_lshift, &N::nb_inplace_lshift},
    {"rshift", "bitwise_right_shift", &N::nb_rshift, &N::nb_inplace_rshift},
});
constexpr auto kUnaryOperators = std::to_array<std::pair<const char*, const char*>>(
    {{"neg", "negative"}, {"abs", "abs"}, {"invert", "bitwise_invert"}});
constexpr std::size_t kPower = 6;
static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);

/// `type` is that of tensors, of arrays or of lazy scalars.
template <PyTypeObject*& type>
class Slots {
 public:
  /// `ufuncs` is the module that has those of `plait.numpy`.
  static void install(nb::handle ufuncs) {
    const auto method = [](const std::string& stem) {
      return nb::getattr(nb::handle(type), ("__" + stem + "__").c_str(), nb::none()).release();
    };
    const auto way_of = [&](const std::string& stem, const char* name) {
      return Way{Operation(*detail::find_function(name)),
                 kIsNumpy ? nb::cast<const Ufunc*>(ufuncs.attr(name)) : nullptr, method(stem),
                 method("r" + stem), method("i" + stem)};
    };
    for (const Operator& each : kOperators) ways_.push_back(way_of(each.stem, each.name));
    for (const auto& [stem, name] : kUnaryOperators) ways_.push_back(way_of(stem, name));
    // The interpreter would call a function of Python's by that name itself, and not the slot.
    if constexpr (kIsArray) {
      nb::setattr(nb::handle(type), "__getitem__",
                  nb::steal(PyInstanceMethod_New(method("getitem").ptr())));
    }

    N& numbers = *type->tp_as_number;
    PyMappingMethods& mapping = *type->tp_as_mapping;
    general_numbers_ = numbers;
    general_mapping_ = mapping;
    install_arithmetic(std::make_index_sequence<kOperators.size() - kPower - 1>());
    type->tp_richcompare = operate;
    numbers.nb_power = power;
    numbers.nb_negative = unary<0>;
    numbers.nb_absolute = unary<1>;
    numbers.nb_invert = unary<2>;
    numbers.nb_bool = truth;
    numbers.nb_float = as_float;
    numbers.nb_int = as_integer<&N::nb_int>;
    numbers.nb_index = as_integer<&N::nb_index>;
    if constexpr (!kIsScalar) {
      mapping = {length, get_item, set_item};
      type->tp_as_sequence->sq_length = length;
    }
  }

 private:
  static constexpr bool kIsArray = &type == &ndarray_type;
  static constexpr bool kIsScalar = &type == &lazy_scalar_type;
  static constexpr bool kIsNumpy = kIsArray || kIsScalar;

  /// Its objects live as long as the process.
  struct Way {
    Operation operation;
    const Ufunc* ufunc;
    nb::handle forward;
    nb::handle reflected;
    nb::handle in_place;
  };

  static PyObject* try_call(const Way& way, auto... operands) {
    if constexpr (kIsNumpy) return way.ufunc->try_call(std::array{operands...});
    return attempt([&] { return try_apply(way.operation, operands...); });
  }

  static PyObject* call(nb::handle method, PyObject* self, PyObject* other) {
    const std::array arguments{self, other};
    return PyObject_Vectorcall(method.ptr(), arguments.data(), 2, nullptr);
  }

  /// Python's own slot would find that it has been replaced, and do nothing.
  static PyObject* operate(PyObject* a, PyObject* b, int row) {
    const Way& way = ways_[row];
    if (kIsNumpy && way.operation.is_product) {
      if (const auto result = way.ufunc->call_if_known(std::array{a, b})) return *result;
    } else if (PyObject* const result = try_call(way, a, b)) {
      return result;
    }
    return PyObject_TypeCheck(a, type) != 0 ? call(way.forward, a, b) : call(way.reflected, b, a);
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
    if constexpr (kIsArray) {
      if (way.ufunc->updates_as_tensors_do(self, other))
        return (tensor_type->tp_as_number->*kOperators[row].in_place)(self, other);
    } else {
      if (PyObject* const result = attempt([&] { return try_update(way.operation, self, other); }))
        return result;
    }
    return call(way.in_place, self, other);
  }

  template <int row>
  static void install_operator() {
    N& numbers = *type->tp_as_number;
    numbers.*kOperators[row].slot = binary<row>;
    // Without one, Python rebinds the name.
    if constexpr (constexpr auto slot = kOperators[row].in_place; slot != nullptr)
      numbers.*slot = kIsScalar ? nullptr : in_place<row>;
  }

  template <std::size_t... rows>
  static void install_arithmetic(std::index_sequence<rows...> /*after power*/) {
    (install_operator<kPower + 1 + rows>(), ...);
  }

  template <int row>
  static PyObject* unary(PyObject* x) {
    const Way& way = ways_[kOperators.size() + row];
    PyObject* const result = try_call(way, x);
    return result != nullptr ? result : PyObject_CallOneArg(way.forward.ptr(), x);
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
      if constexpr (!kIsArray) return try_get_item(self, key, Guise::tensor);
      return has_array_without_axes(key) ? nullptr : try_get_item(self, key, Guise::numpy);
    });
    if (result == nullptr) return general_mapping_.mp_subscript(self, key);
    if constexpr (kIsArray) set_base(result, self);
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

void install_slots() { Slots<tensor_type>::install({}); }

void install_numpy_slots(nb::handle ufuncs) {
  Slots<ndarray_type>::install(ufuncs);
  Slots<lazy_scalar_type>::install(ufuncs);
}

}  // namespace plait::python

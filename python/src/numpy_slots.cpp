// Short ways through the operators and subscripts of `plait.numpy`'s arrays. NumPy's rules are not
// repeated here: each ufunc notes what it has found for a signature, and these look that up. The
// methods, which are Python's, do the rest.
#include <array>
#include <string>
#include <utility>

#include "bindings.h"
#include "numpy_arrays.h"

namespace plait::python {
namespace {

using N = PyNumberMethods;

/// For each operator, the name of its ufunc and the stem of its methods' names.
struct Operator {
  const char* ufunc;
  const char* stem;
  binaryfunc N::* slot = nullptr;
  binaryfunc N::* in_place = nullptr;
};

constexpr auto kOperators = std::to_array<Operator>({
    // In the order of Python's numbers for comparisons.
    {"less", "lt"},
    {"less_equal", "le"},
    {"equal", "eq"},
    {"not_equal", "ne"},
    {"greater", "gt"},
    {"greater_equal", "ge"},
    {"power", "pow"},
    {"add", "add", &N::nb_add, &N::nb_inplace_add},
    {"subtract", "sub", &N::nb_subtract, &N::nb_inplace_subtract},
    {"multiply", "mul", &N::nb_multiply, &N::nb_inplace_multiply},
    {"divide", "truediv", &N::nb_true_divide, &N::nb_inplace_true_divide},
    {"floor_divide", "floordiv", &N::nb_floor_divide, &N::nb_inplace_floor_divide},
    {"remainder", "mod", &N::nb_remainder, &N::nb_inplace_remainder},
    {"bitwise_and", "and", &N::nb_and, &N::nb_inplace_and},
    {"bitwise_or", "or", &N::nb_or, &N::nb_inplace_or},
    {"bitwise_xor", "xor", &N::nb_xor, &N::nb_inplace_xor},
    {"left_shift", "lshift", &N::nb_lshift, &N::nb_inplace_lshift},
    {"right_shift", "rshift", &N::nb_rshift, &N::nb_inplace_rshift},
});
constexpr std::size_t kPower = 6;

/// They live as long as the process.
struct Ways {
  nb::handle plain;     // The signatures for which a tensor's own operator is right,
  nb::handle in_place;  // and those for which its compound assignment is.
  nb::handle forward_method;
  nb::handle reflected_method;
  nb::handle in_place_method;
};
std::array<Ways, kOperators.size()> ways;
nb::handle get_item_method;
PyTypeObject* numpys_own_type = nullptr;

/// Runs the body of a slot, in which no exception may stay C++'s.
template <class Body>
PyObject* translating(const Body& body) noexcept {
  try {
    return body().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

nb::object checked(PyObject* result) {
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

/// Takes what one of a tensor's own slots has given: a new tensor, or where it had no short way,
/// the result of an array's method.
nb::object converted(PyObject* given, nb::handle source = nb::none()) {
  nb::object result = checked(given);
  if (Py_TYPE(given) != tensor_type) return result;
  Alias& alias = *alias_in(result);
  const bool is_view = alias.is_view();
  result = numpy_result(std::move(alias));
  if (is_view) set_base(result, source);
  return result;
}

bool is_among(nb::handle signatures, PyObject* a, PyObject* b) {
  return PySet_Contains(signatures.ptr(), nb::int_(signature_of(std::array{a, b})).ptr()) == 1;
}

bool is_array(PyObject* object) { return PyObject_TypeCheck(object, ndarray_type) != 0; }

template <class Own>
PyObject* operate(const Ways& way, PyObject* a, PyObject* b, const Own& own) {
  return translating([&]() -> nb::object {
    if (is_among(way.plain, a, b)) return converted(own());
    return is_array(a) ? way.forward_method(nb::handle(a), nb::handle(b))
                       : way.reflected_method(nb::handle(b), nb::handle(a));
  });
}

template <std::size_t row>
PyObject* binary_slot(PyObject* a, PyObject* b) {
  return operate(ways[row], a, b,
                 [&] { return (tensor_type->tp_as_number->*kOperators[row].slot)(a, b); });
}

PyObject* power_slot(PyObject* a, PyObject* b, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return operate(ways[kPower], a, b,
                 [&] { return tensor_type->tp_as_number->nb_power(a, b, modulus); });
}

PyObject* comparison_slot(PyObject* self, PyObject* other, int comparison) {
  return operate(ways[comparison], self, other,
                 [&] { return tensor_type->tp_richcompare(self, other, comparison); });
}

template <std::size_t row>
PyObject* in_place_slot(PyObject* self, PyObject* other) {
  return translating([&]() -> nb::object {
    if (is_among(ways[row].in_place, self, other))
      return checked((tensor_type->tp_as_number->*kOperators[row].in_place)(self, other));
    return ways[row].in_place_method(nb::handle(self), nb::handle(other));
  });
}

/// A tensor takes one with no axes for an integer, and gives a view where NumPy copies.
/// NumPy's own arrays are not asked for their axes.
bool may_have_array_without_axes(PyObject* key) {
  const auto is_one = [](PyObject* entry) {
    if (PyLong_CheckExact(entry) || PySlice_Check(entry)) return false;
    return is_array(entry) ? alias_in(entry)->shape().empty() : Py_TYPE(entry) == numpys_own_type;
  };
  if (!PyTuple_Check(key)) return is_one(key);
  return std::ranges::any_of(std::span(PySequence_Fast_ITEMS(key), PyTuple_GET_SIZE(key)), is_one);
}

PyObject* get_item_slot(PyObject* self, PyObject* key) {
  return translating([&]() -> nb::object {
    if (may_have_array_without_axes(key)) return get_item_method(nb::handle(self), nb::handle(key));
    return converted(tensor_type->tp_as_mapping->mp_subscript(self, key), self);
  });
}

int set_item_slot(PyObject* self, PyObject* key, PyObject* value) {
  if (tensor_type->tp_as_mapping->mp_ass_subscript(self, key, value) == 0) return 0;
  if (value == nullptr || PyErr_ExceptionMatches(PyExc_TypeError) == 0) return -1;
  PyErr_Clear();
  const nb::object none =
      nb::steal(PyObject_CallMethod(self, "_assign_real_parts", "OO", key, value));
  return none.is_valid() ? 0 : -1;
}

template <std::size_t... rows>
void install_operators(N& slots, std::index_sequence<rows...> /*after power*/) {
  ((slots.*kOperators[kPower + 1 + rows].slot = binary_slot<kPower + 1 + rows>), ...);
  ((slots.*kOperators[kPower + 1 + rows].in_place = in_place_slot<kPower + 1 + rows>), ...);
}

void install(nb::handle ufuncs) {
  const auto method = [](const std::string& stem) {
    return nb::getattr(nb::handle(ndarray_type), ("__" + stem + "__").c_str(), nb::none())
        .release();
  };
  for (std::size_t row = 0; row < kOperators.size(); ++row) {
    const std::string stem = kOperators[row].stem;
    const nb::object ufunc = ufuncs.attr(kOperators[row].ufunc);
    ways[row] = {nb::getattr(ufunc, "_plain").release(), nb::getattr(ufunc, "_in_place").release(),
                 method(stem), method("r" + stem), method("i" + stem)};
  }
  numpys_own_type =
      reinterpret_cast<PyTypeObject*>(nb::module_::import_("numpy").attr("ndarray").ptr());
  get_item_method = method("getitem");
  // The interpreter would call a plain function of that name itself, and pass over the slot.
  nb::setattr(nb::handle(ndarray_type), "__getitem__",
              checked(PyInstanceMethod_New(get_item_method.ptr())));

  N& numbers = *ndarray_type->tp_as_number;
  install_operators(numbers, std::make_index_sequence<kOperators.size() - kPower - 1>());
  numbers.nb_power = power_slot;
  ndarray_type->tp_richcompare = comparison_slot;
  *ndarray_type->tp_as_mapping = {tensor_type->tp_as_mapping->mp_length, get_item_slot,
                                  set_item_slot};
  ndarray_type->tp_as_sequence->sq_length = tensor_type->tp_as_sequence->sq_length;
}

}  // namespace

void bind_numpy_slots(nb::module_& m) {
  m.def("install_slots", install, "Given the module that has the ufuncs, after `adopt`.");
}

}  // namespace plait::python

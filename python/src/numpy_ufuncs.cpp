// Short ways into the ufuncs of `plait.numpy`. NumPy's rules are not repeated here: a ufunc notes
// the function that it has found for each signature, and these look that up.
#include <span>
#include <utility>

#include "bindings.h"
#include "numpy_arrays.h"

namespace plait::python {
namespace {

struct Ufunc {
  nb::dict loops;  // By signature.
};

/// Plait's own ufunc for each of NumPy's. It lives as long as the process.
nb::handle counterparts;

/// Nothing if no function is known for such operands.
nb::object try_call(const Ufunc& ufunc, std::span<PyObject* const> operands) {
  PyObject* const loop = PyDict_GetItem(ufunc.loops.ptr(), nb::int_(signature_of(operands)).ptr());
  if (loop == nullptr) return {};
  nb::object value =
      nb::steal(PyObject_Vectorcall(loop, operands.data(), operands.size(), nullptr));
  if (!value.is_valid()) nb::raise_python_error();
  // A loop gives a new tensor, or for scalars one of NumPy's own.
  Alias* const alias = alias_in(value);
  return alias == nullptr ? value : numpy_result(std::move(*alias));
}

std::span<PyObject* const> items_of(nb::handle tuple) {
  return {PySequence_Fast_ITEMS(tuple.ptr()), nb::len(tuple)};
}

nb::object call(nb::handle self, const nb::args& operands, const nb::kwargs& keywords) {
  nb::object result;
  if (keywords.empty()) result = try_call(nb::cast<const Ufunc&>(self), items_of(operands));
  return result.is_valid() ? result : self.attr("_call")(*operands, **keywords);
}

/// One of NumPy's scalars comes here to be multiplied by an array.
nb::object call_for_numpy(nb::handle self, nb::handle theirs, std::string_view method,
                          const nb::args& operands, const nb::kwargs& keywords) {
  nb::object result;
  if (PyObject* const own = PyDict_GetItem(counterparts.ptr(), theirs.ptr());
      own != nullptr && method == "__call__" && keywords.empty()) {
    result = try_call(*nb::inst_ptr<Ufunc>(own), items_of(operands));
  }
  return result.is_valid() ? result
                           : self.attr("_call_ufunc")(theirs, method, *operands, **keywords);
}

}  // namespace

void bind_numpy_ufuncs(nb::module_& m) {
  counterparts = nb::dict().release();
  nb::class_<Ufunc>(m, "Ufunc")
      .def("__init__",
           [](nb::pointer_and_handle<Ufunc> self, nb::handle original, nb::dict loops) {
             new (self.p) Ufunc{std::move(loops)};
             counterparts[original] = self.h;
           })
      .def("__call__", call,
           nb::sig(
               "def __call__(self, *operands: typing.Any, **keywords: typing.Any) -> typing.Any"));
  m.def(
      "install_shortcuts",
      [](nb::handle ufuncs) {
        nb::handle(ndarray_type).attr("__array_ufunc__") =
            nb::cpp_function(call_for_numpy, nb::is_method());
        install_numpy_slots(ufuncs);
      },
      "Given the module that has the ufuncs, after `adopt`.");
}

}  // namespace plait::python

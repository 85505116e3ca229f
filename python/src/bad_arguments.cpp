#include "bad_arguments.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace nb = nanobind;

namespace plait::python {
namespace {

/// If nanobind has just refused these arguments, raises the error that `_signatures.py` words.
[[gnu::cold]] void reword(PyObject* function, PyObject* const* arguments, std::size_t count,
                          PyObject* keywords) {
  if (PyErr_Occurred() != PyExc_TypeError) return;
  nb::python_error raised;
  try {
    const nb::str message(raised.value());
    if (std::string_view(message.c_str()).find("(): incompatible function") != std::string::npos) {
      const nb::object reworded = nb::module_::import_("plait._signatures").attr("refusal_by");
      const nb::object refusal = reworded(nb::handle(function));
      Py_XDECREF(PyObject_Vectorcall(refusal.ptr(), arguments, count, keywords));
      return;
    }
  } catch (const nb::python_error&) {  // NOLINT(bugprone-empty-catch): the first error stands.
  }
  raised.restore();
}

/// nanobind calls through a few dispatchers, by the kinds of parameters. Each gets a wrapper.
constexpr std::size_t kMaxDispatchers = 12;
std::array<vectorcallfunc, kMaxDispatchers> dispatchers{};

template <std::size_t i>
PyObject* checked_call(PyObject* function, PyObject* const* arguments, std::size_t count,
                       PyObject* keywords) {
  PyObject* const result = dispatchers[i](function, arguments, count, keywords);
  // Python and nanobind keep flags in the high bits of the count.
  if (result == nullptr) reword(function, arguments, count & UINT32_MAX, keywords);
  return result;
}

constexpr auto kWrappers = []<std::size_t... i>(std::index_sequence<i...>) {
  return std::array<vectorcallfunc, kMaxDispatchers>{checked_call<i>...};
}(std::make_index_sequence<kMaxDispatchers>());

void wrap(nb::handle function) {
  const PyTypeObject* type = Py_TYPE(function.ptr());
  if (!std::string_view(type->tp_name).starts_with("nanobind.nb_") ||
      PyType_Check(function.ptr()) || type->tp_vectorcall_offset <= 0)
    return;
  auto& call = *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<std::byte*>(function.ptr()) +
                                                  type->tp_vectorcall_offset);
  auto* const place = std::ranges::find_if(
      dispatchers, [&](vectorcallfunc known) { return known == call || known == nullptr; });
  if (place == dispatchers.end() || std::ranges::count(kWrappers, call) > 0) return;
  *place = std::exchange(call, kWrappers[place - dispatchers.begin()]);
}

void wrap_members(nb::handle owner, bool enters_classes) {
  for (const nb::handle member : owner.attr("__dict__").attr("values")()) {
    if (PyObject_TypeCheck(member.ptr(), &PyProperty_Type) != 0) {
      wrap(member.attr("fget"));
      wrap(member.attr("fset"));
    } else if (enters_classes && nb::type_check(member)) {
      wrap_members(member, false);
    } else {
      wrap(member);
    }
  }
}

}  // namespace

void explain_bad_arguments(nb::handle module) { wrap_members(module, true); }

}  // namespace plait::python

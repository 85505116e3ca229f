#include "table_functions.h"

#include <nanobind/eval.h>

#include "shortcuts.h"
#include "table_arguments.h"

namespace plait::python {
namespace {

using detail::Function;
using detail::Parameter;
using detail::Timing;

template <std::size_t count>
Tensor run(const Function& function, std::array<detail::Argument, count> arguments) {
  if (function.timing == Timing::recorded) return function.run(arguments);
  const auto work = [&] {
    auto copies = arguments;  // It runs again after a signal.
    return function.run(copies);
  };
  if (function.timing == Timing::awaited) return blocking(work);
  for (const detail::Argument& each : arguments) {
    const auto* x = std::get_if<Tensor>(&each);
    if (x != nullptr && !detail::is_small_and_ready(*x))
      return blocking(work, watch_for(x->device()));
  }
  return work();
}

/// Where a function is defined: in the module, or as a method in the class.
template <bool is_method>
struct Scope {
  nb::handle owner;
  const Function& function;

  /// The `def` line, for the stubs, `help` and `inspect`.
  std::string signature() const {
    std::string text = "def " + function.name + "(";
    for (std::size_t i = 0; i < function.parameters.size(); ++i) {
      const Parameter& parameter = function.parameters[i];
      if (i > 0) text += i == function.positional ? ", *, " : ", ";
      text += is_method && i == 0 ? "self" : parameter.name + ": " + annotation_of(parameter);
      if (!parameter.default_text.empty()) text += " = " + parameter.default_text;
    }
    return text + (function.is_positional_only ? ", /" : "") + ") -> Tensor";
  }

  template <class Callable, class... Extra>
  void define(Callable callable, const Extra&... extra) const {
    const auto define_with = [&](const auto&... all) {
      nb::cpp_function_def(std::move(callable), nb::scope(owner), nb::name(function.name.c_str()),
                           all..., nb::sig(signature().c_str()), function.doc);
    };
    if constexpr (is_method) {
      define_with(nb::is_method(), extra...);
    } else {
      define_with(extra...);
    }
  }

  /// A null default tells nanobind that there is none.
  auto keyword(std::size_t position) const {
    const Parameter& parameter = function.parameters[position];
    auto keyword = nb::arg(parameter.name.c_str()).none() = nb::none();
    keyword.value = parameter.default_text.empty()
                        ? nb::object()
                        : nb::eval(nb::str(parameter.default_text.c_str()), nb::dict());
    return keyword;
  }

  /// A `TensorLike` lets shared memory be read in place, which only the first two are worth.
  template <std::size_t position>
  using Object = std::conditional_t<position == 1, TensorLike, nb::handle>;

  static nb::handle handle_of(nb::handle object) { return object; }
  static nb::handle handle_of(TensorLike x) { return x.object; }

  /// With those parameters after the first that come before the `*`, and those after it.
  template <std::size_t... before, std::size_t... after>
  void define_named(std::index_sequence<before...> /*before*/,
                    std::index_sequence<after...> /*after*/) const {
    const auto define_with = [&](const auto&... keywords) {
      const auto callable = [&row = function](TensorLike x, Object<1 + before>... a,
                                              Object<2 + after>... b) {
        return run(row, arguments_of(row, x.object, handle_of(a)..., b...));
      };
      if constexpr (is_method) {
        define(callable, keywords...);
      } else {
        define(callable, keyword(0), keywords...);
      }
    };
    if constexpr (sizeof...(after) == 0) {
      define_with(keyword(1 + before)...);
    } else {
      define_with(keyword(1 + before)..., nb::kw_only(), keyword(1 + sizeof...(before) + after)...);
    }
  }

  /// nanobind must know both counts at compile time, so this counts up to the row's.
  template <std::size_t before = 0, std::size_t after = 0>
  void define_counted() const {
    if constexpr (1 + before + after < detail::kMaxParameters) {
      if constexpr (after == 0) {
        if (1 + before < function.positional) return define_counted<before + 1, 0>();
      }
      if (1 + before + after < function.parameters.size())
        return define_counted<before, after + 1>();
    }
    define_named(std::make_index_sequence<before>(), std::make_index_sequence<after>());
  }

  // Without keywords nanobind has less to do, and shortcuts.h may do the rest.

  void define_unary() const {
    define([&row = function, shortcut = Operation(function)](TensorLike x) -> nb::object {
      if (PyObject* const result = try_apply(shortcut, x.object.ptr())) return nb::steal(result);
      return nb::cast(row.timing == Timing::recorded && row.use == detail::Use::computed
                          ? row.unary(*x)
                          : run(row, arguments_of(row, x.object)));
    });
  }

  void define_binary() const {
    define([&row = function, shortcut = Operation(function)](TensorLike a,
                                                             TensorLike b) -> nb::object {
      if (PyObject* const result = try_apply(shortcut, a.object.ptr(), b.object.ptr()))
        return nb::steal(result);
      return nb::cast(call_binary(row, a.object, b.object));
    });
  }

  void define_row() const {
    if (function.is_positional_only) {
      function.unary != nullptr ? define_unary() : define_binary();
    } else {
      define_counted();
    }
  }
};

/// For the tests: the signature and the doc of each row, and whether it is a method.
nb::list described_table() {
  nb::list rows;
  for (const Function& row : detail::function_table())
    rows.append(nb::make_tuple(row.signature, row.doc, row.is_method));
  return rows;
}

}  // namespace

Tensor call_binary(const Function& function, nb::handle a, nb::handle b) {
  auto [left, right] = operands_of(a, b, function.use);
  if (function.timing == Timing::recorded)
    return function.binary(std::move(left), std::move(right));
  return run(function, std::array{argument_of(std::move(left)), argument_of(std::move(right))});
}

void bind_function_table(nb::module_& m, TensorClass& tensor) {
  for (const Function& function : detail::function_table()) {
    Scope<false>{m, function}.define_row();
    if (function.is_method) Scope<true>{tensor, function}.define_row();
  }
  m.def("_function_table", described_table);
}

}  // namespace plait::python

// Operators, and the elementwise functions whose operands do not all meet alike.
#include "shortcuts.h"
#include "table_functions.h"

namespace plait::python {
namespace {

using detail::Function;

/// Python's name for an operator, as in `__add__`, and that of its function.
using Spelling = std::pair<std::string_view, const char*>;

constexpr auto kUnary = std::to_array<Spelling>(
    {{"abs", "abs"}, {"invert", "bitwise_invert"}, {"neg", "negative"}, {"pos", "positive"}});

constexpr auto kComparisons = std::to_array<Spelling>({
    {"eq", "equal"},
    {"ne", "not_equal"},
    {"lt", "less"},
    {"le", "less_equal"},
    {"gt", "greater"},
    {"ge", "greater_equal"},
});

/// These have reflected and in-place forms too.
constexpr auto kArithmetic = std::to_array<Spelling>({
    {"add", "add"},
    {"sub", "subtract"},
    {"mul", "multiply"},
    {"truediv", "divide"},
    {"floordiv", "floor_divide"},
    {"mod", "remainder"},
    {"pow", "pow"},
    {"matmul", "matmul"},
    {"and", "bitwise_and"},
    {"or", "bitwise_or"},
    {"xor", "bitwise_xor"},
    {"lshift", "bitwise_left_shift"},
    {"rshift", "bitwise_right_shift"},
});

std::string method_name(std::string_view prefix, std::string_view name) {
  return std::string("__").append(prefix).append(name).append("__");
}

/// An operand of a type that plait does not know is left to its own methods.
template <class Method>
void def_operator(TensorClass& tensor, const std::string& name, const Method& method) {
  tensor.def(
      name.c_str(),
      [method](TensorLike self, TensorLike other) -> TensorObject {
        if (!is_tensor_like(other.object)) return nb::not_implemented();
        return method(self.object, other.object);
      },
      nb::is_operator());
}

void def_in_place(TensorClass& tensor, const std::string& name, const Function& function) {
  def_operator(tensor, name, [&function, name](nb::handle a, nb::handle b) -> nb::object {
    // Python then rebinds the name to `a + b`.
    if (alias_in(a)->is_scalar()) return nb::not_implemented();
    const Operand other = operands_of(a, b, {}).second;
    Alias& self = *alias_in(a);
    const auto update = [&] { self.update(name, function.binary(self.value(), other)); };
    if (self.is_view() || self.is_shared() || function.timing != detail::Timing::recorded) {
      writing(std::cref(update));
    } else {
      update();
    }
    return nb::borrow(a);
  });
}

void def_binary(TensorClass& tensor, const std::string& name, const Function& function,
                bool is_reflected = false) {
  def_operator(tensor, name, [&function, is_reflected](nb::handle a, nb::handle b) {
    return nb::cast(is_reflected ? call_binary(function, b, a) : call_binary(function, a, b));
  });
}

void bind_operators(TensorClass& tensor) {
  using detail::find_function;
  for (const auto& [name, row] : kUnary) {
    const auto apply = [unary = Operation(*find_function(row))](TensorLike x) -> TensorObject {
      if (PyObject* const result = try_apply(unary, x.object.ptr())) return nb::steal(result);
      return nb::cast(unary.row->unary(*x));
    };
    tensor.def(method_name("", name).c_str(), apply);
  }
  for (const auto& [name, row] : kComparisons)
    def_binary(tensor, method_name("", name), *find_function(row));
  for (const auto& [name, row] : kArithmetic) {
    const Function& function = *find_function(row);
    def_binary(tensor, method_name("", name), function);
    def_binary(tensor, method_name("r", name), function, true);
    def_in_place(tensor, method_name("i", name), function);
  }
  tensor.def("__divmod__", [](TensorLike self, TensorLike other) {
    const auto [a, b] = operands_of(self.object, other.object);
    return tensor_tuple(std::array{floor_divide(a, b), remainder(a, b)});
  });
}

Tensor clipped(TensorLike x, TensorLike low, TensorLike high) {
  const nb::object values =
      is_plain(x.object)
          ? nb::cast(Operands{x.object, low.object, high.object}.tensor(x.object, Use::apart))
          : nb::borrow(x.object);
  const auto bound = [&](TensorLike given) -> std::optional<Operand> {
    if (given.object.is_none()) return std::nullopt;
    return operands_of(values, given.object, Use::bound).second;
  };
  return clip(tensor_of(values), bound(low), bound(high));
}

}  // namespace

void bind_elementwise(nb::module_& m, TensorClass& tensor) {
  bind_operators(tensor);
  m.def(
      "where",
      [](TensorLike condition, TensorLike yes, TensorLike no) {
        const Options options = device_among({condition.object, yes.object, no.object});
        const Operands choices({yes.object, no.object}, options.device);
        Tensor test =
            Operands({condition.object}, options.device).tensor(condition.object, Use::compared);
        return where(std::move(test), choices.operand(yes.object), choices.operand(no.object));
      },
      "condition"_a, "x1"_a, "x2"_a, "x1 where the condition holds, and x2 elsewhere.");
  def_with_method(m, tensor, "clip", clipped, "min"_a = nb::none(), "max"_a = nb::none(),
                  "Each element brought within the bounds.");
}

}  // namespace plait::python

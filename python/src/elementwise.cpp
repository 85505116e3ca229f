// Elementwise functions, activations and operators.
#include "bindings.h"
#include "shortcuts.h"

namespace plait::python {
namespace {

struct Unary {
  const char* name;
  Tensor (*function)(Tensor);
  const char* doc;
  const char* method = nullptr;
};

struct Binary {
  const char* name;
  BinaryFunction function;
  const char* doc;
  const char* operator_name = nullptr;  // "add" stands for `__add__`, `__radd__` and `__iadd__`.
};

// clang-format off
constexpr auto kUnary = std::to_array<Unary>({
    {"abs", abs, "The magnitude of each element.", "__abs__"},
    {"acos", acos, "The inverse cosine of each element."},
    {"acosh", acosh, "The inverse hyperbolic cosine of each element."},
    {"asin", asin, "The inverse sine of each element."},
    {"asinh", asinh, "The inverse hyperbolic sine of each element."},
    {"atan", atan, "The inverse tangent of each element."},
    {"atanh", atanh, "The inverse hyperbolic tangent of each element."},
    {"bitwise_invert", bitwise_invert, "`~x`", "__invert__"},
    {"ceil", ceil, "Each element rounded up."},
    {"conj", conj, "The complex conjugate of each element.", "conj"},
    {"cos", cos, "The cosine of each element."},
    {"cosh", cosh, "The hyperbolic cosine of each element."},
    {"digamma", digamma, "The derivative of `gammaln`."},
    {"erf", erf, "The error function of each element."},
    {"erfc", erfc, "`1 - erf(x)`, accurate where that is small."},
    {"erfinv", erfinv, "The inverse of `erf`."},
    {"expit", expit, "SciPy's name for `sigmoid`."},
    {"gammaln", gammaln, "The logarithm of the magnitude of the gamma function."},
    {"i0", i0, "The modified Bessel function of the first kind and of order zero."},
    {"logit", logit, "`log(x / (1 - x))`, the inverse of `expit`."},
    {"ndtr", ndtr, "The distribution function of the standard normal distribution."},
    {"exp", exp, "e to the power of each element."},
    {"expm1", expm1, "`exp(x) - 1`, accurate near zero."},
    {"floor", floor, "Each element rounded down."},
    {"hard_swish", hard_swish, "`x * relu6(x + 3) / 6`"},
    {"isfinite", isfinite, "Whether each element is neither infinite nor NaN."},
    {"isinf", isinf, "Whether each element is infinite."},
    {"isnan", isnan, "Whether each element is NaN."},
    {"log", log, "The natural logarithm of each element."},
    {"log10", log10, "The logarithm to base 10 of each element."},
    {"log1p", log1p, "`log(1 + x)`, accurate near zero."},
    {"log2", log2, "The logarithm to base 2 of each element."},
    {"logical_not", logical_not, "Whether each element is zero."},
    {"mish", mish, "`x * tanh(softplus(x))`"},
    {"negative", negative, "`-x`", "__neg__"},
    {"positive", positive, "`+x`", "__pos__"},
    {"reciprocal", reciprocal, "`1 / x`"},
    {"relu", relu, "`maximum(x, 0)`"},
    {"relu6", relu6, "`clip(x, 0, 6)`"},
    {"round", round, "Each element rounded to the nearest whole number, halves to even.", "round"},
    {"rsqrt", rsqrt, "`1 / sqrt(x)`"},
    {"selu", selu, "`elu`, scaled to keep a mean of zero and a variance of one."},
    {"sigmoid", sigmoid, "`1 / (1 + exp(-x))`"},
    {"sign", sign, "-1, 0 or 1 for each element; for a complex one, `x / abs(x)`."},
    {"signbit", signbit, "Whether the sign bit of each element is set."},
    {"silu", silu, "`x * sigmoid(x)`"},
    {"sin", sin, "The sine of each element."},
    {"sinh", sinh, "The hyperbolic sine of each element."},
    {"softplus", softplus, "`log(1 + exp(x))`, without overflow."},
    {"sqrt", sqrt, "The square root of each element."},
    {"square", square, "`x * x`"},
    {"tan", tan, "The tangent of each element."},
    {"tanh", tanh, "The hyperbolic tangent of each element."},
    {"trunc", trunc, "Each element rounded towards zero."},
});

constexpr auto kComparisons = std::to_array<Binary>({
    {"equal", equal, "`x1 == x2`", "__eq__"},
    {"greater", greater, "`x1 > x2`", "__gt__"},
    {"greater_equal", greater_equal, "`x1 >= x2`", "__ge__"},
    {"less", less, "`x1 < x2`", "__lt__"},
    {"less_equal", less_equal, "`x1 <= x2`", "__le__"},
    {"not_equal", not_equal, "`x1 != x2`", "__ne__"},
});

constexpr auto kBinary = std::to_array<Binary>({
    {"add", add, "`x1 + x2`", "add"},
    {"atan2", atan2, "The angle of the point (x2, x1)."},
    {"bitwise_and", bitwise_and, "`x1 & x2`", "and"},
    {"bitwise_left_shift", bitwise_left_shift, "`x1 << x2`", "lshift"},
    {"bitwise_or", bitwise_or, "`x1 | x2`", "or"},
    {"bitwise_right_shift", bitwise_right_shift, "`x1 >> x2`", "rshift"},
    {"bitwise_xor", bitwise_xor, "`x1 ^ x2`", "xor"},
    {"copysign", copysign, "The magnitude of x1 with the sign of x2."},
    {"divide", divide, "`x1 / x2`. Integers give the default float.", "truediv"},
    {"floor_divide", floor_divide, "`x1 // x2`. An integer divided by zero gives 0.", "floordiv"},
    {"hypot", hypot, "`sqrt(x1**2 + x2**2)`, without overflow."},
    {"logaddexp", logaddexp, "`log(exp(x1) + exp(x2))`, without overflow."},
    {"logical_and", logical_and, "Whether neither is zero."},
    {"logical_or", logical_or, "Whether either is not zero."},
    {"logical_xor", logical_xor, "Whether just one is zero."},
    {"maximum", maximum, "The greater of each pair, and NaN if either is."},
    {"minimum", minimum, "The lesser of each pair, and NaN if either is."},
    {"multiply", multiply, "`x1 * x2`", "mul"},
    {"nextafter", nextafter, "The float next to x1 in the direction of x2."},
    {"pow", pow, "`x1 ** x2`", "pow"},
    {"remainder", remainder, "`x1 % x2`, which has the sign of x2.", "mod"},
    {"subtract", subtract, "`x1 - x2`", "sub"},
    {"xlogy", xlogy, "`x1 * log(x2)`, and zero where x1 is, unless x2 is NaN."},
});
// clang-format on

/// Whether a function gives bools, which rounding its operands could change.
bool is_predicate(std::string_view name) {
  return name.starts_with("is") || name.starts_with("logical_") || name == "signbit";
}

/// Of any function but the comparisons.
Use use_in(const Binary& row) {
  constexpr auto kFractional = std::to_array<std::string_view>(
      {"atan2", "copysign", "divide", "hypot", "logaddexp", "nextafter", "xlogy"});
  if (is_predicate(row.name)) return Use::compared;
  return std::ranges::count(kFractional, row.name) > 0 ? Use::fractional : Use::computed;
}

Tensor apply(BinaryFunction function, nb::handle a, nb::handle b, Use use = Use::computed) {
  auto [left, right] = operands_of(a, b, use);
  return function(std::move(left), std::move(right));
}

Tensor multiply_matrices(Operand a, Operand b) {
  if (a.is_scalar() || b.is_scalar()) throw ShapeError("matmul: a number has no rows; use *");
  return matmul(std::move(a).tensor(), std::move(b).tensor());
}

/// A product starts at once, where the others are only recorded.
Tensor multiply_blocking(Operand a, Operand b) {
  const auto multiply = [&] { return multiply_matrices(a, b); };
  if (a.is_scalar() || b.is_scalar()) return multiply();
  return blocking_on({&a.tensor(), &b.tensor()}, multiply, watch_for(a.tensor().device()));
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

void def_in_place(TensorClass& tensor, const std::string& name, BinaryFunction function) {
  def_operator(tensor, name, [function, name](nb::handle a, nb::handle b) -> nb::object {
    // Python then rebinds the name to `a + b`.
    if (alias_in(a)->is_scalar()) return nb::not_implemented();
    const Operand other = operands_of(a, b, {}).second;
    Alias& self = *alias_in(a);
    const auto update = [&] { self.update(name, function(self.value(), other)); };
    if (self.is_view() || self.is_shared() || function == multiply_matrices) {
      writing(std::cref(update));
    } else {
      update();
    }
    return nb::borrow(a);
  });
}

void def_arithmetic(TensorClass& tensor, const std::string& name, BinaryFunction function,
                    Use use) {
  def_operator(tensor, "__" + name + "__",
               [=](nb::handle a, nb::handle b) { return nb::cast(apply(function, a, b, use)); });
  def_operator(tensor, "__r" + name + "__",
               [=](nb::handle a, nb::handle b) { return nb::cast(apply(function, b, a, use)); });
  def_in_place(tensor, "__i" + name + "__",
               function == multiply_blocking ? multiply_matrices : function);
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

void bind_activations(nb::module_& m) {
  m.def(
      "leaky_relu", [](TensorLike x, double slope) { return leaky_relu(*x, slope); }, "x"_a,
      "negative_slope"_a = 0.01, "`x`, times the slope where it is below zero.");
  m.def(
      "prelu",
      [](TensorLike x, TensorLike weight) { return std::apply(prelu, tensors_of(x, weight)); },
      "x"_a, "weight"_a, "`leaky_relu` with a tensor of slopes.");
  m.def(
      "elu", [](TensorLike x, double alpha) { return elu(*x, alpha); }, "x"_a, "alpha"_a = 1.0,
      "`x`, or `alpha * expm1(x)` where it is below zero.");
  m.def(
      "gelu",
      [](TensorLike x, std::string_view form) {
        return gelu(*x, choice<Gelu>(form, {"none", "tanh"}));
      },
      "x"_a, "approximate"_a = "none",
      "`x` times the normal distribution function of `x`, or its approximation by 'tanh'.");
  m.def(
      "softmax", [](TensorLike x, AxesLike axis) { return softmax(*x, *axis); }, "x"_a,
      "axis"_a.none() = -1, "`exp(x) / sum(exp(x))` along the axes, without overflow.");
  m.def(
      "log_softmax", [](TensorLike x, AxesLike axis) { return log_softmax(*x, *axis); }, "x"_a,
      "axis"_a.none() = -1, "The logarithm of `softmax`, without overflow.");
}

}  // namespace

void bind_elementwise(nb::module_& m, TensorClass& tensor) {
  for (const Unary& row : kUnary) {
    const auto call = [unary = UnaryOperation(row.name, row.function),
                       is_exact = is_predicate(row.name)](TensorLike x) -> TensorObject {
      if (PyObject* const result = try_apply(unary, x.object.ptr())) return nb::steal(result);
      return nb::cast(unary.function(is_exact ? compared_tensor(x.object) : *x));
    };
    m.def(row.name, call, row.doc);
    if (row.method != nullptr) tensor.def(row.method, call, row.doc);
  }
  const auto def_function = [&](const Binary& row, Use use) {
    m.def(
        row.name,
        [binary = BinaryOperation(row.name, row.function), use](TensorLike a,
                                                                TensorLike b) -> TensorObject {
          if (PyObject* const result = try_apply(binary, a.object.ptr(), b.object.ptr()))
            return nb::steal(result);
          return nb::cast(apply(binary.function, a.object, b.object, use));
        },
        nb::sig((std::string("def ") + row.name +
                 "(x1: plait._types.TensorLike, x2: plait._types.TensorLike, /) -> Tensor")
                    .c_str()),
        row.doc);
  };
  for (const Binary& row : kComparisons) {
    def_function(row, Use::compared);
    def_operator(tensor, row.operator_name, [function = row.function](nb::handle a, nb::handle b) {
      return nb::cast(apply(function, a, b, Use::compared));
    });
  }
  for (const Binary& row : kBinary) {
    def_function(row, use_in(row));
    if (row.operator_name != nullptr)
      def_arithmetic(tensor, row.operator_name, row.function, use_in(row));
  }
  tensor.def("__divmod__", [](TensorLike self, TensorLike other) {
    return tensor_tuple(std::array{apply(floor_divide, self.object, other.object),
                                   apply(remainder, self.object, other.object)});
  });
  def_function(
      {"matmul", multiply_blocking, "`x1 @ x2`: the matrix product over the last two axes."},
      Use::computed);
  def_arithmetic(tensor, "matmul", multiply_blocking, Use::computed);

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
  bind_activations(m);
}

}  // namespace plait::python

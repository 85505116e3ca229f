// Arithmetic on single elements, with the functors and the loops of the CPU's kernels.
#include "plait/detail/number.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "backend/cpu/simd/functors.h"
#include "backend/cpu/simd/simd.h"
#include "base/dtypes.h"
#include "plait/device.h"
#include "tensor/promotion.h"

namespace plait::detail {
namespace {

using cpu::apply;
using cpu::with_lane_type;
using kernel::Op;
using Result = std::optional<Number>;

/// Every integer up to this is a float64.
constexpr double kExactIntegers = 0x1p53;

template <class T>
Number number_of(DType dtype, T value) {
  return {Number::of(value).bits, dtype};
}

[[gnu::noinline]] Result converted(Number x, DType dtype) {
  const Scalar value = x.scalar();
  if (!Number::holds(dtype) || (x.is_weak && !fits(value, dtype))) return std::nullopt;
  if (dtype == bool_) return Number::of(convert<bool>(value));
  return with_lane_type(dtype, [&]<class T>() { return Number::of(convert<T>(value)); });
}

/// Of two operands, of which at most one is weak.
DType promoted(Number a, Number b) {
  if (a.is_weak) std::swap(a, b);
  if (a.dtype == b.dtype) return a.dtype;
  if (!b.is_weak) return result_type(a.dtype, b.dtype);
  return kind_of(b.dtype) <= kind_of(a.dtype) ? a.dtype : result_type(a.dtype, b.scalar());
}

/// Whether `x` has a value in `T`, the lane type of `dtype`. Python's own integers, and those of
/// the same dtype, need no call.
template <class T>
bool read_as(Number x, DType dtype, T& value) {
  if (x.dtype == dtype) {
    value = x.as<T>();
    return true;
  }
  if constexpr (std::integral<T>) {
    if (x.is_weak && x.dtype == int64 && dtype != bool_) {
      value = static_cast<T>(x.bits);
      return std::in_range<T>(x.as<std::int64_t>());
    }
  }
  const Result cast = converted(x, dtype);
  if (cast) value = cast->as<T>();
  return cast.has_value();
}

/// Calls `compute` with the operands' values in `dtype`, and gives its result in that or in bool.
template <class Compute>
Result in_dtype(DType dtype, Number a, Number b, const Compute& compute,
                bool is_predicate = false) {
  return with_lane_type(dtype, [&]<class T>() -> Result {
    if constexpr (std::invocable<Compute, T, T>) {
      T x{};
      T y{};
      if (read_as(a, dtype, x) && read_as(b, dtype, y))
        return number_of(is_predicate ? bool_ : dtype, compute(x, y));
    }
    return std::nullopt;
  });
}

/// Through a vector loop, each of whose lanes gets the same operands.
template <std::floating_point T>
[[gnu::noinline]] T through_loop(Op op, T a, T b) {
  std::array<std::array<T, cpu::kBlock>, 3> blocks;
  blocks[0].fill(a);
  blocks[1].fill(b);
  const auto source = [&](int i) {
    return cpu::Source{std::as_bytes(std::span(blocks[i])).data()};
  };
  cpu::find_maths(op, dtype_of<T>)(reinterpret_cast<std::byte*>(blocks[2].data()), source(0),
                                   source(1), source(1), 1);
  return blocks[2][0];
}

template <Op op>
// NOLINTNEXTLINE(modernize-avoid-c-style-cast): there is none.
constexpr auto kFunctor = []<class T>(T a, T b) { return apply<op>(a, b); };

/// Whether integers meet a float32, which some operations do by way of float64.
bool may_round_integers(DType dtype, Number a, Number b) {
  const auto has_integers = [](Number x) { return !x.is_weak && is_integer(x.dtype); };
  return dtype == float32 && (has_integers(a) || has_integers(b));
}

template <Op op>
Result arithmetic(Number a, Number b) {
  const DType dtype = promoted(a, b);
  if (dtype == bool_ || (op != Op::multiply && may_round_integers(dtype, a, b)))
    return std::nullopt;
  return in_dtype(dtype, a, b, kFunctor<op>);
}

Result true_divide(Number a, Number b) {
  const DType dtype = promoted(a, b);
  return in_dtype(is_floating(dtype) ? dtype : floating(dtype), a, b, kFunctor<Op::divide>);
}

Result floor_divide(Number a, Number b) {
  const DType dtype = promoted(a, b);
  if (dtype == bool_) return std::nullopt;
  return in_dtype(dtype, a, b, []<std::integral T>(T x, T y) { return apply<Op::divide>(x, y); });
}

Result remainder(Number a, Number b) {
  const DType dtype = promoted(a, b);
  if (dtype == bool_ || may_round_integers(dtype, a, b)) return std::nullopt;
  return in_dtype(dtype, a, b, []<class T>(T x, T y) {
    T rest = apply<Op::remainder>(x, y);
    if constexpr (std::floating_point<T>) {
      if (rest != 0 && (rest < 0) != (y < 0)) rest += y;
      rest = apply<Op::copysign>(rest, y);
    }
    return rest;
  });
}

Result power(Number base, Number exponent) {
  const DType dtype = promoted(base, exponent);
  const double value = exponent.scalar().real();
  if (dtype == bool_ || (is_integer(dtype) && value < 0)) return std::nullopt;
  const double known = exponent.is_weak ? value : 0;
  return in_dtype(dtype, base, exponent, [known]<class T>(T x, T y) {
    const T square = apply<Op::multiply>(x, x);
    if (known == 2 || known == 3) return known == 2 ? square : apply<Op::multiply>(square, x);
    if constexpr (std::integral<T>) {
      return apply<Op::pow>(x, y);
    } else {
      return through_loop(Op::pow, x, y);
    }
  });
}

template <Op op>
Result on_bits(Number a, Number b) {
  const DType dtype = promoted(a, b);
  if (dtype == bool_ && (op == Op::shift_left || op == Op::shift_right)) return std::nullopt;
  return in_dtype(dtype, a, b, []<std::integral T>(T x, T y) { return apply<op>(x, y); });
}

/// Integers are compared with floats, and with those of the other sign, exactly.
template <Op op, bool is_reversed = false>
Result compare(Number a, Number b) {
  if (is_reversed) std::swap(a, b);
  DType dtype = promoted(a, b);
  const auto is_whole = [](Number x) { return !x.is_weak && !is_floating(x.dtype); };
  if (is_floating(dtype) && (is_whole(a) || is_whole(b))) {
    for (const Number x : {a, b}) {
      if (is_whole(x) && std::abs(x.scalar().real()) >= kExactIntegers) return std::nullopt;
    }
    dtype = float64;
  }
  return in_dtype(dtype, a, b, kFunctor<op>, true);
}

Result negative(Number x) {
  if (x.dtype == bool_) return std::nullopt;
  return with_lane_type(x.dtype,
                        [&]<class T>() { return Number::of(apply<Op::negative>(x.as<T>())); });
}

Result absolute(Number x) {
  return with_lane_type(x.dtype, [&]<class T>() {
    if constexpr (std::is_signed_v<T>) return Number::of(apply<Op::abs>(x.as<T>()));
    return x;
  });
}

Result invert(Number x) {
  const Result ones = converted(Number::of(std::int64_t{-1}), x.dtype);
  return ones ? on_bits<Op::bitwise_xor>(x, *ones) : std::nullopt;
}

template <Op op>
Result rounded(Number x) {
  return with_lane_type(x.dtype, [&]<class T>() {
    if constexpr (std::floating_point<T>) return Number::of(apply<op>(x.as<T>()));
    return x;
  });
}

template <Op op>
Result maths(Number x) {
  return in_dtype(floating(x.dtype), x, x, []<std::floating_point T>(T value, T /*again*/) {
    if constexpr (op == Op::sqrt) {
      return apply<op>(value);
    } else {
      return through_loop(op, value, value);
    }
  });
}

/// Whether no driver would flush it to zero in either dtype, and it is no NaN, whose bits vary.
bool is_moderate(Number x) {
  if (!is_floating(x.dtype)) return true;
  const double size = std::abs(x.scalar().real());
  return size == 0 || (size > 0x1p-100 && size < 0x1p100);
}

/// For a function whose results IEEE 754 or two's complement fix, on operands of a GPU. Which
/// dtypes mixed ones meet in depends on the device.
Result as_on_gpu(Result result, Number a, Number b) {
  if (a.is_weak) std::swap(a, b);
  const bool is_unmixed =
      b.is_weak ? kind_of(b.dtype) <= kind_of(a.dtype) : a.dtype == b.dtype && a.gpu == b.gpu;
  if (!result || !is_unmixed || !is_moderate(a) || !is_moderate(b) || !is_moderate(*result))
    return std::nullopt;
  result->gpu = a.gpu;
  return result;
}

/// On which devices a function gives the bits that it does here. With `integers`, a GPU's floats
/// may differ. With `ieee` they do not on CUDA, which rounds quotients and roots correctly.
enum class Bits : std::uint8_t { cpu, integers, ieee, everywhere };

bool has_same_bits(Bits bits, Number a, Number b) {
  if (a.is_weak) std::swap(a, b);
  switch (bits) {
    case Bits::integers: return !is_floating(a.dtype) && !is_floating(b.dtype);
    case Bits::ieee:
      return is_floating(a.dtype) && std::bit_cast<Device>(a.gpu).backend() == "cuda";
    default: return bits == Bits::everywhere;
  }
}

[[gnu::noinline]] Result on_gpu(BinaryOnNumbers function, Bits bits, Number a, Number b) {
  return has_same_bits(bits, a, b) ? as_on_gpu(function(a, b), a, b) : std::nullopt;
}

template <BinaryOnNumbers function, Bits bits = Bits::everywhere>
[[gnu::flatten]] Result binary(Number a, Number b) {
  // Two weak numbers go to the default device, which may be no CPU.
  if (a.is_weak && b.is_weak) return std::nullopt;
  if ((a.gpu | b.gpu) != 0) [[unlikely]]
    return on_gpu(function, bits, a, b);
  return function(a, b);
}

template <UnaryOnNumber function, Bits bits = Bits::everywhere>
Result unary(Number x) {
  if (x.gpu == 0) return function(x);
  return has_same_bits(bits, x, x) ? as_on_gpu(function(x), x, x) : std::nullopt;
}

template <class Function>
struct Row {
  std::string_view name;
  Function function;
};

// NOLINTBEGIN(modernize-avoid-c-style-cast): there is none.
template <Op op>
constexpr Row<UnaryOnNumber> kMaths{info(op).name, unary<maths<op>, Bits::cpu>};

template <Op op>
constexpr Row<UnaryOnNumber> kRounding{info(op).name, unary<rounded<op>, Bits::cpu>};
// NOLINTEND(modernize-avoid-c-style-cast)

// clang-format off
constexpr auto kUnary = std::to_array<Row<UnaryOnNumber>>({
    {"negative", unary<negative>}, {"abs", unary<absolute>}, {"bitwise_invert", unary<invert>},
    kRounding<Op::floor>, kRounding<Op::ceil>, kRounding<Op::trunc>, kRounding<Op::round>,
    {"sqrt", unary<maths<Op::sqrt>, Bits::ieee>}, kMaths<Op::exp>, kMaths<Op::expm1>, kMaths<Op::erf>,
    kMaths<Op::log>, kMaths<Op::log1p>, kMaths<Op::log2>, kMaths<Op::log10>,
    kMaths<Op::sin>, kMaths<Op::cos>, kMaths<Op::tan>,
    kMaths<Op::asin>, kMaths<Op::acos>, kMaths<Op::atan>,
    kMaths<Op::sinh>, kMaths<Op::cosh>, kMaths<Op::tanh>,
    kMaths<Op::asinh>, kMaths<Op::acosh>, kMaths<Op::atanh>,
});
// clang-format on

constexpr auto kBinary = std::to_array<Row<BinaryOnNumbers>>({
    {"add", binary<arithmetic<Op::add>>},
    {"subtract", binary<arithmetic<Op::subtract>>},
    {"multiply", binary<arithmetic<Op::multiply>>},
    {"minimum", binary<arithmetic<Op::minimum>, Bits::integers>},
    {"maximum", binary<arithmetic<Op::maximum>, Bits::integers>},
    {"divide", binary<true_divide, Bits::ieee>},
    {"floor_divide", binary<floor_divide, Bits::integers>},
    {"remainder", binary<remainder, Bits::integers>},
    {"pow", binary<power, Bits::cpu>},
    {"bitwise_and", binary<on_bits<Op::bitwise_and>>},
    {"bitwise_or", binary<on_bits<Op::bitwise_or>>},
    {"bitwise_xor", binary<on_bits<Op::bitwise_xor>>},
    {"bitwise_left_shift", binary<on_bits<Op::shift_left>>},
    {"bitwise_right_shift", binary<on_bits<Op::shift_right>>},
    {"equal", binary<compare<Op::equal>>},
    {"not_equal", binary<compare<Op::not_equal>>},
    {"less", binary<compare<Op::less>>},
    {"less_equal", binary<compare<Op::less_equal>>},
    {"greater", binary<compare<Op::less, true>>},
    {"greater_equal", binary<compare<Op::less_equal, true>>},
});

template <class Function, std::size_t size>
Function function_named(std::string_view name, const std::array<Row<Function>, size>& rows) {
  const auto* found = std::ranges::find(rows, name, &Row<Function>::name);
  return found == rows.end() ? nullptr : found->function;
}

}  // namespace

Scalar Number::scalar() const {
  if (dtype == bool_) return bits != 0;
  return with_lane_type(dtype, [&]<class T>() { return Scalar(as<T>()); });
}

std::optional<Number> stored_as(DType dtype, Number value) {
  if (value.dtype == dtype) return Number{value.bits, dtype};
  if (value.gpu != 0) return std::nullopt;
  const bool is_truncated = is_floating(value.dtype) && is_integer(dtype);
  if (is_truncated && !holds_truncated(dtype, value.scalar().real())) return std::nullopt;
  return converted(value, dtype);
}

UnaryOnNumber unary_on_number(std::string_view name) { return function_named(name, kUnary); }
BinaryOnNumbers binary_on_numbers(std::string_view name) { return function_named(name, kBinary); }

}  // namespace plait::detail

// The Maps of the ops in functors.h.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/arithmetic.cpp"
#include <hwy/foreach_target.h>

#include <bit>
#include <limits>
#include <utility>

#include "backend/cpu/simd/functors.h"
#include "backend/cpu/simd/loops-inl.h"
#include "backend/cpu/simd/ordered-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

using kernel::Op;

template <Op op, class T>
HWY_INLINE T unary(T x) {
  return apply<op>(x);
}

template <Op op, class T>
HWY_INLINE auto binary(T a, T b) {
  return apply<op>(a, b);
}

template <class T>
HWY_INLINE T select(std::uint8_t condition, T yes, T no) {
  return condition != 0 ? yes : no;
}

template <Op comparison, class T, class Bits = hwy::MakeUnsigned<T>>
HWY_INLINE Bits choose(T a, T b, Bits yes, Bits no) {
  return binary<comparison, T>(a, b) != 0 ? yes : no;
}

template <Op comparison, class T, class Bits = hwy::MakeUnsigned<T>>
void map_choice(std::byte* out, const Source& a, const Source& b, const Source& yes,
                const Source& no, std::int64_t blocks) {
  map_blocks<choose<comparison, T>>(out, blocks, Cursor<T>(a), Cursor<T>(b), Cursor<Bits>(yes),
                                    Cursor<Bits>(no));
}

constexpr Op kNoOp = Op::scalar;

/// `inner(a, b)`, and then any `outer` of that and `c`.
template <class T, Op inner, Op outer = kNoOp, bool reversed = false>
void map_in_order(std::byte* out, const Source& a, const Source& b, const Source& c,
                  std::int64_t blocks) {
  const hwy::HWY_NAMESPACE::CappedTag<T, kBlock> tag;
  Cursor<T> first(a);
  Cursor<T> second(b);
  Cursor<T> third(outer == kNoOp ? a : c);
  for (auto* to = reinterpret_cast<T*>(out); blocks > 0; --blocks, to += kBlock) {
    const T* x = first.next();
    const T* y = second.next();
    [[maybe_unused]] const T* z = third.next();
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kBlock; i += MaxLanes(tag)) {
      auto value = in_order<inner>(LoadU(tag, x + i), LoadU(tag, y + i));
      if constexpr (outer != kNoOp) {
        value = reversed ? in_order<outer>(LoadU(tag, z + i), value)
                         : in_order<outer>(value, LoadU(tag, z + i));
      }
      StoreU(value, tag, to + i);
    }
  }
}

/// Most instruction sets shift by one count for all lanes faster than by a count for each.
template <Op op, class T>
void map_shift(std::byte* out, const Source& a, const Source& b, const Source& c,
               std::int64_t blocks) {
  const auto count = *reinterpret_cast<const std::make_unsigned_t<T>*>(b.data);
  if (a.is_splat() || !b.is_splat() || count >= 8 * sizeof(T)) {
    map_binary<binary<op, T>, T>(out, a, b, c, blocks);
    return;
  }
  const hwy::HWY_NAMESPACE::CappedTag<T, kBlock> tag;
  const int bits = static_cast<int>(count);
  for (std::size_t i = 0; i < static_cast<std::size_t>(blocks) * kBlock; i += Lanes(tag)) {
    const auto x = LoadU(tag, reinterpret_cast<const T*>(a.data) + i);
    StoreU(op == Op::shift_left ? ShiftLeftSame(x, bits) : ShiftRightSame(x, bits), tag,
           reinterpret_cast<T*>(out) + i);
  }
}

/// Divides a block of 64-bit integers as doubles, unless a divisor is zero or a number is too
/// large. Adding an integer below 2^51 to the bits of 1.5 * 2^52 adds it to the value too, which
/// converts both ways where there is no instruction for that.
template <Op op, class T>
HWY_INLINE bool try_divide_as_doubles(T* HWY_RESTRICT out, const T* a, const T* b) {
  constexpr double kShift = 0x1.8p52;
  constexpr auto kShiftBits = std::bit_cast<std::uint64_t>(kShift);
  constexpr std::uint64_t kLowest = std::is_signed_v<T> ? std::uint64_t{1} << 49U : 0;
  std::uint64_t unfit = 0;
  for (int i = 0; i < kBlock; ++i)
    unfit |= (a[i] + kLowest) | (b[i] + kLowest) | -static_cast<std::uint64_t>(b[i] == 0);
  if (unfit >> 50U != 0) return false;
  for (int i = 0; i < kBlock; ++i) {
    const double x = std::bit_cast<double>(a[i] + kShiftBits) - kShift;
    const double y = std::bit_cast<double>(b[i] + kShiftBits) - kShift;
    const double quotient = std::floor(x / y);
    const double result = op == Op::divide ? quotient : x - quotient * y;
    out[i] = static_cast<T>(std::bit_cast<std::uint64_t>(result + kShift) - kShiftBits);
  }
  return true;
}

/// One positive divisor for all is turned into a factor, whose product is the quotient or one less.
template <Op op, class T>
HWY_INLINE void divide_by_factor(T* HWY_RESTRICT out, const T* a, std::uint64_t divisor) {
  const std::uint64_t factor = ~std::uint64_t{0} / divisor;
  for (int i = 0; i < kBlock; ++i) {
    // Rounded down, the quotient of a negative number is the complement of its complement's.
    const std::uint64_t sign = std::cmp_less(a[i], 0) ? ~std::uint64_t{0} : 0;
    const std::uint64_t size = a[i] ^ sign;
    std::uint64_t quotient = apply<Op::multiply_high>(size, factor);
    quotient = (quotient + (size - quotient * divisor >= divisor ? 1 : 0)) ^ sign;
    out[i] = static_cast<T>(op == Op::divide ? quotient : a[i] - quotient * divisor);
  }
}

template <Op op, class T>
void map_wide_division(std::byte* out, const Source& a, const Source& b, const Source& /*c*/,
                       std::int64_t blocks) {
  Cursor<T> dividends(a);
  Cursor<T> divisors(b);
  for (auto* to = reinterpret_cast<T*>(out); blocks > 0; --blocks, to += kBlock) {
    const T* x = dividends.next();
    const T* y = divisors.next();
    if (try_divide_as_doubles<op>(to, x, y)) continue;
    if (b.is_splat() && *y > 0) {
      divide_by_factor<op>(to, x, *y);
    } else {
      map_block<binary<op, T>>(to, x, y);
    }
  }
}

/// A rounded quotient truncates to the true one or to one more, and in both cases a fused product
/// leaves the rest exact. The C library takes the lanes whose quotient is too large or not finite.
template <class T>
void map_float_remainder(std::byte* out, const Source& a, const Source& b, const Source& /*c*/,
                         std::int64_t blocks) {
  const hwy::HWY_NAMESPACE::CappedTag<T, kBlock> tag;
  const auto whole_from = Set(tag, 1 / std::numeric_limits<T>::epsilon());
  Cursor<T> dividends(a);
  Cursor<T> divisors(b);
  for (auto* to = reinterpret_cast<T*>(out); blocks > 0; --blocks, to += kBlock) {
    const T* x = dividends.next();
    const T* y = divisors.next();
    for (std::size_t i = 0; i < kBlock; i += Lanes(tag)) {
      const auto dividend = LoadU(tag, x + i);
      const auto divisor = Abs(LoadU(tag, y + i));
      const auto quotient = Trunc(Div(Abs(dividend), divisor));
      const auto rest = NegMulAdd(quotient, divisor, Abs(dividend));
      StoreU(CopySign(IfThenElse(Lt(rest, Zero(tag)), Add(rest, divisor), rest), dividend), tag,
             to + i);
      if (AllTrue(tag, And(Lt(quotient, whole_from), Eq(rest, rest)))) continue;
      for (std::size_t j = i; j < i + Lanes(tag); ++j) to[j] = apply<Op::remainder>(x[j], y[j]);
    }
  }
}

template <class T, Op op>
Map map_of() {
  if constexpr (op == Op::shift_left || op == Op::shift_right) {
    return map_shift<op, T>;
  } else if constexpr ((op == Op::divide || op == Op::remainder) && std::integral<T> &&
                       sizeof(T) == 8) {
    return map_wide_division<op, T>;
  } else if constexpr (op == Op::remainder && std::floating_point<T> && HWY_NATIVE_FMA != 0) {
    return map_float_remainder<T>;
  } else if constexpr (works_in_place(op, dtype_of<T>)) {
    return map_in_order<T, op>;
  } else if constexpr (kernel::info(op).arity == 1) {
    return map_unary<unary<op, T>, T>;
  } else {
    return map_binary<binary<op, T>, T>;
  }
}

template <class T, Op... ops>
Map among(Op op) {
  Map found = nullptr;
  ((found = op == ops ? map_of<T, ops>() : found), ...);
  return found;
}

template <class T>
Map find_for(Op op) {
  using enum kernel::Op;
  // Where the sign makes no difference, signed and unsigned types share their code.
  using Bits = hwy::MakeUnsigned<T>;
  using Signless = std::conditional_t<std::integral<T>, Bits, T>;
  if (op == where) return map_ternary<select<Bits>, std::uint8_t, Bits>;
  if (const Map map = among<Signless, negative, add, subtract, multiply, equal, not_equal>(op)) {
    return map;
  }
  if (const Map map = among<T, divide, remainder, minimum, maximum, less, less_equal>(op)) {
    return map;
  }
  if constexpr (std::floating_point<T>) {
    return among<T, abs, floor, ceil, trunc, round, sqrt, copysign, nextafter>(op);
  } else {
    if (op == abs) return map_of<std::make_signed_t<T>, abs>();
    if (op == multiply_high) return map_of<Bits, multiply_high>();
    if (op == philox) return map_of<std::uint64_t, philox>();
    if (const Map map = among<std::int64_t, zigzag, resolve_index>(op)) return map;
    if (const Map map = among<T, pow, shift_right>(op)) return map;
    return among<Bits, bitwise_and, bitwise_or, bitwise_xor, shift_left>(op);
  }
}

template <class T, Op inner, bool reversed>
Map pair_with(Op outer) {
  switch (outer) {
    case Op::add: return map_in_order<T, inner, Op::add, reversed>;
    case Op::subtract: return map_in_order<T, inner, Op::subtract, reversed>;
    case Op::multiply: return map_in_order<T, inner, Op::multiply, reversed>;
    default: return nullptr;
  }
}

template <class T, Op inner>
Map pair_with(Op outer, bool reversed) {
  return reversed ? pair_with<T, inner, true>(outer) : pair_with<T, inner, false>(outer);
}

template <class T>
Map pair_for(Op inner, Op outer, bool reversed) {
  switch (inner) {
    case Op::add: return pair_with<T, Op::add>(outer, reversed);
    case Op::subtract: return pair_with<T, Op::subtract>(outer, reversed);
    case Op::multiply: return pair_with<T, Op::multiply>(outer, reversed);
    default: return nullptr;
  }
}

template <class T>
Choice choice_for(Op op) {
  switch (op) {
    case Op::equal: return map_choice<Op::equal, T>;
    case Op::not_equal: return map_choice<Op::not_equal, T>;
    case Op::less: return map_choice<Op::less, T>;
    case Op::less_equal: return map_choice<Op::less_equal, T>;
    default: return nullptr;
  }
}

Choice choice_map(Op op, DType dtype) {
  if (dtype == float32) return choice_for<float>(op);
  return dtype == float64 ? choice_for<double>(op) : nullptr;
}

Map arithmetic_map(Op op, DType dtype) {
  return with_lane_type(dtype, [&]<class T>() { return find_for<T>(op); });
}

Map pair_map(Op inner, Op outer, bool reversed, DType dtype) {
  if (dtype == float32) return pair_for<float>(inner, outer, reversed);
  return dtype == float64 ? pair_for<double>(inner, outer, reversed) : nullptr;
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(arithmetic_map);
HWY_EXPORT(pair_map);
HWY_EXPORT(choice_map);
HWY_EXPORT(target_name);

Map find_arithmetic(kernel::Op op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(arithmetic_map)(op, dtype);
}

Map find_pair(kernel::Op inner, kernel::Op outer, bool reversed, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(pair_map)(inner, outer, reversed, dtype);
}

Choice find_choice(kernel::Op op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(choice_map)(op, dtype);
}

std::string instruction_set() {
  const std::string name = HWY_DYNAMIC_DISPATCH(target_name)();
  if (name == "AVX3") return "AVX-512";
  return name == "AVX2" || name.starts_with("NEON") ? name : "baseline";
}

}  // namespace plait::cpu
#endif

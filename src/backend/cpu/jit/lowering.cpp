#include "backend/cpu/jit/lowering.h"

#include <bit>
#include <cstdint>
#include <limits>
#include <utility>

#include "backend/cpu/jit/maths.h"
#include "base/dtypes.h"
#include "base/fail.h"

namespace plait::cpu::jit {
namespace {

using kernel::Op;

bool can_cast(DType from, DType to) {
  if (is_half(from) || is_half(to)) return from == float32 || to == float32;
  if (to == bool_) return itemsize(from) >= 4;
  if (is_floating(from)) return is_floating(to) || to == int32;
  return !is_floating(to) || from == int32 || itemsize(from) < 4;
}

class Lowering {
 public:
  explicit Lowering(const Loop& loop) : loop_(loop) {}

  LoweredLoop lower() && {
    // An early store frees its register, but must not come before a load of the old value.
    for (const Loop::Operation& operation : loop_.operations) {
      values_.push_back(compute(operation));
      for (const Loop::Write& each : loop_.writes) {
        if (!loop_.is_in_place && each.operation + 1 == std::ssize(values_)) write(each);
      }
    }
    for (const Loop::Write& each : loop_.writes) {
      if (loop_.is_in_place) write(each);
    }
    for (const int port : loop_.prefetches) at_port(Code::prefetch, port);
    std::vector<LoweredFold> folds;
    folds.reserve(loop_.folds.size());
    for (const Loop::Fold& each : loop_.folds) folds.push_back(fold(each));
    return {std::move(code_), std::move(folds)};
  }

 private:
  /// A bool is a byte in memory, and a mask where it is computed.
  struct Value {
    Id id;
    bool is_mask = false;
  };

  Id at_port(Code code, int port, Id argument = 0) {
    return code_.add(
        {code, loop_.ports[port].itemsize, {argument}, static_cast<std::uint64_t>(port)});
  }

  void write(const Loop::Write& each) {
    const Value value = values_[each.operation];
    at_port(Code::store, each.port, value.is_mask ? number(value, 1) : value.id);
  }

  Id real(int width, double value) {
    return code_.constant(width, width == 8
                                     ? std::bit_cast<std::uint64_t>(value)
                                     : std::bit_cast<std::uint32_t>(static_cast<float>(value)));
  }
  Id sign_bit(int width) { return real(width, -0.0); }
  Id all_but_sign(int width) { return code_.constant(width, (1ULL << (8 * width - 1)) - 1); }
  Id inverted(Id x) { return code_.apply(Code::bit_xor, x, code_.constant(code_.width(x), ~0ULL)); }
  Id is_nan(Id x) { return code_.compare(Predicate::unordered, x, x); }

  /// An integer at another width. `fits` spares clearing the bits that narrowing drops.
  Id resized(Id x, int width, bool is_signed, bool fits) {
    if (code_.width(x) < width)
      return code_.convert(is_signed ? Code::extend_signed : Code::extend, x, width);
    if (width < 4 && width < code_.width(x) && !fits)
      x = code_.apply(Code::bit_and, x, code_.constant(code_.width(x), (1U << (8 * width)) - 1));
    while (code_.width(x) > width) x = code_.convert(Code::pack, x, code_.width(x) / 2);
    return x;
  }

  Id mask(Value truth, int width) {
    if (truth.is_mask) return resized(truth.id, width, true, true);
    return code_.apply(Code::greater, resized(truth.id, width, false, true),
                       code_.constant(width, 0));
  }

  /// A bool as 0 or 1.
  Id number(Value truth, int width) {
    const Id x = truth.is_mask
                     ? code_.shift(Code::shift_right_by, truth.id, 8 * code_.width(truth.id) - 1)
                     : truth.id;
    return resized(x, width, false, true);
  }

  Value compute(const Loop::Operation& operation) {
    const auto& [op, from, to, is_packed] = operation.meaning;
    if (op == Op::load) return {at_port(Code::load, operation.args[0])};
    const Value a = values_[operation.args[0]];
    const Value b = values_[operation.args[1]];
    if (op == Op::cast) return cast(a, operation.meaning);
    if (op == Op::where)
      return {code_.select(mask(a, itemsize(to)), b.id, values_[operation.args[2]].id)};
    if (from == bool_) return {logic(op, a, b), true};
    return {is_floating(from) ? of_floats(op, a.id, b.id)
                              : of_integers(op, a.id, b.id, is_signed_integer(from)),
            to == bool_};
  }

  Id logic(Op op, Value a, Value b) {
    const int width = a.is_mask ? code_.width(a.id) : b.is_mask ? code_.width(b.id) : 4;
    const Id first = mask(a, width);
    return of_integers(op, first, mask(b, width), false);
  }

  Id of_floats(Op op, Id a, Id b) {
    const int width = code_.width(a);
    const auto rounded = [&](Rounding rounding) {
      return code_.add({Code::round, width, {a}, static_cast<std::uint64_t>(rounding)});
    };
    switch (op) {
      case Op::negative: return code_.apply(Code::bit_xor, a, sign_bit(width));
      case Op::abs: return code_.apply(Code::bit_and, a, all_but_sign(width));
      case Op::floor: return rounded(Rounding::down);
      case Op::ceil: return rounded(Rounding::up);
      case Op::trunc: return rounded(Rounding::toward_zero);
      case Op::round: return rounded(Rounding::nearest);
      case Op::sqrt: return code_.apply(Code::sqrt, a);
      case Op::add: return code_.apply(Code::add_floats, a, b);
      case Op::subtract: return code_.apply(Code::subtract_floats, a, b);
      case Op::multiply: return code_.apply(Code::multiply_floats, a, b);
      case Op::divide: return code_.apply(Code::divide_floats, a, b);
      case Op::minimum: return code_.select(is_nan(a), a, code_.apply(Code::min_floats, a, b));
      case Op::maximum: return code_.select(is_nan(a), a, code_.apply(Code::max_floats, a, b));
      case Op::copysign:
        return code_.apply(Code::bit_or, of_floats(Op::abs, a, 0),
                           code_.apply(Code::bit_and, b, sign_bit(width)));
      case Op::equal: return code_.compare(Predicate::equal, a, b);
      case Op::not_equal: return code_.compare(Predicate::not_equal, a, b);
      case Op::less: return code_.compare(Predicate::less, a, b);
      case Op::less_equal: return code_.compare(Predicate::less_equal, a, b);
      default: return inline_maths(code_, op, a);
    }
  }

  Id greater(Id a, Id b, bool is_signed) {
    const auto biased = [&](Id x) {
      return is_signed ? x : code_.apply(Code::bit_xor, x, sign_bit(code_.width(x)));
    };
    return code_.apply(Code::greater, biased(a), biased(b));
  }

  Id of_integers(Op op, Id a, Id b, bool is_signed) {
    const int width = code_.width(a);
    switch (op) {
      case Op::negative: return code_.apply(Code::subtract, code_.constant(width, 0), a);
      case Op::abs: return of_integers(Op::maximum, a, of_integers(Op::negative, a, 0, true), true);
      case Op::add: return code_.apply(Code::add, a, b);
      case Op::subtract: return code_.apply(Code::subtract, a, b);
      case Op::multiply: return code_.apply(Code::multiply, a, b);
      case Op::minimum:
        if (width == 8) return code_.select(greater(a, b, is_signed), b, a);
        return code_.apply(is_signed ? Code::min_signed : Code::min_unsigned, a, b);
      case Op::maximum:
        if (width == 8) return code_.select(greater(a, b, is_signed), a, b);
        return code_.apply(is_signed ? Code::max_signed : Code::max_unsigned, a, b);
      case Op::bitwise_and: return code_.apply(Code::bit_and, a, b);
      case Op::bitwise_or: return code_.apply(Code::bit_or, a, b);
      case Op::bitwise_xor: return code_.apply(Code::bit_xor, a, b);
      case Op::shift_left: return code_.apply(Code::shift_left, a, b);
      case Op::shift_right:
        return code_.apply(is_signed ? Code::shift_right_signed : Code::shift_right, a, b);
      case Op::equal: return code_.apply(Code::equal, a, b);
      case Op::not_equal: return inverted(code_.apply(Code::equal, a, b));
      case Op::less: return greater(b, a, is_signed);
      case Op::less_equal: return inverted(greater(a, b, is_signed));
      default: internal_error(text("no loop has {} of integers", info(op).name));
    }
  }

  Value cast(Value x, const Meaning& meaning) {
    const auto& [op, from, to, is_packed] = meaning;
    const int width = itemsize(to);
    if (is_half(from)) return {widened(x.id, from)};
    if (is_half(to)) return {rounded_to(to, x.id, is_packed)};
    if (from == bool_) {
      if (!is_floating(to)) return {number(x, width)};
      return {code_.apply(Code::bit_and, mask(x, width), real(width, 1))};
    }
    if (to == bool_) {
      const Id zero = code_.constant(itemsize(from), 0);
      return {is_floating(from) ? of_floats(Op::not_equal, x.id, zero)
                                : of_integers(Op::not_equal, x.id, zero, false),
              true};
    }
    if (is_floating(from)) {
      if (!is_floating(to)) return {saturated(x.id)};
      return from == to ? x : Value{code_.convert(Code::resize_float, x.id, width)};
    }
    if (!is_floating(to)) return {resized(x.id, width, is_signed_integer(from), false)};
    return {
        code_.convert(Code::int_to_float, resized(x.id, 4, is_signed_integer(from), true), width)};
  }

  /// The processor gives the lowest int32 for whatever does not fit.
  Id saturated(Id x) {
    const Id too_high = code_.compare(Predicate::less_equal, real(code_.width(x), 0x1p31), x);
    const Id numbers = code_.apply(Code::clear_bits, is_nan(x), x);
    return code_.apply(Code::bit_xor, code_.convert(Code::float_to_int, numbers, 4),
                       mask({too_high, true}, 4));
  }

  Id widened(Id x, DType half) {
    if (half == float16) return code_.convert(Code::half_to_float, x, 4);
    return code_.shift(Code::shift_left_by, resized(x, 4, false, true), 16);
  }

  Id rounded_to(DType half, Id x, bool is_packed) {
    if (half == float16) {
      const Id packed = code_.convert(Code::float_to_half, x, 2);
      return is_packed ? packed : widened(packed, half);
    }
    const auto word = [&](std::uint32_t bits) { return code_.constant(4, bits); };
    const Id odd = code_.apply(Code::bit_and, code_.shift(Code::shift_right_by, x, 16), word(1));
    const Id nearest = code_.apply(Code::add, code_.apply(Code::add, x, word(0x7fff)), odd);
    const Id bits = code_.select(is_nan(x), code_.apply(Code::bit_or, x, word(0x400000)), nearest);
    if (!is_packed) return code_.apply(Code::bit_and, bits, word(0xffff0000));
    return code_.convert(Code::pack, code_.shift(Code::shift_right_by, bits, 16), 2);
  }

  Id identity(Op op, DType dtype) {
    const int width = itemsize(dtype);
    if (is_floating(dtype)) {
      constexpr double kInfinity = std::numeric_limits<double>::infinity();
      // A vertical sum begins with its first term, even if that is minus zero.
      if (op == Op::sum) return real(width, loop_.is_vertical ? -0.0 : 0.0);
      return real(width, op == Op::prod ? 1 : op == Op::min ? kInfinity : -kInfinity);
    }
    if (op == Op::min)
      return is_signed_integer(dtype) ? all_but_sign(width) : code_.constant(width, ~0ULL);
    return op == Op::max && is_signed_integer(dtype) ? sign_bit(width) : code_.constant(width, 0);
  }

  LoweredFold fold(const Loop::Fold& given) {
    const Op op = given.meaning.op;
    const DType dtype = given.meaning.from;
    const int width = itemsize(dtype);
    const Id a = code_.placeholder(width);
    const Id b = code_.placeholder(width);
    LoweredFold result{values_[given.operation].id, identity(op, dtype), a, b, a, a, given.port};
    const Op binary = op == Op::sum    ? Op::add
                      : op == Op::prod ? Op::multiply
                      : op == Op::min  ? Op::minimum
                                       : Op::maximum;
    if (!is_floating(dtype)) {
      result.merged = of_integers(binary, a, b, is_signed_integer(dtype));
    } else if (op == Op::sum || op == Op::prod) {
      result.merged = of_floats(binary, a, b);
    } else {
      // All bits set is a NaN too.
      const Id best = code_.apply(op == Op::min ? Code::min_floats : Code::max_floats, a, b);
      result.merged = code_.apply(Code::bit_or, best, code_.compare(Predicate::unordered, a, b));
      const Id nan = real(width, std::numeric_limits<double>::quiet_NaN());
      if (!loop_.is_vertical) result.finished = code_.select(is_nan(a), nan, a);
    }
    return result;
  }

  const Loop& loop_;
  VectorCode code_;
  std::vector<Value> values_;
};

}  // namespace

bool can_lower(const Meaning& meaning) {
  const auto& [op, from, to, is_packed] = meaning;
  if (op == Op::cast) return can_cast(from, to);
  const bool is_logic =
      op == Op::equal || op == Op::not_equal || (op >= Op::bitwise_and && op <= Op::bitwise_xor);
  if (from == bool_) return is_logic;
  if (itemsize(from) < 4) return false;
  switch (op) {
    case Op::negative:
    case Op::abs:
    case Op::add:
    case Op::subtract:
    case Op::minimum:
    case Op::maximum:
    case Op::shift_left:
    case Op::less:
    case Op::less_equal:
    case Op::where:
    case Op::sum:
    case Op::min:
    case Op::max: return true;
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round:
    case Op::sqrt:
    case Op::divide:
    case Op::copysign:
    case Op::prod: return is_floating(from);
    case Op::multiply: return is_floating(from) || itemsize(from) == 4;
    case Op::shift_right: return from != int64;
    default: return is_logic || (from == float32 && is_inlined(op));
  }
}

LoweredLoop lower(const Loop& loop) { return Lowering(loop).lower(); }

}  // namespace plait::cpu::jit

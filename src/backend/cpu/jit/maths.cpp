// Runs the interpreter's own maths functions on vectors that record what is done to them.
#include "backend/cpu/jit/maths.h"

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>

#define PLAIT_MATHS_INLINE inline

namespace plait::cpu::jit {
namespace traced {
namespace {

thread_local VectorCode* code = nullptr;

struct Floats {
  Id id;
};
struct Ints {
  Id id;
};
struct Mask {
  Id id;
};

Floats splat(float value) { return {code->constant(4, std::bit_cast<std::uint32_t>(value))}; }
Ints splat(std::int32_t value) { return {code->constant(4, static_cast<std::uint32_t>(value))}; }
Ints bits_of(Floats x) { return {x.id}; }
Floats from_bits(Ints bits) { return {bits.id}; }
Floats to_floats(Ints x) { return {code->convert(Code::int_to_float, x.id, 4)}; }

// Highway's names.
Ints Add(Ints a, Ints b) { return {code->apply(Code::add, a.id, b.id)}; }
Ints Sub(Ints a, Ints b) { return {code->apply(Code::subtract, a.id, b.id)}; }
template <int bits>
Ints ShiftLeft(Ints x) {
  return {code->shift(Code::shift_left_by, x.id, bits)};
}
template <int bits>
Ints ShiftRight(Ints x) {
  return {code->shift(Code::shift_right_signed_by, x.id, bits)};
}

Floats Add(Floats a, Floats b) { return {code->apply(Code::add_floats, a.id, b.id)}; }
Floats Sub(Floats a, Floats b) { return {code->apply(Code::subtract_floats, a.id, b.id)}; }
Floats Mul(Floats a, Floats b) { return {code->apply(Code::multiply_floats, a.id, b.id)}; }
Floats Div(Floats a, Floats b) { return {code->apply(Code::divide_floats, a.id, b.id)}; }
Floats Sqrt(Floats x) { return {code->apply(Code::sqrt, x.id)}; }
Floats MulAdd(Floats a, Floats b, Floats c) {
  return {code->apply(Code::multiply_add, a.id, b.id, c.id)};
}
Floats NegMulAdd(Floats a, Floats b, Floats c) {
  return {code->apply(Code::multiply_subtract, a.id, b.id, c.id)};
}

Floats Abs(Floats x) { return {code->apply(Code::bit_and, x.id, splat(0x7fffffff).id)}; }
Floats Neg(Floats x) { return {code->apply(Code::bit_xor, x.id, splat(-0.0F).id)}; }
Floats CopySignToAbs(Floats size, Floats sign) {
  return {code->apply(Code::bit_or, size.id, code->apply(Code::bit_and, sign.id, splat(-0.0F).id))};
}
Floats CopySign(Floats size, Floats sign) { return CopySignToAbs(Abs(size), sign); }

Mask Eq(Floats a, Floats b) { return {code->compare(Predicate::equal, a.id, b.id)}; }
Mask Lt(Floats a, Floats b) { return {code->compare(Predicate::less, a.id, b.id)}; }
Mask Gt(Floats a, Floats b) { return Lt(b, a); }
Floats IfThenElse(Mask mask, Floats yes, Floats no) {
  return {code->select(mask.id, yes.id, no.id)};
}
Floats IfThenElseZero(Mask mask, Floats yes) {
  return {code->apply(Code::bit_and, mask.id, yes.id)};
}
Floats IfThenZeroElse(Mask mask, Floats no) {
  return {code->apply(Code::clear_bits, mask.id, no.id)};
}

Floats at_most(Floats x, float limit) {
  return {code->apply(Code::min_floats, splat(limit).id, x.id)};
}

#include "backend/cpu/simd/float_maths.inc"

using Function = Floats (*)(Floats);

Function function_for(kernel::Op op) {
  switch (op) {
    case kernel::Op::exp: return exp_of_any;
    case kernel::Op::expm1: return expm1;
    case kernel::Op::log: return log;
    case kernel::Op::log1p: return log1p;
    case kernel::Op::log2: return log2;
    case kernel::Op::log10: return log10;
    case kernel::Op::sinh: return sinh;
    case kernel::Op::cosh: return cosh;
    case kernel::Op::tanh: return tanh;
    case kernel::Op::asinh: return asinh;
    case kernel::Op::acosh: return acosh;
    case kernel::Op::atanh: return atanh;
    case kernel::Op::erf: return erf;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace traced

bool is_inlined(kernel::Op op) { return traced::function_for(op) != nullptr; }

Id inline_maths(VectorCode& code, kernel::Op op, Id x) {
  traced::code = &code;
  return traced::function_for(op)({x}).id;
}

}  // namespace plait::cpu::jit

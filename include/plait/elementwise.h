// The Array API standard's elementwise functions, and a few more.
//
// Operands broadcast and are promoted; a scalar may stand on either side. They throw ShapeError if
// the shapes do not broadcast, DeviceError if the devices differ, DTypeError for a dtype that the
// function does not take, and ValueError for an integer scalar that does not fit the tensor's
// dtype.
#pragma once

#include <optional>

#include "plait/tensor.h"

namespace plait {

// Arithmetic. Integers wrap around, and give 0 when divided by zero.
Tensor add(Operand a, Operand b);
Tensor subtract(Operand a, Operand b);
Tensor multiply(Operand a, Operand b);
/// Integers give the default float.
Tensor divide(Operand a, Operand b);
/// Rounds towards minus infinity.
Tensor floor_divide(Operand a, Operand b);
/// Has the sign of `b`.
Tensor remainder(Operand a, Operand b);
/// For integers a negative scalar exponent throws ValueError; a negative element truncates.
Tensor pow(Operand base, Operand exponent);
/// NaN in either gives NaN.
Tensor minimum(Operand a, Operand b);
Tensor maximum(Operand a, Operand b);
/// Keeps the dtype of `x`, unless a bound is of a higher kind. `{}` leaves a side unbounded.
Tensor clip(Tensor x, std::optional<Operand> min, std::optional<Operand> max = {});
Tensor negative(Tensor x);
Tensor positive(Tensor x);
Tensor abs(Tensor x);
Tensor sign(Tensor x);
Tensor square(Tensor x);
Tensor reciprocal(Tensor x);

// Rounding. Integers stay as they are.
Tensor floor(Tensor x);
Tensor ceil(Tensor x);
Tensor trunc(Tensor x);
/// Halves go to the even neighbour.
Tensor round(Tensor x);

// Comparisons give bool, and are exact for any two integers.
Tensor equal(Operand a, Operand b);
Tensor not_equal(Operand a, Operand b);
Tensor less(Operand a, Operand b);
Tensor less_equal(Operand a, Operand b);
Tensor greater(Operand a, Operand b);
Tensor greater_equal(Operand a, Operand b);
Tensor isnan(Tensor x);
Tensor isinf(Tensor x);
Tensor isfinite(Tensor x);
Tensor signbit(Tensor x);

// Logic. Anything but zero is true.
Tensor logical_and(Operand a, Operand b);
Tensor logical_or(Operand a, Operand b);
Tensor logical_xor(Operand a, Operand b);
Tensor logical_not(Tensor x);
Tensor where(Tensor condition, Operand yes, Operand no);

// Bits, of integers and bools. A shift by the width or more, or by less than zero, shifts all out.
Tensor bitwise_and(Operand a, Operand b);
Tensor bitwise_or(Operand a, Operand b);
Tensor bitwise_xor(Operand a, Operand b);
Tensor bitwise_invert(Tensor x);
Tensor bitwise_left_shift(Operand a, Operand b);
Tensor bitwise_right_shift(Operand a, Operand b);

// Maths. Integers become the default float. Real results are within 4 ULP.
Tensor sqrt(Tensor x);
Tensor rsqrt(Tensor x);
Tensor exp(Tensor x);
Tensor expm1(Tensor x);
Tensor log(Tensor x);
Tensor log1p(Tensor x);
Tensor log2(Tensor x);
Tensor log10(Tensor x);
Tensor sin(Tensor x);
Tensor cos(Tensor x);
Tensor tan(Tensor x);
Tensor asin(Tensor x);
Tensor acos(Tensor x);
Tensor atan(Tensor x);
Tensor sinh(Tensor x);
Tensor cosh(Tensor x);
Tensor tanh(Tensor x);
Tensor asinh(Tensor x);
Tensor acosh(Tensor x);
Tensor atanh(Tensor x);

// These take no complex numbers.
Tensor erf(Tensor x);
Tensor atan2(Operand y, Operand x);
Tensor hypot(Operand a, Operand b);
/// log(exp(a) + exp(b)), without overflow.
Tensor logaddexp(Operand a, Operand b);
Tensor copysign(Operand magnitude, Operand sign);
Tensor nextafter(Operand from, Operand toward);

// Complex numbers. A real tensor is its own real part and conjugate.
Tensor real(Tensor x);
Tensor imag(Tensor x);
Tensor conj(Tensor x);

}  // namespace plait

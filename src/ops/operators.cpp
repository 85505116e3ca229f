// C++'s operators, as the functions of elementwise.h.
#include <utility>

#include "plait/elementwise.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {
namespace {

Tensor& update(const char* name, Tensor (*operation)(Operand, Operand), Tensor& x, Operand other) {
  tape::assign(x, assignable(name, operation(x, std::move(other)), x.shape(), x.dtype()));
  return x;
}

}  // namespace

Tensor operator+(Operand a, Operand b) { return add(std::move(a), std::move(b)); }
Tensor operator-(Operand a, Operand b) { return subtract(std::move(a), std::move(b)); }
Tensor operator*(Operand a, Operand b) { return multiply(std::move(a), std::move(b)); }
Tensor operator/(Operand a, Operand b) { return divide(std::move(a), std::move(b)); }
Tensor operator%(Operand a, Operand b) { return remainder(std::move(a), std::move(b)); }
Tensor operator&(Operand a, Operand b) { return bitwise_and(std::move(a), std::move(b)); }
Tensor operator|(Operand a, Operand b) { return bitwise_or(std::move(a), std::move(b)); }
Tensor operator^(Operand a, Operand b) { return bitwise_xor(std::move(a), std::move(b)); }
Tensor operator<<(Operand a, Operand b) { return bitwise_left_shift(std::move(a), std::move(b)); }
Tensor operator>>(Operand a, Operand b) { return bitwise_right_shift(std::move(a), std::move(b)); }
Tensor operator==(Operand a, Operand b) { return equal(std::move(a), std::move(b)); }
Tensor operator!=(Operand a, Operand b) { return not_equal(std::move(a), std::move(b)); }
Tensor operator<(Operand a, Operand b) { return less(std::move(a), std::move(b)); }
Tensor operator<=(Operand a, Operand b) { return less_equal(std::move(a), std::move(b)); }
Tensor operator>(Operand a, Operand b) { return greater(std::move(a), std::move(b)); }
Tensor operator>=(Operand a, Operand b) { return greater_equal(std::move(a), std::move(b)); }
Tensor operator+(Tensor x) { return positive(std::move(x)); }
Tensor operator-(Tensor x) { return negative(std::move(x)); }
Tensor operator~(Tensor x) { return bitwise_invert(std::move(x)); }
Tensor operator!(Tensor x) { return logical_not(std::move(x)); }

Tensor& Tensor::operator+=(Operand other) & { return update("+=", add, *this, std::move(other)); }

Tensor& Tensor::operator-=(Operand other) & {
  return update("-=", subtract, *this, std::move(other));
}

Tensor& Tensor::operator*=(Operand other) & {
  return update("*=", multiply, *this, std::move(other));
}

Tensor& Tensor::operator/=(Operand other) & {
  return update("/=", divide, *this, std::move(other));
}

Tensor& Tensor::operator%=(Operand other) & {
  return update("%=", remainder, *this, std::move(other));
}

Tensor& Tensor::operator&=(Operand other) & {
  return update("&=", bitwise_and, *this, std::move(other));
}

Tensor& Tensor::operator|=(Operand other) & {
  return update("|=", bitwise_or, *this, std::move(other));
}

Tensor& Tensor::operator^=(Operand other) & {
  return update("^=", bitwise_xor, *this, std::move(other));
}

Tensor& Tensor::operator<<=(Operand other) & {
  return update("<<=", bitwise_left_shift, *this, std::move(other));
}

Tensor& Tensor::operator>>=(Operand other) & {
  return update(">>=", bitwise_right_shift, *this, std::move(other));
}

}  // namespace plait

"""The table of elementwise ufuncs."""

import math
from typing import Any

import numpy

from .. import _core as xp
from . import _scalar_maths as maths
from ._ufunc import Loop, ufunc

_REALS, _NUMBERS, _ALL = "iuf", "iufc", "biufc"


def _own(name: str, function: Loop, kinds: str = _NUMBERS, others: Loop | None = None) -> ufunc:
    """One that plait has for dtypes of those kinds. Bools are otherwise taken as bytes."""
    composite = others or maths.as_bytes(function)
    return ufunc(getattr(numpy, name), function, primitive_for=kinds, composite=composite)


def _rounded(name: str, function: Loop, kinds: str = "fc") -> ufunc:
    return ufunc(getattr(numpy, name), function, primitive_for=kinds, is_exact=False)


def _formula(name: str, function: Loop, **options: Any) -> ufunc:
    return ufunc(getattr(numpy, name), function, **options)


def _comparison(name: str, function: Loop) -> ufunc:
    return _own(name, function, "biuf", maths.ordered(function))


add = _own("add", xp.add)
subtract = _own("subtract", xp.subtract)
multiply = _own("multiply", xp.multiply)
divide = true_divide = _own("divide", xp.divide)
floor_divide = _own("floor_divide", xp.floor_divide, "iu", maths.floor_divide)
remainder = mod = _own("remainder", xp.remainder)
fmod = _formula("fmod", maths.fmod)
divmod = _formula("divmod", maths.divmod)
power = pow = _rounded("power", xp.pow, _NUMBERS)
float_power = _rounded("float_power", xp.pow)
negative = _own("negative", xp.negative)
positive = _own("positive", xp.positive)
absolute = abs = _own("absolute", xp.abs)
fabs = _own("fabs", xp.abs)
sign = _own("sign", xp.sign)
conjugate = conj = _own("conjugate", xp.conj, "c", maths.unchanged)
square = _own("square", xp.square)
sqrt = _own("sqrt", xp.sqrt)
cbrt = _formula("cbrt", maths.cbrt, is_exact=False)
reciprocal = _own("reciprocal", xp.reciprocal, "fc", maths.reciprocal_of_integers)
gcd = _formula("gcd", maths.gcd)
lcm = _formula("lcm", maths.lcm)
heaviside = _formula("heaviside", maths.heaviside)

maximum = _own("maximum", xp.maximum, _REALS, maths.extreme(xp.greater_equal, nan_wins=True))
minimum = _own("minimum", xp.minimum, _REALS, maths.extreme(xp.less_equal, nan_wins=True))
fmax = _formula("fmax", maths.extreme(xp.greater_equal, nan_wins=False))
fmin = _formula("fmin", maths.extreme(xp.less_equal, nan_wins=False))

floor = _own("floor", xp.floor, "f", maths.unchanged)
ceil = _own("ceil", xp.ceil, "f", maths.unchanged)
trunc = _own("trunc", xp.trunc, "f", maths.unchanged)
rint = _own("rint", xp.round)
modf = _formula("modf", maths.modf)
frexp = _formula("frexp", maths.frexp)
ldexp = _formula("ldexp", maths.ldexp)
copysign = _own("copysign", xp.copysign)
nextafter = _own("nextafter", xp.nextafter)
spacing = _formula("spacing", maths.spacing)
signbit = _own("signbit", xp.signbit)
isfinite = _own("isfinite", xp.isfinite)
isinf = _own("isinf", xp.isinf)
isnan = _own("isnan", xp.isnan)

exp = _rounded("exp", xp.exp)
exp2 = _rounded("exp2", maths.exp2, "")
expm1 = _rounded("expm1", xp.expm1)
log = _rounded("log", xp.log)
log2 = _rounded("log2", xp.log2)
log10 = _rounded("log10", xp.log10)
log1p = _rounded("log1p", xp.log1p)
logaddexp = _rounded("logaddexp", xp.logaddexp)
logaddexp2 = _rounded("logaddexp2", maths.logaddexp2, "")

sin = _rounded("sin", xp.sin)
cos = _rounded("cos", xp.cos)
tan = _rounded("tan", xp.tan)
arcsin = asin = _rounded("arcsin", xp.asin)
arccos = acos = _rounded("arccos", xp.acos)
arctan = atan = _rounded("arctan", xp.atan)
arctan2 = atan2 = _rounded("arctan2", xp.atan2)
hypot = _rounded("hypot", xp.hypot)
sinh = _rounded("sinh", xp.sinh)
cosh = _rounded("cosh", xp.cosh)
tanh = _rounded("tanh", xp.tanh)
arcsinh = asinh = _rounded("arcsinh", xp.asinh)
arccosh = acosh = _rounded("arccosh", xp.acosh)
arctanh = atanh = _rounded("arctanh", xp.atanh)
deg2rad = _formula("deg2rad", maths.scaled_by(math.pi / 180))
radians = _formula("radians", maths.scaled_by(math.pi / 180))
rad2deg = _formula("rad2deg", maths.scaled_by(180 / math.pi))
degrees = _formula("degrees", maths.scaled_by(180 / math.pi))

equal = _own("equal", xp.equal, _ALL)
not_equal = _own("not_equal", xp.not_equal, _ALL)
less = _comparison("less", xp.less)
less_equal = _comparison("less_equal", xp.less_equal)
greater = _comparison("greater", xp.greater)
greater_equal = _comparison("greater_equal", xp.greater_equal)
logical_and = _own("logical_and", xp.logical_and, _ALL)
logical_or = _own("logical_or", xp.logical_or, _ALL)
logical_xor = _own("logical_xor", xp.logical_xor, _ALL)
logical_not = _own("logical_not", xp.logical_not, _ALL)

bitwise_and = _own("bitwise_and", xp.bitwise_and, _ALL)
bitwise_or = _own("bitwise_or", xp.bitwise_or, _ALL)
bitwise_xor = _own("bitwise_xor", xp.bitwise_xor, _ALL)
invert = bitwise_invert = bitwise_not = _own("invert", xp.bitwise_invert, _ALL)
left_shift = bitwise_left_shift = _own("left_shift", xp.bitwise_left_shift)
right_shift = bitwise_right_shift = _own("right_shift", xp.bitwise_right_shift)
bitwise_count = _formula("bitwise_count", maths.bitwise_count)

globals()["__all__"] = [name for name, value in globals().items() if isinstance(value, ufunc)]

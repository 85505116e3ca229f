"""The functions that NumPy programs most often take from `scipy.special`, for real numbers."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _arrays, _core
from .._core import Tensor
from ._arguments import ArrayLike, Result, refuse
from ._conversion import arrays_of, cast, deliver, promoted

__all__ = [
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "expit",
    "gammaln",
    "i0",
    "logit",
    "logsumexp",
    "ndtr",
    "psi",
    "softmax",
    "xlogy",
]

_FLOAT32, _FLOAT64 = numpy.dtype("float32"), numpy.dtype("float64")
_REMEDY = "use scipy.special on numpy.asarray(x)"


class _Elementwise:
    """What is a ufunc in SciPy. Operands that are all float32 give that, and others float64."""

    def __init__(self, name: str, function: Callable[..., Tensor], nin: int = 1) -> None:
        self.__name__ = self.__qualname__ = name
        self.__doc__ = f"As `scipy.special.{name}`."
        self._function = function
        self.nin, self.nout = nin, 1

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return self.__name__

    def __call__(self, *operands: ArrayLike, out: Any = None, **keywords: Any) -> Result:
        name = self.__name__
        if keywords:
            refuse(name, f"keyword {next(iter(keywords))!r} for special functions", _REMEDY)
        if len(operands) == self.nin + 1 and out is None:
            operands, out = operands[:-1], operands[-1]
        if len(operands) != self.nin:
            raise TypeError(f"{name}() takes {self.nin} operands and `out`, not {len(operands)}")
        arrays = arrays_of(*operands)
        if any(x.dtype.kind == "c" for x in arrays):
            refuse(name, "special functions of complex numbers", _REMEDY)
        dtype = _FLOAT32 if all(x.dtype == _FLOAT32 for x in arrays) else _FLOAT64
        value = self._function(*(cast(x, dtype) for x in arrays))
        if isinstance(out, tuple):
            (out,) = out
        if hasattr(out, "shape"):
            value = _core.broadcast_to(value, out.shape)
        return deliver(name, value, out)

    def _refuse_method(self, *arguments: Any, **keywords: Any) -> NoReturn:
        refuse(self.__name__, "ufunc methods for special functions", _REMEDY)

    reduce = accumulate = reduceat = outer = at = _refuse_method


erf = _Elementwise("erf", _core.erf)
erfc = _Elementwise("erfc", _core.erfc)
erfinv = _Elementwise("erfinv", _core.erfinv)
ndtr = _Elementwise("ndtr", _core.ndtr)
gammaln = _Elementwise("gammaln", _core.gammaln)
psi = digamma = _Elementwise("psi", _core.digamma)
expit = _Elementwise("expit", _core.expit)
logit = _Elementwise("logit", _core.logit)
xlogy = _Elementwise("xlogy", _core.xlogy, nin=2)
i0 = _Elementwise("i0", _core.i0)


def counterpart_of(ufunc: Any) -> Callable[..., Result] | None:
    """The function here that stands for one of SciPy's ufuncs, or None."""
    own = globals().get(ufunc.__name__)
    # Whoever holds one of SciPy's has imported it. Another library's may have the same name.
    is_scipys = getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is ufunc
    return own if is_scipys and isinstance(own, _Elementwise) else None


def _floats(name: str, *operands: ArrayLike) -> list[Tensor]:
    arrays = promoted(*operands)
    if arrays[0].dtype.kind == "c":
        refuse(name, f"{name} of complex numbers", _REMEDY)
    return [x if x.dtype.kind == "f" else cast(x, _FLOAT64) for x in arrays]


def _axes(axis: Any, x: Tensor) -> tuple[int, ...] | None:
    return None if axis is None else normalize_axis_tuple(axis, x.ndim)


def softmax(x: ArrayLike, axis: Any = None) -> Result:
    """`exp(x) / sum(exp(x))` over the axes, or all, without overflow."""
    (values,) = _floats("softmax", x)
    return _arrays.result(_core.softmax(values, _axes(axis, values)))


def logsumexp(
    a: ArrayLike,
    axis: Any = None,
    b: ArrayLike = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Result:
    """`log(sum(b * exp(a)))`, without overflow. With `return_sign`, that of the sum's magnitude."""
    operands = _floats("logsumexp", a, 1 if b is None else b)
    shape = _core.broadcast_shapes((1,), *(x.shape for x in operands))
    powers, weights = (_core.broadcast_to(x, shape) for x in operands)
    axes, keep = _axes(axis, powers), bool(keepdims)
    if b is None and not return_sign:
        return _arrays.result(_core.logsumexp(powers, axes, keepdims=keep))

    is_unweighted = _core.equal(weights, 0)
    shift = _core.sum(_core.zeros_like(powers), axes, keepdims=True)
    if powers.size > 0:
        counted = _core.where(is_unweighted, -math.inf, _core.detach(powers))
        top = _core.max(counted, axes, keepdims=True)
        shift = _core.where(_core.isfinite(top), top, 0)
    terms = _core.exp(powers - shift)
    # A weight of zero wins over infinity. Elsewhere its term stays, for the weight's gradient.
    terms = _core.where(is_unweighted & ~_core.isfinite(terms), 0, terms)
    total = _core.sum(terms * weights, axes, keepdims=keep)
    value = _core.log(abs(total) if return_sign else total) + _core.reshape(shift, total.shape)
    if return_sign:
        return _arrays.result(value), _arrays.result(_core.sign(total))
    return _arrays.result(value)

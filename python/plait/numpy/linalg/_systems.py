"""Linear systems, inverses, determinants and ranks."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy
from numpy.linalg import LinAlgError

from ... import _arrays, _linalg
from ... import numpy as np
from ..._core import Tensor
from .._arguments import MISSING, ArrayLike, Result
from .._array import ndarray
from .._conversion import arrays_of, asarray, promoted
from ._factorisations import svd
from ._operands import (
    check_matrices,
    computed,
    factorable,
    from_lower_triangle,
    identity_where,
    matrices,
)

__all__ = [
    "det",
    "inv",
    "lstsq",
    "matrix_power",
    "matrix_rank",
    "pinv",
    "slogdet",
    "solve",
    "tensorinv",
    "tensorsolve",
]

_EPSILON = float(numpy.finfo(float).eps)


class SlogdetResult(NamedTuple):
    sign: Result
    logabsdet: Result


def _solved(function: Callable[..., Tensor], x: ndarray, *sides: ndarray) -> ndarray:
    """A matrix that is not finite gives NaN, where `plait.linalg` would refuse the whole batch."""
    try:
        return asarray(computed(function, x, *sides))
    except LinAlgError:
        is_spoilt = asarray(~np.isfinite(x).all(axis=(-2, -1)))
        if not is_spoilt.any():
            raise
    solution = asarray(computed(function, identity_where(is_spoilt, x), *sides))
    core = (1,) if sides and sides[0].ndim == 1 else (1, 1)
    return solution * np.where(is_spoilt.reshape(x.shape[:-2] + core), x.dtype.type("nan"), 1)  # type: ignore[no-any-return]


def _system(name: str, a: ArrayLike, b: ArrayLike, *, square: bool) -> list[ndarray]:
    x, y = arrays_of(a, b)
    x, y = matrices(name, x, square=square), factorable(name, y)
    return [x, y] if x.dtype == y.dtype else promoted(x, y)


def solve(a: ArrayLike, b: ArrayLike) -> ndarray:
    """The x for which `a @ x` is b. A b with one axis is a vector; otherwise batches broadcast."""
    return _solved(_linalg.solve, *_system("solve", a, b, square=True))


def inv(a: ArrayLike) -> ndarray:
    """The inverse of each matrix."""
    return _solved(_linalg.inv, matrices("inv", a, square=True))


def det(a: ArrayLike) -> Result:
    """The determinant of each matrix."""
    return _arrays.result(computed(_linalg.det, matrices("det", a, square=True)))


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The determinant's sign and the logarithm of its size, which does not overflow."""
    x = matrices("slogdet", a, square=True)
    return SlogdetResult(*map(_arrays.result, computed(_linalg._slogdet, x)))


def matrix_power(a: ArrayLike, n: int) -> ndarray:
    """Each matrix to an integer power. A negative one is a power of the inverse."""
    x, n = asarray(a), operator.index(n)
    check_matrices("matrix_power", x, square=True)
    if n < 0:
        x, n = inv(x), -n
    if n >= 2**63:
        half = matrix_power(x @ x, n // 2)
        return half @ x if n % 2 else half
    return x if n == 1 else asarray(_linalg.matrix_power(x, n))


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> ndarray:
    """The x for which `tensordot(a, x, x.ndim)` is b, once `axes` of `a` are moved to its end."""
    x, y = arrays_of(a, b)
    if axes is not None:
        x = np.moveaxis(x, axes, range(-len(axes), 0))
    shape = x.shape[y.ndim :]
    if x.size != (count := math.prod(shape)) ** 2:
        raise LinAlgError(f"tensorsolve: {x.shape} is not square when split after axis {y.ndim}")
    return solve(x.reshape(count, count), y.reshape(-1)).reshape(shape)


def tensorinv(a: ArrayLike, ind: int = 2) -> ndarray:
    """The inverse of `a` as a matrix whose rows are its first `ind` axes."""
    x = asarray(a)
    if ind <= 0:
        raise ValueError(f"tensorinv: `ind` must be positive, not {ind}")
    rows, columns = x.shape[:ind], x.shape[ind:]
    return inv(x.reshape(math.prod(rows), math.prod(columns))).reshape(columns + rows)


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[ndarray, ndarray, Result, ndarray]:
    """The shortest x that brings `a @ x` nearest to b; its residuals; a's rank, singular values."""
    x, y = _system("lstsq", a, b, square=False)
    if x.ndim != 2 or y.ndim not in (1, 2) or len(x) != len(y):
        raise LinAlgError(f"lstsq: incompatible dimensions {x.shape} and {y.shape}")
    cutoff = _EPSILON * max(x.shape) if rcond is None else float(rcond)
    if not 0 <= cutoff < 1:
        cutoff = _EPSILON / 2  # As in LAPACK.
    solution, residuals, rank, values = computed(_linalg._lstsq, x, y, cutoff)
    if x.shape[0] <= x.shape[1] or rank < x.shape[1]:
        residuals = np.empty_like(residuals, shape=0)
    return solution, residuals, rank.astype(numpy.int32)[()], values


def pinv(
    a: ArrayLike, rcond: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = MISSING
) -> ndarray:
    """The pseudo-inverse, without singular values up to `rcond` or `rtol` times the largest."""
    x = (from_lower_triangle if hermitian else matrices)("pinv", a)
    if rtol is not MISSING:
        if rcond is not None:
            raise ValueError("pinv: `rtol` and `rcond` can't be both set")
        rcond = max(x.shape[-2:]) * numpy.finfo(x.dtype).eps if rtol is None else rtol
    cutoff = asarray(1e-15 if rcond is None else rcond, float, device=x.device)
    return asarray(computed(_linalg.pinv, x, rtol=cutoff))


def matrix_rank(
    A: ArrayLike, tol: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None
) -> Result:
    """How many singular values are above `tol`, or above `rtol` times the largest."""
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank: `tol` and `rtol` can't be both set")
    x = asarray(A)
    if x.ndim < 2:
        return int(x.any())
    x = factorable("matrix_rank", x)
    values = svd(x, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return (values > asarray(tol, device=x.device)[..., None]).sum(axis=-1)
    rtol = max(x.shape[-2:]) * numpy.finfo(x.dtype).eps if rtol is None else rtol
    return (values > values[..., :1] * asarray(rtol, device=x.device)[..., None]).sum(axis=-1)

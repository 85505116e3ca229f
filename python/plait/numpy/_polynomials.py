"""Polynomials as vectors of coefficients, with the highest power's first."""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy

from .. import numpy as np
from ._arguments import ArrayLike, DTypeLike, Result
from ._array import ndarray
from ._conversion import arrays_of, asarray, promoted
from ._statistics import inexact

__all__ = [
    "poly",
    "poly1d",
    "polyadd",
    "polyder",
    "polydiv",
    "polyfit",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "roots",
]


def _coefficients(*polynomials: Any) -> list[ndarray]:
    plain = [p.coeffs if isinstance(p, poly1d) else p for p in polynomials]
    return [x if x.ndim > 0 else x.reshape(1) for x in arrays_of(*plain)]


def _in_kind(coefficients: ndarray, *operands: Any) -> Any:
    """A `poly1d` if any operand is one."""
    return poly1d(coefficients) if any(isinstance(p, poly1d) for p in operands) else coefficients


def _without_leading_zeros(p: ndarray) -> ndarray:
    """One is left of the zero polynomial. It waits for the values."""
    if len(p) == 0:
        return np.zeros_like(p, shape=1)
    counts = np.concatenate([p[:-1] != 0, np.ones_like(p[:1], bool)])
    rest: ndarray = p[int(counts.argmax()) :]
    return rest


def _padded(p: ndarray, before: int, after: int = 0) -> ndarray:
    ends = (np.zeros_like(p, shape=max(count, 0)) for count in (before, after))
    return np.concatenate([next(ends), p, next(ends)])


def poly(seq_of_zeros: ArrayLike) -> Any:
    """The monic polynomial with these roots, or a square matrix's characteristic polynomial."""
    (zeros,) = _coefficients(seq_of_zeros)
    if zeros.ndim == 2 and zeros.shape[0] == zeros.shape[1] > 0:
        zeros = np.linalg.eigvals(zeros)
    if zeros.ndim != 1:
        raise ValueError("poly: the input must be a vector, or a square matrix that is not empty")
    if len(zeros) == 0:
        return 1.0
    zeros = asarray(zeros, numpy.mintypecode(zeros.dtype.char))
    p = np.ones_like(zeros, shape=1)
    for zero in zeros:
        p = _padded(p, 0, 1) - zero * _padded(p, 1)
    is_real = p.dtype.kind == "c" and (np.sort(zeros) == np.sort(zeros.conj())).all()
    return p.real.copy() if is_real else p


def roots(p: ArrayLike) -> ndarray:
    """The roots, as the eigenvalues of the companion matrix."""
    (given,) = _coefficients(p)
    if given.ndim != 1:
        raise ValueError("roots: the coefficients must be a vector")
    given = _without_leading_zeros(inexact(given))
    factor = _without_leading_zeros(given[::-1])[::-1]
    found = np.zeros_like(given, float, shape=0)
    if (degree := len(factor) - 1) > 0:
        shift = np.eye(degree - 1, degree, dtype=given.dtype, device=given.device)
        found = np.linalg.eigvals(np.concatenate([-factor[None, 1:] / factor[0], shift]))
        if given.dtype.kind != "c" and not found.imag.any():
            found = found.real
    return _padded(found, 0, len(given) - len(factor))


def polyval(p: ArrayLike, x: ArrayLike) -> Any:
    """The value at `x`, by Horner's rule. If `x` is a polynomial, so is the result."""
    if isinstance(x, poly1d):
        return functools.reduce(lambda y, c: y * x + c, _coefficients(p)[0], poly1d(0))
    coefficients, at = arrays_of(p.coeffs if isinstance(p, poly1d) else p, x)
    # As views, and not as elements, they stay on a GPU.
    views = (coefficients[i, ...] for i in range(len(coefficients)))
    return functools.reduce(lambda y, c: y * at + c, views, np.zeros_like(at))


def _termwise(function: Callable[[Any, Any], Any], a1: ArrayLike, a2: ArrayLike) -> Any:
    p, q = _coefficients(a1, a2)
    if len(p) != len(q):
        p, q = _padded(p, len(q) - len(p)), _padded(q, len(p) - len(q))
    return _in_kind(function(p, q), a1, a2)


def polyadd(a1: ArrayLike, a2: ArrayLike) -> Any:
    """The sum of two polynomials."""
    return _termwise(operator.add, a1, a2)


def polysub(a1: ArrayLike, a2: ArrayLike) -> Any:
    """The first polynomial less the second."""
    return _termwise(operator.sub, a1, a2)


def polymul(a1: ArrayLike, a2: ArrayLike) -> Any:
    """The product of two polynomials, without leading zeros."""
    p, q = map(_without_leading_zeros, _coefficients(a1, a2))
    return _in_kind(np.convolve(p, q), a1, a2)


def polydiv(u: ArrayLike, v: ArrayLike) -> tuple[Any, Any]:
    """The quotient, and the remainder without the leading terms that are within 1e-8 of zero."""
    rest, divisor = promoted(*map(inexact, _coefficients(u, v)))
    rest = rest.copy()
    quotient = np.zeros_like(rest, shape=max(len(rest) - len(divisor) + 1, 1))
    for i in range(len(rest) - len(divisor) + 1):
        quotient[i] = rest[i] / divisor[0]
        rest[i : i + len(divisor)] -= quotient[i] * divisor
    kept = len(_without_leading_zeros(~(abs(rest) <= 1e-8)))
    return _in_kind(quotient, u, v), _in_kind(rest[-kept:], u, v)


def _order(name: str, m: Any) -> int:
    if int(m) < 0:
        raise ValueError(f"{name}: the order must not be negative, as {m} is")
    return int(m)


def polyder(p: ArrayLike, m: int = 1) -> Any:
    """The derivative of order `m`."""
    (c,) = _coefficients(p)
    for _ in range(_order("polyder", m)):
        c = c[:-1] * np.arange(len(c) - 1, 0, -1, device=c.device)
    return _in_kind(c, p)


def polyint(p: ArrayLike, m: int = 1, k: ArrayLike = None) -> Any:
    """The integral of order `m`, with a constant from `k` for each integration in turn."""
    order = _order("polyint", m)
    c, constants = _coefficients(p, 0.0 if k is None else k)
    if len(constants) != 1 and len(constants) < order:
        raise ValueError(f"polyint: k must be one constant, or one for each of {order} integrals")
    for i in range(order):
        powers = np.arange(len(c), 0, -1, device=c.device)
        c = np.concatenate([c / powers, constants[i % len(constants), None]])
    return _in_kind(c, p)


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike = None,
    cov: bool | str = False,
) -> Any:
    """The polynomial of a degree that fits points, or each column of `y`, by least squares."""
    terms = _order("polyfit", deg) + 1
    at, values, *weights = map(inexact, arrays_of(x, y, *([] if w is None else [w])))
    if at.ndim != 1 or at.size == 0 or values.ndim not in (1, 2) or len(values) != len(at):
        raise TypeError(
            f"polyfit: x must be a vector with an element for each row of y, and not empty; their "
            f"shapes are {at.shape} and {values.shape}"
        )
    if weights and weights[0].shape != at.shape:
        raise TypeError(f"polyfit: weights of shape {weights[0].shape} for {len(at)} points")
    rcond = len(at) * numpy.finfo(at.dtype).eps if rcond is None else rcond
    powers = np.vander(at, terms)
    if weights:
        powers, values = powers * weights[0][:, None], (values.T * weights[0]).T
    # Columns of one length make the problem far better conditioned.
    lengths = np.linalg.norm(powers, axis=0)
    powers = powers / lengths
    scaled, residuals, rank, singular_values = np.linalg.lstsq(powers, values, rcond)
    fit = (scaled.T / lengths).T
    if full:
        return fit, residuals, rank, singular_values, rcond
    if rank != terms:
        warnings.warn("Polyfit may be poorly conditioned", numpy.exceptions.RankWarning, 2)
    if not cov:
        return fit
    if cov != "unscaled" and len(at) <= terms:
        raise ValueError("polyfit: a scaled covariance needs more points than coefficients")
    unscaled = np.linalg.inv(powers.T @ powers) / (lengths[:, None] * lengths)
    variance = 1 if cov == "unscaled" else residuals / (len(at) - terms)
    return fit, (unscaled if values.ndim == 1 else unscaled[..., None]) * variance


class poly1d:
    """A polynomial with arithmetic. Calling it evaluates it, and `p[k]` goes with the power k."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, c_or_r: ArrayLike, r: bool = False, variable: str | None = None) -> None:
        (given,) = _coefficients(poly(c_or_r) if r and not isinstance(c_or_r, poly1d) else c_or_r)
        if given.ndim > 1:
            raise ValueError("poly1d: the coefficients must be a vector")
        self._coeffs = _without_leading_zeros(given)
        inherited: str = c_or_r.variable if isinstance(c_or_r, poly1d) else "x"
        self._variable = inherited if variable is None else variable

    @property
    def coeffs(self) -> ndarray:
        """The coefficients, which may be changed in place."""
        return self._coeffs

    @coeffs.setter
    def coeffs(self, value: ndarray) -> None:
        # A compound assignment ends by setting the attribute to the same array.
        if value is not self._coeffs:
            raise AttributeError("poly1d: the coefficients can only be changed in place")

    c = coef = coefficients = coeffs

    @property
    def variable(self) -> str:
        """The name that it is printed with."""
        return self._variable

    @property
    def order(self) -> int:
        """The degree."""
        return len(self._coeffs) - 1

    @property
    def roots(self) -> ndarray:
        """Where it is zero."""
        return roots(self._coeffs)

    o, r = order, roots

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> Any:
        return numpy.asarray(self._coeffs, dtype, copy=copy)

    def __repr__(self) -> str:
        return repr(numpy.poly1d(self.__array__()))

    def __str__(self) -> str:
        return str(numpy.poly1d(self.__array__(), variable=self._variable))

    def __len__(self) -> int:
        return self.order

    def __iter__(self) -> Iterator[Any]:
        return iter(self._coeffs)

    def __getitem__(self, power: int) -> Result:
        return (
            self._coeffs[self.order - power]
            if 0 <= power <= self.order
            else self._coeffs.dtype.type(0)
        )

    def __setitem__(self, power: int, value: ArrayLike) -> None:
        if power < 0:
            raise ValueError("poly1d: there are no negative powers")
        if power > self.order:
            self._coeffs = _padded(self._coeffs, power - self.order)
        self._coeffs[self.order - power] = value

    def __call__(self, val: ArrayLike) -> Any:
        return polyval(self, val)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, poly1d):
            return NotImplemented
        return self.order == other.order and bool((self._coeffs == other._coeffs).all())

    def __pos__(self) -> poly1d:
        return self

    def __neg__(self) -> poly1d:
        return poly1d(-self._coeffs)

    def __add__(self, other: ArrayLike) -> Any:
        return polyadd(self, other)

    def __sub__(self, other: ArrayLike) -> Any:
        return polysub(self, other)

    def __rsub__(self, other: ArrayLike) -> Any:
        return polysub(other, self)

    def __mul__(self, other: ArrayLike) -> Any:
        return poly1d(self._coeffs * other) if np.isscalar(other) else polymul(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: ArrayLike) -> Any:
        return poly1d(self._coeffs / other) if np.isscalar(other) else polydiv(self, other)

    def __rtruediv__(self, other: ArrayLike) -> Any:
        return poly1d(other / self._coeffs) if np.isscalar(other) else polydiv(other, self)

    def __pow__(self, exponent: int) -> poly1d:
        if not np.isscalar(exponent) or int(exponent) != exponent or exponent < 0:
            raise ValueError("poly1d: the exponent must be an integer, and not negative")
        one = np.ones_like(self._coeffs, int, shape=1)
        return poly1d(functools.reduce(np.convolve, [self._coeffs] * int(exponent), one))

    def deriv(self, m: int = 1) -> Any:
        """The derivative of order `m`."""
        return polyder(self, m)

    def integ(self, m: int = 1, k: ArrayLike = 0) -> Any:
        """The integral of order `m`, with the constants `k`."""
        return polyint(self, m, k)

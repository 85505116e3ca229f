"""Norms and condition numbers."""

import operator
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple
from numpy.linalg import LinAlgError

from ... import _arrays, _core, _linalg
from ... import numpy as np
from .._arguments import ArrayLike, Result
from .._conversion import asarray
from ._factorisations import svdvals
from ._operands import computed, identity_where, inexact, matrices
from ._systems import inv, slogdet

__all__ = ["cond", "matrix_norm", "norm", "vector_norm"]


def vector_norm(
    x: ArrayLike, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2
) -> Result:
    """The norm of the elements along the axes, or of all. `ord` may be any real number."""
    if isinstance(ord, str):
        raise ValueError(f"norm: there is no order {ord!r} for vectors")
    x, order = inexact(x), 2.0 if ord is None else float(ord)
    axes = None if axis is None else normalize_axis_tuple(axis, x.ndim)
    if order == 2 and x.dtype == float and not x.requires_grad:
        # One pass, as in NumPy, where `plait.linalg` takes another to guard against overflow.
        return _arrays.result(_core.sqrt(_core.sum(x * x, axis=axes, keepdims=bool(keepdims))))
    return _arrays.result(_linalg.vector_norm(x, axis=axes, keepdims=bool(keepdims), ord=order))


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Result:
    """The norm of each matrix. `ord` is "fro", "nuc", 1, 2, inf, or a negative of those numbers."""
    return norm(x, ord, (-2, -1), keepdims)


def norm(x: ArrayLike, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Result:
    """A vector's norm over one axis, or a matrix's over two. By default, that of all elements."""
    if axis is None and ord is None:
        return vector_norm(x, keepdims=keepdims)
    x = inexact(x)
    if axis is None:
        axis = tuple(range(x.ndim))
    axes = normalize_axis_tuple(axis if isinstance(axis, tuple) else operator.index(axis), x.ndim)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(f"norm: it is over one axis or two, not {len(axes)}")
    if ord in (None, "fro", "f"):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    order = ord if isinstance(ord, str) else float(ord)
    norms = computed(_linalg.matrix_norm, np.moveaxis(x, axes, (-2, -1)), ord=order)
    return _arrays.result(_core.expand_dims(norms, axes) if keepdims else norms)


def cond(x: ArrayLike, p: Any = None) -> Result:
    """Each matrix's norm of order `p` times its inverse's, which is infinite if it is singular."""
    needs_inverse = p not in (None, 2, -2)
    x = matrices("cond", x, square=needs_inverse)
    if 0 in x.shape[-2:]:
        raise LinAlgError("cond: an empty matrix has no condition number")
    if needs_inverse:
        is_singular = slogdet(x).sign == 0
        inverse = inv(identity_where(is_singular, x))
        product = asarray(matrix_norm(x, ord=p)) * matrix_norm(inverse, ord=p)
        ratio = np.where(is_singular, np.inf, product)
    else:
        values = svdvals(x)
        largest, least = values[..., 0], values[..., -1]
        ratio = least / largest if p == -2 else largest / least
    return np.where(np.isnan(ratio) & ~np.isnan(x).any(axis=(-2, -1)), np.inf, ratio)[()]

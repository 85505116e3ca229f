"""Products and diagonals, in the forms that the Array API standard gives them."""

import itertools
from collections.abc import Sequence
from typing import Any

from numpy.linalg import LinAlgError

from ... import numpy as np
from .._arguments import ArrayLike, DTypeLike, Result
from .._array import ndarray
from .._conversion import arrays_of

__all__ = [
    "cross",
    "diagonal",
    "matmul",
    "matrix_transpose",
    "multi_dot",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
]


def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Result:
    """`x1 @ x2`."""
    return np.matmul(x1, x2)


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Result:
    """The sum of `conj(x1) * x2` along an axis."""
    return np.vecdot(x1, x2, axis=axis)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, *, axes: Any = 2) -> ndarray:
    """Sums products over pairs of axes."""
    return np.tensordot(x1, x2, axes)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    """The matrix of the products of each element of one vector with each of another."""
    x, y = arrays_of(x1, x2)
    if (x.ndim, y.ndim) != (1, 1):
        raise ValueError(f"outer: the arrays must be one-dimensional, not {x.shape} and {y.shape}")
    return np.outer(x, y)


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> ndarray:
    """Cross products of vectors of three elements along an axis."""
    x, y = arrays_of(x1, x2)
    if (x.shape[axis], y.shape[axis]) != (3, 3):
        raise ValueError(f"cross: axis {axis} of {x.shape} and of {y.shape} must have 3 elements")
    return np.cross(x, y, axis=axis)


def matrix_transpose(x: ArrayLike, /) -> ndarray:
    """A view with the last two axes exchanged."""
    return np.matrix_transpose(x)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> ndarray:
    """A read-only view along a diagonal of the last two axes."""
    return np.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> Result:
    """The sum along a diagonal of the last two axes."""
    return np.trace(x, offset, -2, -1, dtype)


def multi_dot(arrays: Sequence[ArrayLike], *, out: Any = None) -> Result:
    """The product of a chain of matrices, in a cheap order. Its ends may be vectors."""
    chain = arrays_of(*arrays)
    if len(chain) < 2:
        raise ValueError("multi_dot: it needs at least two arrays")
    if len(chain) == 2:
        return np.dot(chain[0], chain[1], out)
    labels = [[i, i + 1] for i in range(len(chain))]
    if chain[0].ndim == 1:
        del labels[0][0]
    if chain[-1].ndim == 1:
        del labels[-1][1]
    shapes = [x.shape for x in chain]
    if list(map(len, shapes)) != list(map(len, labels)):
        raise LinAlgError(f"multi_dot: {shapes} are not the shapes of matrices")
    # einsum would broadcast an extent of one.
    if any(left[-1] != right[0] for left, right in itertools.pairwise(shapes)):
        raise ValueError(f"multi_dot: the shapes {shapes} are not aligned")
    return np.einsum(*itertools.chain(*zip(chain, labels, strict=True)), out=out)

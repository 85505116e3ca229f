"""Arrays of indices: of diagonals and triangles, and between flat positions and coordinates."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from .. import _core
from .. import numpy as np
from ._arguments import ArrayLike, DeviceLike, Result, checked_order
from ._array import ndarray
from ._conversion import arrays_of, asarray, device_of

__all__ = [
    "diag_indices",
    "diag_indices_from",
    "mask_indices",
    "ravel_multi_index",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
    "unravel_index",
]

_NO_INDICES = numpy.empty(0, numpy.int64)
"""With these NumPy checks the other arguments, and does no work."""


def diag_indices(n: int, ndim: int = 2) -> tuple[ndarray, ...]:
    """The subscript of the main diagonal of a cube."""
    return (np.arange(n),) * ndim


def diag_indices_from(arr: ArrayLike) -> tuple[ndarray, ...]:
    """The subscript of the main diagonal of this cube."""
    shape = np.shape(arr)
    if len(shape) < 2 or len(set(shape)) > 1:
        raise ValueError(f"diag_indices_from: shape {shape} is neither a square's nor a cube's")
    return (np.arange(shape[0], device=device_of(arr)),) * len(shape)


def _triangle(
    keeps: Callable[..., Any], shape: Sequence[int], k: int, device: DeviceLike = None
) -> tuple[ndarray, ...]:
    if len(shape) != 2:
        raise ValueError(f"a triangle's indices are those of a matrix, not of shape {shape}")
    rows, columns = (np.arange(extent, dtype=numpy.int64, device=device) for extent in shape)
    return np.nonzero(keeps(columns - rows[:, None], k))


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    """The subscript of what is on or below diagonal `k` of an `n` by `m` matrix."""
    return _triangle(np.less_equal, (n, n if m is None else m), k)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    """The subscript of what is on or above diagonal `k` of an `n` by `m` matrix."""
    return _triangle(np.greater_equal, (n, n if m is None else m), k)


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[ndarray, ...]:
    """As `tril_indices`, for this matrix."""
    return _triangle(np.less_equal, np.shape(arr), k, device_of(arr))


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[ndarray, ...]:
    """As `triu_indices`, for this matrix."""
    return _triangle(np.greater_equal, np.shape(arr), k, device_of(arr))


def mask_indices(n: int, mask_func: Callable[..., Any], k: Any = 0) -> tuple[ndarray, ...]:
    """The subscript of what a function such as `triu` keeps of a square matrix."""
    return np.nonzero(mask_func(np.ones((n, n), int), k))


def coordinates_of(position: Any, shape: Sequence[int]) -> tuple[Any, ...]:
    """Of row-major positions. The first is negative or out of range just where they are."""
    later = []
    for extent in shape[:0:-1]:
        later.append(position % extent)
        position = position // extent
    return (position, *later[::-1])[: len(shape)]


def _extents(shape: Any) -> list[int]:
    return [int(each) for each in (shape if np.iterable(shape) else [shape])]


def _integers(name: str, x: ndarray) -> ndarray:
    if x.dtype.kind not in "biu":
        raise TypeError(f"{name}: the indices must be integers, not {x.dtype}")
    return asarray(x, numpy.int64)


def _check_range(name: str, x: ndarray, extent: int) -> None:
    if ((x < 0) | (x >= extent)).any():
        raise ValueError(f"{name}: an index is out of bounds for size {extent}")


def unravel_index(indices: ArrayLike, shape: Any, order: Any = "C") -> tuple[Result, ...]:
    """For each axis of a shape, the coordinates of flat positions."""
    if isinstance(indices, int | numpy.integer):
        return numpy.unravel_index(indices, shape, order)
    positions = _integers("unravel_index", asarray(indices))
    numpy.unravel_index(_NO_INDICES if positions.ndim else 0, shape, order)
    extents = _extents(shape)
    _check_range("unravel_index", positions, math.prod(extents))
    step = 1 if checked_order(order, "C", "CF") == "C" else -1
    return coordinates_of(+positions, extents[::step])[::step]


def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C") -> Result:
    """The flat positions in a shape, given the coordinates for each of its axes."""
    name, given = "ravel_multi_index", tuple(multi_index)
    if all(isinstance(each, int | numpy.integer) for each in given):
        return numpy.ravel_multi_index(given, dims, mode, order)
    numpy.ravel_multi_index((_NO_INDICES,) * len(given), dims, mode, order)
    modes = mode if isinstance(mode, list | tuple) else [mode] * len(given)
    axes = list(zip(arrays_of(*given), _extents(dims), modes, strict=True))
    position: Any = 0
    for x, extent, treatment in axes if checked_order(order, "C", "CF") == "C" else axes[::-1]:
        coordinate = _integers(name, x)
        if treatment in ("clip", 0) and extent > 0:
            coordinate = asarray(_core.clip(coordinate, 0, extent - 1))
        elif treatment in ("wrap", 1) and extent > 0:
            coordinate = coordinate % extent
        else:
            _check_range(name, coordinate, extent)
        position = position * extent + coordinate
    return position

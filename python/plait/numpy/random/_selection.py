"""Random choices and orders of an array's elements."""

import math

import numpy
from numpy.lib.array_utils import normalize_axis_index

from ... import _core
from ... import numpy as np
from .._arguments import ArrayLike
from .._array import ndarray
from .._conversion import asarray
from ._draw import Draw, forbid

# A sample of under one in so many is drawn with replacement, and its repeats are drawn again.
# A larger one is the start of a permutation.
_LEAST_SPARSITY = 8


def checked_chances(p: ArrayLike, count: int, device: _core.Device) -> ndarray:
    given = asarray(p, device=device).detach()
    chances = asarray(given, float)
    forbid(chances.shape != (count,), f"p must have shape {(count,)}, not {chances.shape}")
    precision = numpy.finfo(given.dtype if given.dtype.kind == "f" else float).eps
    total = float(chances.sum())
    forbid(math.isnan(total), "probabilities contain NaN")
    forbid(chances < 0, "probabilities are not non-negative")
    forbid(abs(total - 1) > math.sqrt(precision), f"probabilities do not sum to 1, but to {total}")
    return chances


def _distinct(draw: Draw, count: int, wanted: int) -> ndarray:
    if wanted * _LEAST_SPARSITY > count:
        return np.copy(draw.permutation(count)[:wanted])
    picks = draw.of_shape(0).integers(0, 1)
    while len(picks) < wanted:
        picks = np.concatenate([picks, draw.of_shape(wanted - len(picks)).integers(0, count)])
        picks = picks[np.sort(np.unique(picks, return_index=True)[1])]
    return picks


def chosen_indices(draw: Draw, count: int, chances: ndarray | None, *, replace: bool) -> ndarray:
    wanted = math.prod(draw.shape)
    if wanted == 0:
        return draw.integers(0, 1)
    forbid(count <= 0, "a must be a positive integer or not empty, unless no samples are taken")
    if replace or wanted == 1:
        if chances is None:
            return draw.integers(0, count)
        # A scan may round so that it moves at a chance of zero, so those are left out of it.
        possible = np.flatnonzero(chances)
        totals = np.cumsum(chances[possible])
        return asarray(possible[np.searchsorted(totals[:-1], draw.uniform() * totals[-1], "right")])
    forbid(wanted > count, "Cannot take a larger sample than population when replace is False")
    if chances is None:
        return _distinct(draw, count, wanted).reshape(draw.shape)
    forbid(np.count_nonzero(chances) < wanted, "Fewer non-zero entries in p than size")
    # Exponential clocks with these rates ring in the order of successive choices.
    times = np.log(-np.log(draw.of_shape(count).open_uniform())) - np.log(chances)
    return asarray(_core._top_k(times, wanted, -1, False)[1], int).reshape(draw.shape)


def shuffled(draw: Draw, x: ndarray, axis: int) -> ndarray:
    """Its slices along the axis, in a random order."""
    axis = normalize_axis_index(axis, x.ndim)
    return asarray(np.take(x, draw.permutation(x.shape[axis]), axis))


def permuted(draw: Draw, x: ndarray, axis: int | None) -> ndarray:
    """Each line along the axis in a random order of its own."""
    if axis is None:
        return shuffled(draw, x.ravel(), 0).reshape(x.shape)
    axis = normalize_axis_index(axis, x.ndim)
    return np.take_along_axis(x, np.argsort(draw.of_shape(*x.shape).bits(), axis), axis)

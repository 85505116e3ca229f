"""The methods of ufuncs that combine elements by indices: `reduceat` and `at`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy

from .. import _core
from .. import numpy as np
from ._arguments import ArrayLike, DTypeLike, Result
from ._array import ndarray
from ._conversion import arrays_of, asarray
from ._folds import (
    EXTREMES,
    REDUCTIONS,
    along_first,
    combined,
    constant,
    delivered,
    is_reorderable,
    one_axis,
    prepared,
    scanned,
)

if TYPE_CHECKING:
    from ._ufunc import ufunc

# `add.at` adds to a copy of the whole array if that has at most so many elements for each term.
# Otherwise it sorts the indices, and writes only what they name.
_MOST_COPIED_PER_TERM = 64

# Beyond this, padding the runs of `reduceat` to one length costs more than a second round does.
_MOST_PADDED_PER_TERM = 3

# Fewer terms than this are sorted sooner than they are sifted.
_FEWEST_SIFTED = 1024
_SAMPLED = 32  # One term in so many is in a sample.


def _fold_segments(
    function: ufunc, first: ndarray, rest: ndarray, starts: ndarray, counts: ndarray
) -> ndarray:
    """Combines each of `first` with `counts` of `rest` in turn, from `starts` on."""
    longest = int(counts.max(initial=0))
    if longest <= 1 or not is_reorderable(function) or first.dtype != rest.dtype:
        for step in range(longest):
            following = combined(function, first, rest[np.minimum(starts + step, len(rest) - 1)])
            first = np.where(along_first(counts > step, first), following, first)
        return first
    ends = np.cumsum(counts)
    segments = np.repeat(np.arange(len(counts), device=first.device), counts)
    ranks = np.arange(len(segments), device=first.device) - (ends - counts)[segments]
    terms = rest[starts[segments] + ranks]
    if function.__name__ == "add" and first.dtype.kind != "b":
        return asarray(_core.index_add(first, segments, terms))
    totals = scanned(function, terms, ranks == 0)[np.maximum(ends - 1, 0)]
    return np.where(along_first(counts > 0, first), combined(function, first, totals), first)


def _reduce_runs(function: ufunc, terms: ndarray, starts: ndarray, counts: ndarray) -> ndarray:
    """Reduces `counts` terms from each of `starts` on, where no count is zero.

    Runs are gathered as the rows of a matrix. If that would be mostly padding, long ones are cut in
    pieces, whose results are the runs of another round.
    """
    longest, total = int(counts.max()), int(counts.sum())
    is_even = longest * len(counts) <= _MOST_PADDED_PER_TERM * total
    width = longest if is_even else max(total // len(counts), 2)
    if not is_even:
        pieces = -(-counts // width)
        firsts = np.cumsum(pieces) - pieces
        runs = np.repeat(np.arange(len(counts), device=terms.device), pieces)
        skipped = (np.arange(len(runs), device=terms.device) - firsts[runs]) * width
        starts, counts = starts[runs] + skipped, counts[runs] - skipped
    steps = np.arange(width, device=terms.device)
    rows = terms[starts[:, None] + np.minimum(steps, counts[:, None] - 1)]
    if function.identity is not None:
        is_term = (steps < counts[:, None]).reshape(-1, width, *(1,) * (terms.ndim - 1))
        rows = np.where(is_term, rows, constant(function.identity, terms))
    reduced = asarray(function.reduce(rows, 1), terms.dtype)
    return reduced if is_even else _reduce_runs(function, reduced, firsts, pieces)


def reduceat(
    function: ufunc, array: ArrayLike, indices: ArrayLike, axis: int, dtype: DTypeLike, out: Any
) -> Result:
    x, out = prepared(function, array, dtype, out)
    axis = one_axis("reduceat", x, axis)
    starts = arrays_of(x, indices)[1]
    if starts.size > 0 and starts.dtype.kind not in "biu":
        raise TypeError(f"reduceat: the indices must be integers, not {starts.dtype}")
    if starts.ndim != 1:
        raise ValueError("reduceat: the indices must have one axis")
    starts, length = starts.astype(numpy.int64), x.shape[axis]
    if ((starts < 0) | (starts >= length)).any():
        raise IndexError(f"reduceat: an index is outside of [0, {length})")
    ends = np.concatenate([starts[1:], np.full_like(starts[:1], length)])
    rows = np.moveaxis(x, axis, 0)
    counts = np.maximum(ends - starts - 1, 0)
    if len(starts) > 0 and (function.__name__, x.dtype.kind) in REDUCTIONS:
        folded = _reduce_runs(function, rows, starts, counts + 1)
    else:
        folded = _fold_segments(function, rows[starts], rows, starts + 1, counts)
    return delivered(function, _core.moveaxis(folded, 0, axis), x.dtype, out)


def _terms_for(function: ufunc, a: ndarray, b: ArrayLike) -> ndarray:
    """In the dtype of `a` wherever that changes no more than rounding, so they can be regrouped."""
    terms = arrays_of(a, b)[1]
    _, wanted, given_back = function.resolve_dtypes((a.dtype, terms.dtype, None))
    wraps = function.__name__ in ("add", "subtract", "multiply") or "bitwise" in function.__name__
    if wraps and {a.dtype.kind, terms.dtype.kind} <= {"i", "u"}:
        return asarray(terms, a.dtype)
    regroups = is_reorderable(function) or function.__name__ == "subtract"
    only_rounds = a.dtype.kind == given_back.kind and given_back.kind in "fc"
    return asarray(terms, a.dtype if regroups and only_rounds else wanted)


def _picks(a: ndarray, indices: Any) -> tuple[ndarray, bool]:
    """The positions that a subscript names, and whether those are of rows or of flat elements."""
    if a.ndim > 0 and (type(indices) in (int, list) or hasattr(indices, "dtype")):
        given = arrays_of(a, indices)[1]
        if given.dtype.kind in "iu":
            rows = asarray(given, numpy.int64)
            return np.where((rows < 0) & (rows >= -len(a)), rows + len(a), rows), True
    flat = np.broadcast_to(np.zeros_like(a, numpy.int64, shape=()), a.shape)[indices]
    for axis, extent in enumerate(a.shape):
        along = np.arange(extent, device=a.device).reshape(extent, *(1,) * (a.ndim - axis - 1))
        flat = flat * extent + np.broadcast_to(along, a.shape)[indices]
    return asarray(flat, device=a.device), False


def _winners(
    function: ufunc, target: ndarray, positions: ndarray, terms: ndarray
) -> tuple[ndarray, ndarray]:
    """The terms that would change their places, and those places."""
    old = target[positions]
    new = function(old, terms)
    wins = (new != old) & ((new == new) | (old == old))
    return positions[wins], terms[wins]


def _sift_extremes(
    function: ufunc, target: ndarray, positions: ndarray, terms: ndarray
) -> tuple[ndarray, ndarray]:
    """Writes one term to each place, and keeps those that still beat it, while that drops enough.

    Terms in no order are halved each time, which takes no sort. It gives those that are left.
    """
    if len(terms) > _SAMPLED * max(len(target), _FEWEST_SIFTED):
        # Few terms beat the best of a sample. A bad index must leave the target as it was.
        best = target.copy()
        _sift_extremes(function, best, positions[::_SAMPLED], terms[::_SAMPLED])
        positions, terms = _winners(function, best, positions, terms)
        target[...] = best
    most_kept = len(terms)
    while len(terms) >= _FEWEST_SIFTED:
        positions, terms = _winners(function, target, positions, terms)
        target[positions] = terms
        if len(terms) > most_kept:
            break
        most_kept = len(terms) * 3 // 4
    return positions, terms


def at(function: ufunc, a: ndarray, indices: Any, b: ArrayLike) -> None:
    picks, are_rows = _picks(a, indices)
    positions, shape = picks.reshape(-1), a.shape if are_rows else (a.size,)
    terms = None
    if b is not None:
        terms = np.broadcast_to(_terms_for(function, a, b), picks.shape + shape[1:])
        terms = terms.reshape(picks.size, *shape[1:])
    if picks.size == 0:
        return
    if terms is not None and terms.dtype == a.dtype != bool:
        if function is np.subtract:
            function, terms = np.add, -terms
        if function is np.add and shape[0] <= _MOST_COPIED_PER_TERM * picks.size:
            a[...] = _core.reshape(_core.index_add(a.reshape(shape), positions, terms), a.shape)
            return
        is_plain = a.ndim == 1 and not (a.requires_grad or terms.requires_grad)
        if function.__name__ in EXTREMES and is_plain:
            positions, terms = _sift_extremes(function, a, positions, terms)
            if len(terms) == 0:
                return
    target = a if are_rows else a.flat
    named, counts = np.unique(positions, return_counts=True)
    values = target[named]
    if terms is None:
        for step in range(int(counts.max())):
            following = asarray(function(values), a.dtype)
            values = np.where(along_first(counts > step, values), following, values)
    else:
        in_order = terms[np.argsort(positions, stable=True)]
        values = _fold_segments(function, values, in_order, np.cumsum(counts) - counts, counts)
    target[named] = values

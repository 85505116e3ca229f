"""Arrays as sets. Results are sorted, whether or not that is asked for."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from numpy.lib.array_utils import normalize_axis_index

from .. import _arrays, _core
from .. import numpy as np
from ._arguments import ArrayLike
from ._array import ndarray
from ._conversion import arrays_of, asarray, promoted

__all__ = [
    "intersect1d",
    "isin",
    "setdiff1d",
    "setxor1d",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


class UniqueAllResult(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCountsResult(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverseResult(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


Parts = dict[str, ndarray]
"""Some of the fields of `UniqueAllResult`."""


def _found(x: ndarray, wanted: list[str]) -> Parts:
    """At least the values and the wanted parts. Each NaN is distinct."""
    if not wanted:
        return {"values": asarray(_core.unique_values(x))}
    if wanted == ["counts"]:
        parts = _core._unique_counts(x)
    elif wanted == ["inverse_indices"]:
        parts = _core._unique_inverse(x)
    else:
        parts, wanted = _core._unique_all(x), list(UniqueAllResult._fields[1:])
    return dict(zip(["values", *wanted], map(asarray, parts), strict=True))


def _of_elements(x: ndarray, wanted: list[str], equal_nan: bool) -> Parts:
    must_count = x.dtype.kind == "c" or (x.dtype.kind == "f" and equal_nan)
    nans = int(_core.count_nonzero(_core.isnan(x))) if must_count else 0
    if nans > 0 and x.dtype.kind == "c":
        # plait would sort a number whose imaginary part is NaN by its real part, and not last.
        ranks = np.argsort(np.argsort(x, None)).reshape(x.shape)
        parts = _found(np.where(np.isnan(x), math.nan + 1j * ranks, x), ["indices"])
        parts["values"] = np.take(x, parts["indices"])
    else:
        parts = _found(x, wanted)
    if nans < 2 or not equal_nan:
        return parts
    last = len(parts["values"]) - nans
    parts = {
        name: part.clip(max=last) if name == "inverse_indices" else part[: last + 1].copy()
        for name, part in parts.items()
    }
    if "counts" in parts:
        parts["counts"][last] = nans
    return parts


def _ranks(x: ndarray) -> ndarray:
    """Which of the distinct elements each one is."""
    return _of_elements(x, ["inverse_indices"], True)["inverse_indices"]


def _codes_of_rows(rows: ndarray) -> ndarray:
    """Integers that sort as the rows do, and are equal where those are. NaN equals nothing.

    Each round makes one column of the ranks in two, so all rounds cost about two sorts.
    """
    numbers = np.arange(1, len(rows) + 1, device=rows.device)[:, None]
    if rows.shape[1] == 0:
        return np.zeros_like(numbers[:, 0])
    codes = _ranks(rows)
    if rows.dtype.kind in "fc":
        codes = np.concatenate([codes, numbers * np.isnan(rows).any(1, keepdims=True)], 1)
    while codes.shape[1] > 1:
        if codes.shape[1] % 2:
            codes = np.concatenate([codes, np.zeros_like(numbers)], 1)
        pairs = codes[:, ::2] * (rows.size + 1) + codes[:, 1::2]
        codes = _ranks(pairs) if pairs.shape[1] > 1 else pairs
    return codes.reshape(-1)


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements or slices; also where each first is, which each is, and the counts."""
    x = asarray(ar)
    asked = zip(
        UniqueAllResult._fields[1:], (return_index, return_inverse, return_counts), strict=True
    )
    wanted = [name for name, is_wanted in asked if is_wanted]
    if axis is not None:
        axis = normalize_axis_index(axis, x.ndim)
    if axis is None or x.ndim == 1:
        parts = _of_elements(x, wanted, equal_nan)
    else:
        slices = np.moveaxis(x, axis, 0)
        rows = slices.reshape(len(slices), math.prod(slices.shape[1:]))
        parts = _found(_codes_of_rows(rows), ["indices"])
        parts["values"] = np.take(x, parts["indices"], axis)
    return tuple(parts[name] for name in ["values", *wanted]) if wanted else parts["values"]


def unique_all(x: ArrayLike) -> UniqueAllResult:
    """All that `unique` can give, with each NaN distinct."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: ArrayLike) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs. Each NaN is distinct."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: ArrayLike) -> UniqueInverseResult:
    """The distinct elements, and which of them each element is. Each NaN is distinct."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: ArrayLike) -> ndarray:
    """The distinct elements. Each NaN is distinct."""
    return _of_elements(asarray(x), [], False)["values"]


def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> ndarray:
    """Whether each element equals any of the others. One method serves for every `kind`."""
    both = arrays_of(element, test_elements)
    are_integers = all(x.dtype.kind in "biu" for x in both)
    if kind not in (None, "sort", "table") or (kind == "table" and not are_integers):
        raise ValueError(f"isin: the kind must be 'sort', or for integers 'table', not {kind!r}")
    # plait compares integers exactly, where their common dtype may be a float.
    x, pool = both if are_integers else promoted(*both)
    found: ndarray = _arrays.array(_core.isin(x, pool, invert=bool(invert)))
    return found


def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct elements that are in both, and if asked where each first is in either."""
    first, second = (x.reshape(-1) for x in promoted(*arrays_of(ar1, ar2)))
    common = unique(first[isin(first, second)])
    if not return_indices:
        return common
    distinct = [unique(x, return_index=True) for x in (first, second)]
    return common, *(indices[np.searchsorted(values, common)] for values, indices in distinct)


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> ndarray:
    """The distinct elements that are in either."""
    return asarray(unique(np.concatenate([x.reshape(-1) for x in arrays_of(ar1, ar2)])))


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> ndarray:
    """The distinct elements of the first that the second lacks, unsorted if `assume_unique`."""
    first, second = arrays_of(ar1, ar2)
    candidates = first.reshape(-1) if assume_unique else unique(first)
    return asarray(candidates[isin(candidates, second, invert=True)])


def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> ndarray:
    """The distinct elements that are in just one of the two."""
    a, b = promoted(*arrays_of(ar1, ar2))
    return np.sort(np.concatenate([setdiff1d(a, b, assume_unique), setdiff1d(b, a, assume_unique)]))

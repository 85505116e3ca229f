"""Python's functions, applied to the slices, the pieces or the elements of arrays."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy
from numpy.lib.array_utils import normalize_axis_index

from .. import numpy as np
from ._arguments import MISSING, ArrayLike, DTypeLike, Result, checked_dtype, refuse
from ._array import ndarray
from ._conversion import arrays_of, asarray
from ._indexing import beside

__all__ = ["apply_along_axis", "apply_over_axes", "frompyfunc", "piecewise", "vectorize"]

Function = Callable[..., Any]
CoreAxes = list[tuple[str, ...]]

_AXES = r"\((?:\w+(?:,\w+)*)?\)"
_SIGNATURE = re.compile(rf"{_AXES}(?:,{_AXES})*->{_AXES}(?:,{_AXES})*")


def _kept(result: Any) -> Any:
    """A function may give the same buffer every time."""
    return result.copy() if isinstance(result, ndarray | numpy.ndarray) else result


def _gathered(
    results: Sequence[Any], shape: tuple[int, ...], dtype: DTypeLike, like: ndarray
) -> ndarray:
    """The results of calls, laid out in `shape`. Without a dtype the first result's is taken."""
    dtype = asarray(results[0]).dtype if dtype is None else dtype
    rows = asarray(results, dtype, device=like.device)
    return rows.reshape(shape + rows.shape[1:])


def apply_along_axis(
    func1d: Function, axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> ndarray:
    """Calls a function on each line along an axis. Its results' axes take that one's place."""
    x = asarray(arr)
    axis = normalize_axis_index(axis, x.ndim)
    lines = np.moveaxis(x, axis, -1)
    others = lines.shape[:-1]
    if 0 in others:
        raise ValueError("apply_along_axis: there is no line to call the function on")
    results = [_kept(func1d(lines[index], *args, **kwargs)) for index in numpy.ndindex(others)]
    shape = np.shape(results[0])
    results = [
        each if np.shape(each) == shape else np.broadcast_to(each, shape) for each in results
    ]
    later = range(axis, len(others))
    return np.moveaxis(_gathered(results, others, None, x), later, [i + len(shape) for i in later])


def apply_over_axes(func: Function, a: ArrayLike, axes: Any) -> ndarray:
    """Calls `func(a, axis)` for each axis in turn, and puts back an axis that it drops."""
    x = asarray(a)
    rank = x.ndim
    for given in axes if np.iterable(axes) else [axes]:
        axis = given + rank if given < 0 else given
        x = beside(func(x, axis), x)
        if x.ndim == rank - 1:
            x = np.expand_dims(x, axis)
        if x.ndim != rank:
            raise ValueError(f"apply_over_axes: the function gave shape {x.shape} for {rank} axes")
    return x


def piecewise(x: ArrayLike, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> ndarray:
    """Under each condition a number, or a function of the elements. One more is for the rest."""
    values = asarray(x)
    masks = beside(condlist, values, dtype=bool)
    if masks.ndim == 0 or (masks.ndim == 1 and values.ndim > 0):
        masks = masks[None]
    if len(funclist) - len(masks) not in (0, 1):
        raise ValueError(
            f"piecewise: with {len(masks)} condition(s), either {len(masks)} or {len(masks) + 1} "
            "functions are expected"
        )
    result = np.zeros_like(values)
    for mask, piece in zip([*masks, ~masks.any(0)], funclist, strict=False):
        if not callable(piece):
            result[mask] = piece
        elif (part := values[mask]).size > 0:
            result[mask] = piece(part, *args, **kw)
    return result


def frompyfunc(func: Function, /, nin: int, nout: int, **kwargs: Any) -> NoReturn:
    """Refused, since its results are arrays of objects."""
    refuse("frompyfunc", "arrays of objects", "use vectorize")


def _parsed(signature: str) -> list[CoreAxes]:
    """The names of the axes of each operand, and those of each result."""
    text = re.sub(r"\s", "", signature)
    if not _SIGNATURE.fullmatch(text):
        raise ValueError(f"vectorize: {signature!r} is not a valid gufunc signature")
    return [
        [tuple(re.findall(r"\w+", group)) for group in re.findall(_AXES, side)]
        for side in text.split("->")
    ]


def _note_extents(extents: dict[str, int], names: tuple[str, ...], shape: tuple[int, ...]) -> None:
    if len(shape) != len(names):
        raise ValueError(f"vectorize: shape {shape} does not have the core dimensions {names}")
    for name, extent in zip(names, shape, strict=True):
        if extents.setdefault(name, extent) != extent:
            raise ValueError(f"vectorize: inconsistent size for core dimension {name!r}")


def _pieces(x: ndarray, loop: tuple[int, ...], core: tuple[int, ...], plain: bool) -> Iterable[Any]:
    """What the calls get of one operand. `plain` elements are Python's numbers."""
    whole = np.broadcast_to(x, loop + core)
    if plain and not x.requires_grad:
        numbers: list[Any] = whole.reshape(-1).tolist()
        return numbers
    return (whole[index] for index in numpy.ndindex(loop))


def _typed_first(x: ndarray, pieces: Iterable[Any]) -> Iterable[Any]:
    return [x.dtype.type(pieces[0]), *pieces[1:]] if isinstance(pieces, list) else pieces


class vectorize:
    """A function that broadcasts its operands, and calls one of Python's for each element.

    That reads the elements from the device, and fuses nothing. With a `signature` such as
    "(n),(n)->()" it passes subarrays, which stay there.
    """

    def __init__(
        self,
        pyfunc: Function = MISSING,
        otypes: Any = None,
        doc: str | None = None,
        excluded: Iterable[int | str] | None = None,
        cache: bool = False,
        signature: str | None = None,
    ) -> None:
        """No call is ever made twice, whatever `cache` is."""
        if pyfunc is not MISSING and not callable(pyfunc):
            raise TypeError("vectorize: as a decorator it takes keyword arguments only")
        if otypes is not None and not np.iterable(otypes):
            raise ValueError("vectorize: `otypes` must be a list of dtypes, or their letters")
        if isinstance(otypes, str) and not set(otypes) <= set(numpy.typecodes["All"]):
            raise ValueError(f"vectorize: {otypes!r} are not all letters of dtypes")
        self.pyfunc, self.cache, self.signature, self._doc = pyfunc, cache, signature, doc
        self.otypes = None if otypes is None else [checked_dtype(each) for each in otypes]
        self.excluded = set(excluded or ())
        self._core_axes = None if signature is None else _parsed(signature)
        if pyfunc is not MISSING:
            functools.update_wrapper(self, pyfunc, updated=())
        self.__doc__ = doc or getattr(pyfunc, "__doc__", None)

    def __call__(self, *args: Any, **kwargs: Any) -> Result:
        if self.pyfunc is MISSING:
            if len(args) != 1 or kwargs:
                raise TypeError("vectorize: as a decorator it takes one function")
            options = self.otypes, self._doc, self.excluded, self.cache, self.signature
            return vectorize(args[0], *options)
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        varied = [key for key in given if key not in self.excluded]

        def call(*pieces: Any) -> Any:
            own = given | dict(zip(varied, pieces, strict=True))
            return self.pyfunc(*[own.pop(i) for i in range(len(args))], **own)

        if not varied:
            return call()
        is_direct = not kwargs and not self.excluded
        results = self._map(self.pyfunc if is_direct else call, arrays_of(*map(given.get, varied)))
        return results[0] if len(results) == 1 else tuple(results)

    def _map(self, function: Function, operands: list[ndarray]) -> list[ndarray]:
        inputs, outputs = self._core_axes or ([()] * len(operands), None)
        if len(inputs) != len(operands):
            raise TypeError(f"vectorize: wrong number of positional arguments for {self.signature}")
        extents: dict[str, int] = {}
        cuts = [max(x.ndim - len(names), 0) for x, names in zip(operands, inputs, strict=True)]
        for x, names, cut in zip(operands, inputs, cuts, strict=True):
            _note_extents(extents, names, x.shape[cut:])
        split = list(zip(operands, cuts, strict=True))
        loop = numpy.broadcast_shapes(*(x.shape[:cut] for x, cut in split))
        if math.prod(loop) == 0:
            return self._without_calls(loop, outputs, extents, operands[0])

        pieces = [_pieces(x, loop, x.shape[cut:], outputs is None) for x, cut in split]
        if outputs is None and self.otypes is None:
            # The first call settles the results' dtypes, so it gets scalars of the operands' own.
            pieces = list(map(_typed_first, operands, pieces))
        answers = (each if isinstance(each, tuple) else (each,) for each in map(function, *pieces))
        columns = list(zip(*(map(_kept, each) for each in answers), strict=True))
        dtypes: list[DTypeLike] = [None] * len(columns) if self.otypes is None else self.otypes
        if not len(columns) == len(dtypes) == len(outputs or dtypes):
            raise ValueError(f"vectorize: wrong number of outputs from pyfunc: {len(columns)}")
        results = []
        for i, (column, dtype) in enumerate(zip(columns, dtypes, strict=True)):
            results.append(_gathered(column, loop, dtype, operands[0]))
            _note_extents(extents, outputs[i] if outputs else (), results[i].shape[len(loop) :])
        return results

    def _without_calls(
        self, loop: tuple[int, ...], outputs: CoreAxes | None, extents: Any, like: ndarray
    ) -> list[ndarray]:
        if self.otypes is None:
            raise ValueError("vectorize: with no elements to call it on, `otypes` must be given")
        axes = outputs or [()] * len(self.otypes)
        if any(name not in extents for names in axes for name in names):
            raise ValueError("vectorize: without a call, new output dimensions have no size")
        return [
            np.empty(loop + tuple(map(extents.get, names)), dtype, device=like.device)
            for names, dtype in zip(axes, self.otypes, strict=True)
        ]

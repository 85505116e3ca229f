"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import operator
import warnings
from typing import Any

import numpy
from numpy.exceptions import AxisError
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _arrays, _core, _einsum, _linalg
from .. import numpy as np
from .._core import Tensor
from ._arguments import (
    MISSING,
    ArrayLike,
    DTypeLike,
    Result,
    check_cast,
    checked_dtype,
    checked_order,
    refuse,
)
from ._array import ndarray
from ._conversion import arrays_of, asarray, cast, deliver, destination, promoted
from ._dtypes import _stand_in
from ._ufunc import Loop, ufunc

__all__ = [
    "cross",
    "dot",
    "einsum",
    "einsum_path",
    "inner",
    "kron",
    "matmul",
    "matvec",
    "outer",
    "tensordot",
    "trace",
    "vdot",
    "vecdot",
    "vecmat",
]


def _last_axes(count: int) -> tuple[int, ...]:
    return tuple(range(-count, 0))


class _Contraction(ufunc):
    """A generalised ufunc that sums over one core axis of each of two operands."""

    def __init__(self, original: Any, function: Loop, ranks: tuple[int, int]) -> None:
        """`ranks` count each operand's core axes."""
        super().__init__(original, function, primitive_for="biufc")
        self._ranks = ranks

    def _call_with_keywords(
        self,
        inputs: list[Any],
        *,
        out: Any = None,
        axes: Any = MISSING,
        axis: Any = MISSING,
        keepdims: Any = MISSING,
        **keywords: Any,
    ) -> Result:
        name, operands = self.__name__, arrays_of(*inputs)
        if self._ranks != (1, 1) and (axis is not MISSING or keepdims is not MISSING):
            raise TypeError(f"{name}: `axis` and `keepdims` are for vectors only; give `axes`")
        if keepdims is not MISSING and not isinstance(keepdims, bool):
            raise TypeError(f"{name}: `keepdims` must be a bool")
        keeps = keepdims is True
        if axis is not MISSING:
            if axes is not MISSING:
                raise TypeError(f"{name}: cannot specify both 'axis' and 'axes'")
            axes = [operator.index(axis)] * (2 + keeps)

        ranks = [min(rank, x.ndim) for rank, x in zip(self._ranks, operands, strict=True)]
        ranks.append(sum(ranks) - 2 + keeps)
        if axes is not MISSING:
            *sources, places = self._core_axes(axes, ranks)
            operands = [
                np.moveaxis(x, source, _last_axes(len(source)))
                for x, source in zip(operands, sources, strict=True)
            ]
        value = super()._call_with_keywords(operands, out=..., **keywords)
        if keeps:
            value = value[..., None]
        if isinstance(out, tuple):
            (out,) = out
        if out is not None and out is not ...:
            # Only the axes before the core ones broadcast to those of `out`.
            target = destination(name, out)
            if axes is not MISSING:
                target = np.moveaxis(target, places, _last_axes(ranks[2]))
            shape = target.shape[: target.ndim - ranks[2]] + value.shape[value.ndim - ranks[2] :]
            deliver(
                name, np.broadcast_to(value, shape), target, keywords.get("casting", "same_kind")
            )
            return out
        if axes is not MISSING:
            value = np.moveaxis(value, _last_axes(ranks[2]), places)
            value = value.copy("F" if keywords.get("order") == "F" else "C")
        return value if out is ... else _arrays.result(value)

    def _core_axes(self, axes: Any, ranks: list[int]) -> list[tuple[int, ...]]:
        """The argument `axes`, with a tuple for each operand and for the result."""
        if not isinstance(axes, list):
            raise TypeError(f"{self.__name__}: `axes` must be a list")
        entries = [each if isinstance(each, tuple) else (operator.index(each),) for each in axes]
        if len(entries) == 2 and self._ranks == (1, 1):
            entries.append(_last_axes(ranks[2]))
        if len(entries) != 3:
            raise ValueError(f"{self.__name__}: `axes` needs an entry for each operand and result")
        if list(map(len, entries)) != ranks:
            raise AxisError(f"{self.__name__}: the entries of `axes` must have lengths {ranks}")
        return entries

    def _update(self, target: ndarray, other: ArrayLike) -> ndarray:
        if np.ndim(other) < 2:
            raise ValueError("matmul: the right side of @= must have at least two axes")
        updated: ndarray = deliver("matmul", self(target, other), target)
        return updated


def _matrices_times_vectors(name: str, matrices: Any, vectors: Any) -> Tensor:
    if np.ndim(matrices) < 2 or np.ndim(vectors) < 1:
        raise ValueError(f"{name}: one operand must hold matrices, and the other vectors")
    if name == "vecmat":
        matrices = _core.matrix_transpose(matrices)
        vectors = _core.conj(vectors) if np.iscomplexobj(vectors) else vectors
    if vectors.ndim == 1:
        return _core.matmul(matrices, vectors)
    return _core.squeeze(_core.matmul(matrices, _core.expand_dims(vectors, -1)), -1)


matmul = _Contraction(numpy.matmul, _core.matmul, (2, 2))
vecdot = _Contraction(numpy.vecdot, _core.vecdot, (1, 1))
matvec = _Contraction(numpy.matvec, lambda a, v: _matrices_times_vectors("matvec", a, v), (2, 1))
vecmat = _Contraction(numpy.vecmat, lambda v, a: _matrices_times_vectors("vecmat", a, v), (1, 2))


def _factors(a: ArrayLike, b: ArrayLike) -> list[ndarray]:
    """Both in one dtype. Python's numbers are not weak in these functions."""
    if type(a) is type(b) is ndarray and a.dtype is b.dtype:
        return [a, b]
    return promoted(*arrays_of(a, b))


def dot(a: ArrayLike, b: ArrayLike, out: Any = None) -> Result:
    """Sums products over the last axis of `a`, and the last but one of `b` or its only one."""
    if out is None and (product := _arrays.try_dot(a, b)) is not None:
        return product
    x, y = _factors(a, b)
    product = _core.dot(x, y) if x.ndim and y.ndim else np.multiply(x, y, out=...)
    if out is None:
        return _arrays.result(product)
    target = destination("dot", out)
    if target.dtype != x.dtype or not target.flags.c_contiguous:
        raise ValueError(f"dot: `out` must be a row-major array of {x.dtype}")
    return deliver("dot", product, out)


def vdot(a: ArrayLike, b: ArrayLike, /) -> Result:
    """The sum of `conj(a) * b` over all elements of each, in row-major order."""
    x, y = _factors(a, b)
    return _arrays.result(_core.dot(x.reshape(-1).conj(), y.reshape(-1)))


def inner(a: ArrayLike, b: ArrayLike, /) -> Result:
    """Sums products over the last axis of each."""
    x, y = _factors(a, b)
    return dot(x, y.mT if x.ndim > 0 and y.ndim > 1 else y)


def outer(a: ArrayLike, b: ArrayLike, out: Any = None) -> ndarray:
    """The matrix of the products of each element of `a` with each of `b`."""
    x, y = arrays_of(a, b)
    column, row = x.reshape(x.size, 1), y if y.ndim == 1 else y.reshape(y.size)
    table: ndarray = np.multiply(column, row) if out is None else np.multiply(column, row, out)
    return table


def kron(a: ArrayLike, b: ArrayLike) -> Result:
    """The Kronecker product: blocks like `b`, each times an element of `a`."""
    x, y = _factors(a, b)
    if x.dtype == bool:
        return kron(x.astype(numpy.uint8), y) != 0
    return _arrays.result(_core.kron(x, y))


def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> ndarray:
    """Sums products over pairs of axes: those listed, or the last of `a` and the first of `b`."""
    x, y = _factors(a, b)
    if not np.iterable(axes):
        axes = range(-operator.index(axes), 0), range(axes)
    of_x, of_y = axes
    pairs = normalize_axis_tuple(of_x, x.ndim), normalize_axis_tuple(of_y, y.ndim)
    return asarray(_core.tensordot(x, y, axes=pairs))


def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> ndarray:
    """Cross products of vectors of three elements. A vector of two lies in the plane z = 0."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = _factors(a, b)
    if x.dtype == bool:
        raise TypeError("cross: bools cannot be subtracted; cast them to integers")
    if (axisa, axisb) != (-1, -1) or 0 in (x.ndim, y.ndim):
        x, y = np.moveaxis(x, axisa, -1), np.moveaxis(y, axisb, -1)
    lengths = {x.shape[-1], y.shape[-1]}
    if not lengths <= {2, 3}:
        raise ValueError(f"cross: the vectors have {x.shape[-1]} and {y.shape[-1]} elements, not 3")
    if 2 in lengths:
        message = "cross: NumPy has deprecated vectors of two elements; give them a third"
        warnings.warn(message, DeprecationWarning, stacklevel=2)
        if lengths == {2}:
            return asarray(x[..., 0] * y[..., 1] - x[..., 1] * y[..., 0], device=x.device)
        x, y = (np.concatenate([v, np.zeros_like(v[..., :1])], -1)[..., :3] for v in (x, y))
    product = asarray(_linalg.cross(x, y))
    if normalize_axis_index(axisc, product.ndim, "axisc") == product.ndim - 1:
        return product
    return np.moveaxis(product, -1, axisc)


def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike = None,
    out: Any = None,
) -> Result:
    """The sum along a diagonal."""
    return np.add.reduce(np.diagonal(a, offset, axis1, axis2), -1, dtype, out)


def _array_positions(operands: tuple[Any, ...]) -> slice:
    """Where einsum's arrays are: after the equation, or each before its labels."""
    if len(operands) < 2:
        raise ValueError("einsum: give an equation and arrays, or each array and its labels")
    return slice(1, None) if isinstance(operands[0], str | bytes) else slice(0, -1, 2)


def einsum(
    *operands: Any,
    out: Any = None,
    optimize: Any = False,
    dtype: DTypeLike = None,
    order: str | None = "K",
    casting: Any = "safe",
) -> Result:
    """Sums products over labelled axes, in the order of a given path or else in a near-best one."""
    positions, order = _array_positions(operands), checked_order(order, "K")
    arrays = arrays_of(*operands[positions])
    dtypes = {x.dtype for x in arrays}
    if dtype is None:
        dtype = numpy.result_type(
            *dtypes, *([] if out is None else [destination("einsum", out).dtype])
        )
    dtype = checked_dtype(dtype)
    for own in dtypes:
        check_cast("einsum", own, dtype, casting)

    arguments = [operands[0].decode() if isinstance(operands[0], bytes) else operands[0]]
    arguments += operands[1:]
    arguments[positions] = [x if x.dtype == dtype else cast(x, dtype) for x in arrays]
    value = _einsum.einsum(*arguments, optimize=optimize)
    if out is not None or value.ndim == 0:
        return deliver("einsum", value, out, casting)
    if len(arrays) == 1 and _arrays.placement(value)[0] == _arrays.placement(arrays[0])[0]:
        return _arrays.view(value, arrays[0])
    is_column_major = order == "F" or (order == "A" and all(x.flags.f_contiguous for x in arrays))
    return asarray(value, order="F" if is_column_major else None)


def einsum_path(
    *operands: Any, optimize: Any = "greedy", einsum_call: bool = False
) -> tuple[list[Any], str]:
    """NumPy's order of contraction for these shapes, which `einsum` takes, and a report on it."""
    if einsum_call:
        refuse("einsum_path", "`einsum_call`", "pass the path to einsum as `optimize`")
    return numpy.einsum_path(*map(_stand_in, operands), optimize=optimize)

"""The class of ufuncs. NumPy's own ufunc chooses the dtypes, and a function of tensors computes."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy

from .. import _arrays, _core
from .._arrays import result, signature
from .._core import Tensor
from .._numpy import call_ufunc_on_copies
from . import _folds, _segments
from ._arguments import (
    CPU,
    MISSING,
    ArrayLike,
    DType,
    DTypeLike,
    Result,
    checked_dtype,
    checked_order,
    plait_dtype,
    refuse,
)
from ._array import ndarray
from ._conversion import WEAK_TYPES, arrays_of, asarray, cast, deliver, destination, device_of

__all__ = ["ufunc"]

Loop = Callable[..., Any]


def _is_foreign(x: Any) -> bool:
    """Whether it has a way of its own with ufuncs, as pandas' series and sparse matrices have."""
    if isinstance(x, Tensor | numpy.ndarray):
        return False
    return hasattr(type(x), "__array_ufunc__") or hasattr(type(x), "toarray")


def _typed(operands: Sequence[ArrayLike]) -> list[Any]:
    """Each as an array or as a scalar, or as it is if it is one of Python's numbers."""
    device = device_of(*operands)
    stays = [signature(x) >= 0 for x in operands]
    return [
        x if kept else asarray(x, device=device) for x, kept in zip(operands, stays, strict=True)
    ]


def _dtype_of(x: Any) -> Any:
    """As `resolve_dtypes` takes it."""
    if isinstance(x, Tensor):
        return _arrays.dtype_of(x)
    return numpy.dtype(bool) if type(x) is bool else type(x) if type(x) in WEAK_TYPES else x.dtype


def _converter(x: Any, dtype: DType, meets_tensor: bool) -> Loop:
    """For operands like `x`. A number that meets no tensor is computed with on the CPU."""
    if isinstance(x, Tensor):
        return functools.partial(cast, dtype=dtype)
    scalar = dtype.type if type(x) in WEAK_TYPES else operator.methodcaller("astype", dtype)
    if isinstance(x, numpy.generic) and x.dtype == dtype:
        return dtype.type if meets_tensor else _arrays.element
    return scalar if meets_tensor else lambda number: _arrays.element(scalar(number))


def _is_held_by(weak: Any, dtype: DType) -> bool:
    return bool(numpy.result_type(weak, dtype) == dtype)


class ufunc(_arrays.Ufunc):
    """A function of elements that broadcasts its operands, with NumPy's keywords and methods."""

    def __init__(
        self,
        original: Any,
        function: Loop,
        *,
        primitive_for: str = "",
        composite: Loop | None = None,
        is_exact: bool = True,
    ) -> None:
        """`function` takes tensors of the dtypes that `original` chooses.

        For dtypes of the kinds `primitive_for` it is one of plait's own, which takes Python's
        numbers too and gives the right dtype. Other kinds go to `composite`, if there is one.
        Unless it `is_exact`, NumPy's own may round otherwise, and so does not serve for elements.
        """
        self._original = original
        self._function = function
        self._composite = composite or function
        self._primitive_for = primitive_for
        self._is_exact = is_exact
        self.__name__: str = original.__name__
        self.__qualname__ = self.__name__
        self.__doc__ = f"As `numpy.{self.__name__}`."
        self.nin, self.nout, self.nargs = original.nin, original.nout, original.nargs
        self.identity, self.signature = original.identity, original.signature
        self.types = [each for each in original.types if not set(each) & set("gGOmM")]
        self.ntypes = len(self.types)
        self._loops: dict[int, Loop] = {}  # What has been found, by the signature of the operands.
        super().__init__(original, function, self._loops)

    if TYPE_CHECKING:

        def __call__(self, *operands: ArrayLike, **keywords: Any) -> Result: ...

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._original)

    def __reduce__(self) -> str:
        return self.__name__

    def resolve_dtypes(self, dtypes: tuple[Any, ...], /, **keywords: Any) -> tuple[DType, ...]:
        """The dtypes in which it would compute."""
        if keywords.get("casting") == "equiv":
            # NumPy 2.4 crashes where this rule forbids the cast of one of Python's numbers.
            dtypes = tuple(numpy.dtype(x) if isinstance(x, type) else x for x in dtypes)
        return tuple(self._original.resolve_dtypes(dtypes, **keywords))

    def _call(self, *operands: ArrayLike, **keywords: Any) -> Result:
        """Any call for which `_loops` has nothing."""
        if not self.nin <= len(operands) <= self.nargs:
            raise TypeError(
                f"{self.__name__}() takes from {self.nin} to {self.nargs} positional arguments "
                f"but {len(operands)} were given"
            )
        if any(map(_is_foreign, operands)):
            return call_ufunc_on_copies(self._original, "__call__", operands, keywords)
        if outputs := operands[self.nin :]:
            if "out" in keywords:
                raise TypeError("cannot specify 'out' as both a positional and keyword argument")
            keywords["out"] = outputs + (None,) * (self.nout - len(outputs))
        inputs = _typed(operands[: self.nin])
        if keywords or self.nout > 1:
            return self._call_with_keywords(inputs, **keywords)
        self._learn(*inputs)
        return self(*inputs)

    def _learn(self, *inputs: Any) -> None:
        """Finds the function for all operands of this signature."""
        if (key := signature(*inputs)) < 0 or key in self._loops:
            return
        given = tuple(map(_dtype_of, inputs))
        *dtypes, wanted = self.resolve_dtypes((*given, None))
        if not any(isinstance(x, Tensor) for x in inputs) and (
            self._is_exact or WEAK_TYPES.issuperset(map(type, inputs))
        ):
            self._loops[key] = self._original
            return
        common = dtypes[0]
        typed = [own for x, own in zip(inputs, given, strict=True) if type(x) not in WEAK_TYPES]
        is_plain = (
            len(set(dtypes)) == 1
            and common.kind in self._primitive_for
            and all(_is_held_by(x, common) for x in inputs if type(x) in WEAK_TYPES)
        )
        needs_cast = any(own != common for own in typed)
        self._loops[key] = self._loop(inputs, dtypes, [wanted])
        if is_plain:
            cast_to = plait_dtype(common) if needs_cast else None
            keeps_first = given[0] == common == wanted and self.signature is None
            self._note_plain(key, cast_to, keeps_first)
            if not needs_cast and any(isinstance(x, Tensor) for x in inputs):
                self._loops[key] = self._function

    def _loop(
        self, inputs: Sequence[Any], dtypes: Sequence[DType], wanted: Sequence[DType]
    ) -> Loop:
        """Converts operands like these to `dtypes`, and gives the results as tensors."""
        is_primitive = dtypes[0].kind in self._primitive_for
        tensors = [i for i, x in enumerate(inputs) if isinstance(x, Tensor)]
        converters = [
            # A comparison takes an integer that does not fit.
            int
            if type(x) is int and dtype.kind in "iu" and wanted[0].kind == "b" and tensors
            else _converter(x, checked_dtype(dtype), bool(tensors))
            for x, dtype in zip(inputs, dtypes, strict=True)
        ]
        function = self._function if is_primitive else self._composite
        if is_primitive:
            return lambda *operands: function(*map(operator.call, converters, operands))
        results = [plait_dtype(dtype) for dtype in wanted]

        def composite(*operands: Any) -> Any:
            device = operands[tensors[0]].device if tensors else None
            values = function(
                *(
                    x if isinstance(x, Tensor) else _core.asarray(x, device=device)
                    for x in map(operator.call, converters, operands)
                )
            )
            # It may give an operand itself, which the result must not alias.
            if self.nout == 1:
                return _core.astype(values, results[0])
            return tuple(map(_core.astype, values, results))

        return composite

    def _call_with_keywords(
        self,
        inputs: list[Any],
        *,
        out: Any = None,
        where: ArrayLike = True,
        casting: Any = "same_kind",
        order: str | None = "K",
        dtype: DTypeLike = None,
        subok: bool = True,
        signature: Any = None,
    ) -> Result:
        name = self.__name__
        order = checked_order(order, "K")
        gives_arrays = out is ...
        outs = (None,) * self.nout if out is None or gives_arrays else out
        outs = outs if isinstance(outs, tuple) else (outs,)
        if len(outs) != self.nout:
            raise ValueError(f"{name}: `out` must have one entry for each of {self.nout} results")
        targets = [None if each is None else destination(name, each) for each in outs]
        if dtype is not None:
            if signature is not None:
                raise TypeError("cannot specify both 'signature' and 'dtype'")
            signature = (None,) * self.nin + (checked_dtype(dtype),) * self.nout
        dtypes = self.resolve_dtypes(
            (*map(_dtype_of, inputs), *(None if x is None else x.dtype for x in targets)),
            casting=casting,
            **({} if signature is None else {"signature": signature}),
        )
        if dtypes[0].kind == "O":
            dtypes = self.resolve_dtypes((numpy.dtype(int),) * self.nin + (None,))
        values = self._loop(inputs, dtypes[: self.nin], dtypes[self.nin :])(*inputs)
        values = values if self.nout > 1 else [values]

        results = []
        for value, target, given in zip(values, targets, outs, strict=True):
            if where is not True:
                value = self._masked(value, where, target, inputs)
            if target is not None:
                if self.signature is None:
                    value = _core.broadcast_to(value, target.shape)
                results.append(deliver(name, value, given, "unsafe"))
                continue
            array = asarray(value, order="F" if order == "F" else None)
            results.append(array if gives_arrays or array.shape else result(array))
        return results[0] if self.nout == 1 else tuple(results)

    def _masked(
        self, value: Tensor, where: ArrayLike, target: ndarray | None, inputs: list[Any]
    ) -> Tensor:
        if self.signature is not None:
            raise TypeError(f"{self.__name__}() got an unexpected keyword argument 'where'")
        device = device_of(target, *inputs, where) or CPU
        mask = _folds.mask_of(self.__name__, where, device)
        value = value.to(device)
        if target is None:
            return _core.where(mask, value, _core.zeros_like(value))
        return _core.where(mask, cast(value, target.dtype), target)

    def _update(self, target: ndarray, other: ArrayLike) -> ndarray:
        """A compound assignment for which a tensor's own is not right."""
        updated: ndarray = self(target, other, out=target)
        return updated

    def _check_binary(self, method: str) -> None:
        if self.signature is not None:
            raise RuntimeError(f"{method}: not defined for {self.__name__}, which has a signature")
        if (self.nin, self.nout) != (2, 1):
            raise ValueError(f"{method} only supported for binary functions with one result")

    def reduce(
        self,
        array: ArrayLike,
        axis: Any = 0,
        dtype: DTypeLike = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = MISSING,
        where: ArrayLike = True,
    ) -> Result:
        """Combines all elements along the axes."""
        self._check_binary("reduce")
        return _folds.reduce(self, array, axis, dtype, out, keepdims, initial, where)

    def accumulate(
        self, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Any = None
    ) -> Result:
        """Combines each element with all before it along an axis."""
        self._check_binary("accumulate")
        return _folds.accumulate(self, array, axis, dtype, out)

    def reduceat(
        self,
        array: ArrayLike,
        indices: ArrayLike,
        axis: int = 0,
        dtype: DTypeLike = None,
        out: Any = None,
    ) -> Result:
        """Combines the elements from each index up to the next."""
        self._check_binary("reduceat")
        return _segments.reduceat(self, array, indices, axis, dtype, out)

    def outer(self, a: ArrayLike, b: ArrayLike, /, **keywords: Any) -> Result:
        """The function of every pair, with the axes of `a` and then those of `b`."""
        if self.signature is not None:
            raise TypeError(f"outer: not defined for {self.__name__}, which has a signature")
        if self.nin != 2:
            raise ValueError("outer product only supported for binary functions")
        first, second = arrays_of(a, b)
        return self(first.reshape(first.shape + (1,) * second.ndim), second, **keywords)

    def at(self, a: Any, indices: Any, b: ArrayLike = None, /) -> None:
        """Changes `a[indices]` in place, once for each time that an element is named."""
        if self.signature is not None:
            refuse("at", f"{self.__name__}.at", "assign to the subscript")
        if self.nout > 1:
            raise ValueError("at: only ufuncs with one result are supported")
        if (b is None) != (self.nin == 1):
            raise ValueError(f"at: {self.__name__} takes {self.nin - 1} operands after the indices")
        if isinstance(a, numpy.ndarray):
            call_ufunc_on_copies(self._original, "at", (a, indices, b)[: self.nin + 1], {})
        else:
            _segments.at(self, destination("at", a), indices, b)

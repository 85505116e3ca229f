"""`vmap`, forward mode, and Jacobians. They nest with each other and with `grad`, in any order.

Wherever these take or give a tensor, nested tuples, lists and dicts of tensors serve too.
"""

import contextvars
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import _core
from ._core import Tensor
from ._scopes import nested
from ._trees import Form, NestingError, in_guise_of, mapped, matched, paired, tensors_in
from ._variables import Variables, is_array, like, with_constants_as_tensors
from .nn._module import Module

__all__ = ["hessian", "jacobian", "jvp", "vmap"]

is_in_vmap = contextvars.ContextVar("is_in_vmap", default=False)


def _with_axes(name: str, axes: Any, tree: Any, each: Callable[[int | None, Any], Any]) -> Any:
    """The tree, with `each` of an axis and the part that it is for."""

    def part(axis: Any, items: Any) -> Any:
        if axis is not None and not hasattr(axis, "__index__"):
            raise TypeError(f"vmap: {name} holds integers and None, not a {type(axis).__name__}")
        return each(None if axis is None else operator.index(axis), items)

    try:
        return paired(part, axes, tree)
    except NestingError as error:
        raise ValueError(f"vmap: {name} is {axes!r}, but {error}") from None


class _Arguments:
    """The tensors that are mapped, and their axes. What is shared is passed on as it is."""

    def __init__(self, in_axes: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._in_axes, self._args, self._kwargs = in_axes, args, kwargs
        self.tensors: list[Tensor] = []
        self.axes: list[int] = []
        self._replaced(self._add)

    def _add(self, axis: int, x: Any) -> None:
        self.tensors.append(x if isinstance(x, Tensor) else _core.asarray(x))
        self.axes.append(axis)

    def _replaced(self, each: Callable[[int, Any], Any]) -> tuple[Any, Any]:
        def leaf(axis: int, item: Any) -> Any:
            if isinstance(item, Module):
                raise TypeError(
                    "vmap: a module has no axis of examples; give it None in in_axes, or map a "
                    "dict of stacked parameters and use nn.functional_call"
                )
            return each(axis, item) if is_array(item) else item

        def part(axis: int | None, items: Any) -> Any:
            return items if axis is None else mapped(functools.partial(leaf, axis), items)

        return _with_axes("in_axes", self._in_axes, self._args, part), part(0, self._kwargs)

    def of_one(self, examples: Iterable[Tensor]) -> tuple[Any, Any]:
        rest = iter(examples)
        return self._replaced(lambda _, x: in_guise_of(x)(next(rest)))


def vmap(
    function: Callable[..., Any],
    in_axes: Any = 0,
    out_axes: Any = 0,
    *,
    axis_size: int | None = None,
) -> Callable[..., Any]:
    """A function that gives `function` of each example in its arguments, stacked.

    It calls `function` once, with tensors that have the shape of one example. `in_axes` says along
    which axis the examples lie, or with None that an argument is shared: for all arguments, or in a
    tuple for each, or nested further as they are. Keyword arguments are mapped along axis 0.
    `out_axes` does the same for the result. `axis_size` counts the examples if no argument does.

    Each example draws random numbers of its own. No branch or shape may depend on a mapped value.
    """
    if not callable(function):
        raise TypeError(f"vmap: takes a function, not a {type(function).__name__}")
    size = None if axis_size is None else operator.index(axis_size)

    @functools.wraps(function, updated=())
    def call_mapped(*args: Any, **kwargs: Any) -> Any:
        given, result = _Arguments(in_axes, args, kwargs), Form()

        def call(examples: Sequence[Tensor]) -> tuple[list[Tensor], list[int | None]]:
            axes: list[int | None] = []

            def part(axis: int | None, items: Any) -> Any:
                if axis is not None:
                    items = with_constants_as_tensors(items, given.tensors)
                axes.extend(axis for _ in tensors_in(items))
                return items

            positional, named = given.of_one(examples)
            value = _with_axes("out_axes", out_axes, function(*positional, **named), part)
            return result.take(value), axes

        outer = is_in_vmap.set(True)
        try:
            return result.filled(_core._vmap(call, (given.tensors, given.axes), size))
        finally:
            is_in_vmap.reset(outer)

    return call_mapped


def _with_auxiliary(name: str, value: Any, has_aux: bool, inputs: Sequence[Tensor]) -> Any:
    """A pair of what is differentiated and what is only passed on."""
    if has_aux and not (isinstance(value, tuple | list) and len(value) == 2):
        raise TypeError(f"{name}: with has_aux the function must give a pair")
    own, auxiliary = value if has_aux else (value, None)
    return with_constants_as_tensors(own, inputs), auxiliary


def jvp(
    function: Callable[..., Any],
    primals: Sequence[Any],
    tangents: Sequence[Any],
    *,
    has_aux: bool = False,
) -> tuple[Any, ...]:
    """Forward mode: gives `function(*primals)`, and its derivative in the direction of `tangents`.

    Those are a tuple too, nested as the primals are, in which None stands for zeros. With
    `has_aux`, `function` gives a pair, whose second item is passed on as a third result.
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError(
            "jvp: the primals and the tangents are tuples, with an item for each argument"
        )
    given, result = Variables("jvp", primals, range(len(primals))), Form()
    directions = matched(given.nested(given.tensors), tangents, "jvp", "tangents")

    def call(tensors: Sequence[Tensor]) -> list[Tensor]:
        value = function(*given.arguments(tensors))
        return result.take(_with_auxiliary("jvp", value, has_aux, given.tensors))

    with nested():
        outputs, slopes = _core._jvp(call, given.tensors, like(directions, given.tensors))
    (value, auxiliary), (slope, _) = result.filled(outputs), result.filled(slopes)
    return (value, slope, auxiliary) if has_aux else (value, slope)


def jacobian(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the derivative of each element of the result by each of the argument.

    It has the result's axes and then the argument's, and containers nest in the same order. It
    takes forward or reverse mode, whichever has fewer passes, and makes them all at once. `argnums`
    and `has_aux` are as for `grad`.
    """

    @functools.wraps(function, updated=())
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        given, result, auxiliary = Variables("jacobian", args, argnums), Form(), Form()
        counts: list[int] = []

        def call(tensors: Sequence[Tensor]) -> list[Tensor]:
            value = function(*given.arguments(tensors), **kwargs)
            own, rest = _with_auxiliary("jacobian", value, has_aux, given.tensors)
            outputs = result.take(own)
            counts.append(len(outputs))
            return outputs + auxiliary.take(rest)

        with nested():
            rows, passed_on = _core._jacobians(call, counts.pop, given.tensors)
        blocks = result.holding(map(given.nested, rows))
        return (blocks, auxiliary.filled(passed_on)) if has_aux else blocks

    return derivatives


def hessian(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """As `jacobian`, for the second derivatives, which have the argument's axes twice."""
    return jacobian(jacobian(function, argnums, has_aux=has_aux), argnums, has_aux=has_aux)

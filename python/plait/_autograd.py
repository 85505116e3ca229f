"""The scopes of recording, and functions of functions.

Wherever these take or give a tensor, nested tuples, lists and dicts of tensors serve too.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from . import _core
from ._core import Tensor
from ._scopes import Scope, nested
from ._trees import Form, mapped, matched, tensors_in
from ._types import DTypeLike

__all__ = [
    "allow_tf32",
    "autocast",
    "checkpoint",
    "custom_vjp",
    "grad",
    "no_grad",
    "value_and_grad",
    "vjp",
]

P = ParamSpec("P")
R = TypeVar("R")


def no_grad() -> Scope:
    """Within it this thread records nothing, and a leaf that is written to stays a leaf."""
    return Scope(lambda: contextlib.closing(_core._NoGrad()))


def autocast(dtype: DTypeLike | None = _core.bfloat16) -> Scope:
    """Mixed precision: within it, this thread's products and convolutions are in a 16-bit dtype.

    float64 is left alone. With None they are as written.
    """
    return Scope(lambda: contextlib.closing(_core._Autocast(dtype)))


def allow_tf32(allowed: bool = True) -> Scope:
    """Within it, float32 products and convolutions may round their operands to 11 bits.

    So may their gradients, later. That is several times faster on NVIDIA's matrix units, through
    CUDA, and changes nothing on other devices.
    """
    return Scope(lambda: contextlib.closing(_core._AllowTf32(allowed)))


def _as_tensors(tree: Any) -> Any:
    def converted(item: Any) -> Any:
        return item if item is None or hasattr(item, "_wrap") else _core.asarray(item)

    return mapped(converted, tree)


def _with_lazy_scalars(result: Any, inputs: Sequence[Any]) -> Any:
    """Of plait.numpy's arrays, a scalar with no history is NumPy's own. It needs to be a tensor."""
    if not (arrays := [x for x in tensors_in(inputs) if hasattr(x, "_wrap")]):
        return result
    return mapped(arrays[0]._lazy, result)  # type: ignore[attr-defined]


def _like(gradients: Sequence[Any], values: Sequence[Tensor]) -> list[Tensor | None]:
    """Numbers and arrays among the gradients go to their values' devices, and are weak."""
    return [
        g if g is None or isinstance(g, Tensor) else _core._operands((x, g))[1]
        for g, x in zip(gradients, values, strict=True)
    ]


def vjp(function: Callable[..., Any], *inputs: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Gives `function(*inputs)`, and a function from its gradient to a tuple of the inputs'."""
    given, result = Form(), Form()
    with nested():
        outputs, pull = _core._vjp(
            lambda tensors: result.take(
                _with_lazy_scalars(function(*given.filled(tensors)), inputs)
            ),
            given.take(_as_tensors(inputs)),
        )

    def pullback(gradient: Any) -> tuple[Any, ...]:
        gradients = _like(matched(result.filled(outputs), gradient, "vjp"), outputs)
        return tuple(given.filled(pull(gradients)))

    return result.filled(map(_core.Tensor.__copy__, outputs)), pullback


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives the value of `function`, one real number, and its gradient.

    That is with respect to the argument at `argnums`, or a tuple for several. With `has_aux`,
    `function` gives a pair, whose first item is the number. No tensor's `grad` changes, and calls
    nest to any order.
    """
    positions = [argnums] if isinstance(argnums, int) else list(argnums)

    @functools.wraps(function)
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not all(-len(args) <= position < len(args) for position in positions):
            raise TypeError(f"grad: argnums is {argnums}, but there are {len(args)} arguments")
        if len({position % len(args) for position in positions}) < len(positions):
            raise ValueError(f"grad: argnums {argnums} names an argument twice")
        given, result = Form(), Form()

        def call(tensors: Sequence[Tensor]) -> list[Tensor]:
            arguments = list(args)
            for position, argument in zip(positions, given.filled(tensors), strict=True):
                arguments[position] = argument
            value = _with_lazy_scalars(function(*arguments, **kwargs), arguments)
            if has_aux and not (isinstance(value, tuple | list) and len(value) == 2):
                raise TypeError("grad: with has_aux the function must give a pair")
            if not isinstance(number := value[0] if has_aux else value, Tensor):
                raise TypeError(f"grad: the function gave a {type(number).__name__}, not a tensor")
            return result.take(value)

        inputs = given.take(_as_tensors(tuple(args[position] for position in positions)))
        with nested():
            outputs, gradients = _core._gradients(call, inputs)
        trees = given.filled(gradients)
        return result.filled(outputs), trees[0] if isinstance(argnums, int) else trees

    return both


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """As `value_and_grad`, for the gradient alone; with `has_aux`, paired with the second item."""
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @functools.wraps(function)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, result = both(*args, **kwargs)
        return (result, value[1]) if has_aux else result

    return gradient


def custom_vjp(function: Callable[..., R], derivative: Callable[..., Any]) -> Callable[..., R]:
    """`function` with a derivative of your own. Nothing inside it is recorded.

    `derivative(inputs, output, gradient, **kwargs)` gets the tuple of positional arguments, the
    result and its gradient. It gives a tuple with a gradient, or None, for each of the arguments;
    for a lone argument the tuple may be left out.
    """

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given, result = Form(), Form()

        def backward(*tensors: Sequence[Tensor]) -> list[Tensor | None]:
            inputs, outputs, gradients = tensors
            arguments = given.filled(inputs)
            found = derivative(
                arguments, result.filled(outputs), result.filled(gradients), **kwargs
            )
            if len(arguments) == 1 and not isinstance(found, tuple):
                found = (found,)
            return _like(matched(arguments, found, "custom_vjp"), inputs)

        with nested():
            outputs = _core._custom_vjp(
                lambda inputs: result.take(
                    _with_lazy_scalars(function(*given.filled(inputs), **kwargs), args)
                ),
                backward,
                given.take(args),
            )
        return result.filled(outputs)

    return call


def checkpoint(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """Calls the function, but saves only the arguments for backward, which runs it again.

    It draws the same random numbers then. What it captures, such as a module's parameters, gets
    gradients. If that has changed by then, backward raises ValueError.
    """
    given, result = Form(), Form()

    def call(tensors: Sequence[Tensor]) -> list[Tensor]:
        positional, named = given.filled(tensors)
        return result.take(function(*positional, **named))

    with nested():
        outputs = _core._checkpoint(call, given.take((args, kwargs)))
    value: R = result.filled(outputs)
    return value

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
from ._trees import Form, matched
from ._types import DTypeLike
from ._variables import Variables, like, with_lazy_scalars

__all__ = [
    "allow_int8",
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


def allow_int8(allowed: bool = True) -> Scope:
    """Within it, products with weights in blocks may round their other operand to 8 bits.

    Each 32 elements get a scale, and integers are multiplied. Gradients stay as they are. A CPU
    with AVX2 does so in float32, and a GPU for up to three rows of floats of up to 32 bits.
    """
    return Scope(lambda: contextlib.closing(_core._AllowInt8(allowed)))


def vjp(function: Callable[..., Any], *inputs: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Gives `function(*inputs)`, and a function from its gradient to a tuple of the inputs'."""
    given, result = Variables("vjp", inputs, range(len(inputs))), Form()
    with nested():
        outputs, pull = _core._vjp(
            lambda tensors: result.take(
                with_lazy_scalars(function(*given.arguments(tensors)), inputs)
            ),
            given.tensors,
        )
    form = given.form

    def pullback(gradient: Any) -> tuple[Any, ...]:
        gradients = like(matched(result.filled(outputs), gradient, "vjp"), outputs)
        return tuple(form.filled(pull(gradients)))

    return result.filled(map(_core.Tensor.__copy__, outputs)), pullback


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives the value of `function`, one real number, and its gradient.

    That is with respect to the argument at `argnums`, or a tuple for several. With `has_aux`,
    `function` gives a pair, whose first item is the number. No tensor's `grad` changes, and calls
    nest to any order. A module's gradient is a dict of those of its trained parameters, by name.
    """

    @functools.wraps(function, updated=())
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        given, result = Variables("grad", args, argnums), Form()

        def call(tensors: Sequence[Tensor]) -> list[Tensor]:
            arguments = given.arguments(tensors)
            value = with_lazy_scalars(function(*arguments, **kwargs), arguments)
            if has_aux and not (isinstance(value, tuple | list) and len(value) == 2):
                raise TypeError("grad: with has_aux the function must give a pair")
            if not isinstance(number := value[0] if has_aux else value, Tensor):
                raise TypeError(f"grad: the function gave a {type(number).__name__}, not a tensor")
            return result.take(value)

        with nested():
            outputs, gradients = _core._gradients(call, given.tensors)
        return result.filled(outputs), given.nested(gradients)

    return both


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """As `value_and_grad`, for the gradient alone; with `has_aux`, paired with the second item."""
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @functools.wraps(function, updated=())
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
            return like(matched(arguments, found, "custom_vjp"), inputs)

        with nested():
            outputs = _core._custom_vjp(
                lambda inputs: result.take(
                    with_lazy_scalars(function(*given.filled(inputs), **kwargs), args)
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

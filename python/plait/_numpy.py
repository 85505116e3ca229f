"""Lets NumPy's own functions take tensors."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from . import _core
from ._core import Tensor
from ._trees import mapped, tensors_in

_STANDARD_NAMES = {
    "absolute": "abs",
    "conjugate": "conj",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
}


def _read_only_copy(item: Any) -> Any:
    """A write to a copy would never reach the tensor."""
    if not isinstance(item, Tensor):
        return item
    array = item.__array__()
    array.flags.writeable = False
    return array


def call_on_copies(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    # The undispatched function, since a tensor in some other container would lead back here.
    plain = getattr(function, "_implementation", function)
    result = plain(*mapped(_read_only_copy, arguments), **mapped(_read_only_copy, keywords))
    # A copy requires a gradient only while they are being recorded.
    is_recorded = any(x.__copy__().requires_grad for x in tensors_in([arguments, keywords]))
    if is_recorded and getattr(getattr(result, "dtype", None), "kind", None) in ("f", "c"):
        raise ValueError(
            f"numpy.{function.__name__} works on a copy, which no gradient can reach; use plait's "
            "own function, or detach the tensor"
        )
    return result


@lru_cache
def counterpart_of(ufunc: Any) -> Any:
    """plait's own function, or None. It serves operators too: `array + tensor` gives a tensor."""
    name = ufunc.__name__
    return getattr(_core, _STANDARD_NAMES.get(name, name.replace("arc", "a")), None)


def call_ufunc_on_copies(
    ufunc: Any, method: str, inputs: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """`array += tensor` comes here, and writes."""
    # `at` writes even to an array that is read-only.
    if method == "at" and isinstance(inputs[0], Tensor):
        return NotImplemented
    return call_on_copies(getattr(ufunc, method), inputs, keywords)

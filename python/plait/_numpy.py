"""Lets NumPy's own functions take tensors."""

from collections.abc import Callable
from typing import Any

from ._core import Tensor


def _downloaded(value: Any) -> Any:
    if isinstance(value, Tensor):
        array = value.__array__()
        # A write to the copy would never reach the tensor.
        array.flags.writeable = False
        return array
    if isinstance(value, list | tuple):
        items = [_downloaded(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def call_on_copies(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    # The undispatched function, since a tensor in some other container would lead back here.
    plain = getattr(function, "_implementation", function)
    return plain(*_downloaded(arguments), **{k: _downloaded(v) for k, v in keywords.items()})

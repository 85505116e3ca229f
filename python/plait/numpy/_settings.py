"""Printing, and the handling of floating-point errors. The settings are NumPy's own."""

from typing import Any

import numpy

from ._arguments import ArrayLike, refuse
from ._conversion import asarray

__all__ = ["array2string", "array_repr", "array_str", "errstate", "seterr"]


def array2string(a: ArrayLike, *args: Any, **kwargs: Any) -> str:
    """The elements as text, with all of NumPy's options."""
    return numpy.array2string(asarray(a).__array__(), *args, **kwargs)


def array_repr(arr: ArrayLike, *args: Any, **kwargs: Any) -> str:
    """As `repr`, with NumPy's options."""
    return numpy.array_repr(asarray(arr).__array__(), *args, **kwargs)


def array_str(a: ArrayLike, *args: Any, **kwargs: Any) -> str:
    """As `str`, with NumPy's options."""
    return numpy.array_str(asarray(a).__array__(), *args, **kwargs)


def _check_treatments(name: str, *treatments: Any) -> None:
    for each in treatments:
        if each in ("raise", "call", "print", "log"):
            refuse(
                name,
                f"way to {each!r} for floating-point errors, since kernels set no flags",
                "test the result with isfinite",
            )


def errstate(**treatments: Any) -> numpy.errstate:
    """A scope that silences or restores the warnings of scalars. Arrays never give any."""
    _check_treatments("errstate", *treatments.values())
    return numpy.errstate(**treatments)


def seterr(*treatments: Any, **named: Any) -> Any:
    """As `errstate`, from now on. It gives the old settings."""
    _check_treatments("seterr", *treatments, *named.values())
    return numpy.seterr(*treatments, **named)

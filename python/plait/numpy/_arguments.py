"""The types of arguments, and the refusal of what plait cannot do."""

import enum
from typing import Any, NoReturn, TypeAlias

import numpy

from .. import _core

ArrayLike: TypeAlias = Any
"""An array of plait's or of another library's, a number, or nested lists of those."""

DTypeLike: TypeAlias = Any
DType: TypeAlias = numpy.dtype[Any]
DeviceLike: TypeAlias = _core.Device | str | None

Result: TypeAlias = Any
"""An array, or a scalar where that would have no axes."""


class Missing(enum.Enum):
    MISSING = "<no value>"

    def __repr__(self) -> str:
        return self.value


MISSING: Any = Missing.MISSING
"""The default of a parameter for which None means something else."""

CPU = _core.Device("cpu")

PLAIT_DTYPES: dict[DType, _core.dtype] = {
    numpy.dtype(each.name): each for each in _core.device_info(CPU).dtypes if each != "bfloat16"
}


class Unsupported(TypeError):
    """Something that NumPy can do and plait cannot. NumPy's own functions then work on copies."""


def refuse(name: str, what: str, remedy: str = "use NumPy itself for this") -> NoReturn:
    raise Unsupported(f"{name}: plait.numpy has no {what}; {remedy}")


def checked_dtype(dtype: DTypeLike) -> DType:
    """NumPy's dtype for any of its spellings, with float64 for None. It is one that plait has."""
    own: DType = numpy.dtype(dtype.name if isinstance(dtype, _core.dtype) else dtype)
    if own in PLAIT_DTYPES:
        return own
    if own.kind in "iufc" and own.newbyteorder("=") in PLAIT_DTYPES:
        refuse("dtype", f"other byte order, as in {own.str}", f"use {own.name}")
    if own.kind in "fc":
        refuse("dtype", f"{own.name}", "use float64 or complex128")
    kinds = {"S": "bytes", "O": "objects", "M": "dates", "m": "durations", "V": "records"}
    remedy = "keep those in NumPy's own arrays, or in lists"
    if own.kind in "SUT":
        remedy += "; to read numbers from text, give dtype=float"
    refuse("dtype", f"arrays of {kinds.get(own.kind, 'strings')} ({own})", remedy)


def plait_dtype(dtype: DTypeLike) -> _core.dtype:
    """The same dtype, as the functions of `plait` take it."""
    return PLAIT_DTYPES[checked_dtype(dtype)]


def check_cast(name: str, source: DType, target: DType, casting: Any) -> None:
    if not numpy.can_cast(source, target, casting):
        raise TypeError(
            f"{name}: cannot cast from {source} to {target} according to the rule {casting!r}"
        )


def checked_copy(name: str, copy: Any) -> bool | None:
    """The keyword `copy`. A string such as "never" would count as True."""
    if isinstance(copy, str):
        raise ValueError(f"{name}: `copy` must be True, False or None, not {copy!r}")
    return None if copy is None else bool(copy)


def checked_order(order: str | None, default: str, allowed: str = "CFAK") -> str:
    if order is None:
        return default
    if not isinstance(order, str):
        raise TypeError(f"order must be a string, not {type(order).__name__}")
    if len(order) != 1 or order.upper() not in allowed:
        raise ValueError(f"order must be one of {', '.join(allowed)}, not {order!r}")
    return order.upper()

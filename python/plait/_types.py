"""The types that the stubs give to arguments."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias

from ._core import Tensor, dtype


class ForeignArray(Protocol):
    def __array__(self) -> Any: ...


class ForeignDType(Protocol):
    @property
    def name(self) -> str: ...


TensorLike: TypeAlias = Tensor | complex | ForeignArray | Sequence[Any]
ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
DTypeLike: TypeAlias = dtype | str | type | ForeignDType

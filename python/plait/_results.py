"""The functions whose results have several named parts."""

from typing import NamedTuple

from . import _core
from ._core import Tensor
from ._types import TensorLike


class TopKResult(NamedTuple):
    values: Tensor
    indices: Tensor


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def top_k(x: TensorLike, k: int, /, axis: int = -1, *, largest: bool = True) -> TopKResult:
    """The `k` largest elements along an axis, or smallest, in order, and where they are."""
    return TopKResult(*_core._top_k(x, k, axis, largest))


def unique_all(x: TensorLike, /) -> UniqueAllResult:
    """The distinct elements, where each first is, which one each element is, and their counts."""
    return UniqueAllResult(*_core._unique_all(x))


def unique_counts(x: TensorLike, /) -> UniqueCountsResult:
    """The distinct elements, sorted, and how often each occurs."""
    return UniqueCountsResult(*_core._unique_counts(x))


def unique_inverse(x: TensorLike, /) -> UniqueInverseResult:
    """The distinct elements, sorted, and for each element of `x` which of them it is."""
    return UniqueInverseResult(*_core._unique_inverse(x))

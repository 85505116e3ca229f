"""NumPy's names for what the standard spells otherwise."""

from collections.abc import Iterable

from . import _core
from ._core import Device, Tensor
from ._types import DTypeLike, ShapeLike, TensorLike

__all__ = ["array", "concatenate", "cumprod", "cumsum", "hstack", "ravel", "transpose", "vstack"]


def array(
    obj: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    device: Device | str | None = None,
) -> Tensor:
    """`asarray`, but a tensor is copied too."""
    return _core.asarray(obj, dtype, device=device, copy=copy)


def concatenate(arrays: Iterable[TensorLike], axis: int | None = 0) -> Tensor:
    """`concat`"""
    return _core.concat(arrays, axis=axis)


def _at_least(rank: int, arrays: Iterable[TensorLike]) -> list[Tensor]:
    """With leading axes added where they are wanting."""
    return [x.reshape((1,) * (rank - x.ndim) + x.shape) for x in _core._operands(arrays)]


def vstack(arrays: Iterable[TensorLike]) -> Tensor:
    """Joins along the first axis. A vector counts as a row."""
    return _core.concat(_at_least(2, arrays))


def hstack(arrays: Iterable[TensorLike]) -> Tensor:
    """Joins along the second axis, or vectors along their only one."""
    parts = _at_least(1, arrays)
    return _core.concat(parts, axis=1 if parts and parts[0].ndim > 1 else 0)


def ravel(x: TensorLike) -> Tensor:
    """The elements along one axis: a view if strides allow."""
    return _core.asarray(x).ravel()


def transpose(x: TensorLike, axes: ShapeLike | None = None) -> Tensor:
    """A view with the axes in the given order, or reversed."""
    return _core.asarray(x).T if axes is None else _core.permute_dims(x, axes)


def cumsum(x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """`cumulative_sum`, but with no axis it is of the flattened tensor."""
    return _core.asarray(x, dtype).cumsum(axis, dtype)


def cumprod(x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """`cumulative_prod`, but with no axis it is of the flattened tensor."""
    return _core.asarray(x, dtype).cumprod(axis, dtype)

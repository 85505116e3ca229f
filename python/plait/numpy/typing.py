"""The names of `numpy.typing`, for plait.numpy's arrays."""

from ._arguments import ArrayLike, DTypeLike
from ._array import ndarray as NDArray

__all__ = ["ArrayLike", "DTypeLike", "NDArray"]

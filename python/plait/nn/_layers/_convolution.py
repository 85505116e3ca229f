"""Convolutions, plain and transposed."""

from collections.abc import Iterable, Sequence
from typing import Any, Unpack

from ... import _nn
from ..._core import Tensor, asarray
from ..._types import ShapeLike, TensorLike
from ._base import Affine, Placement

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]


class _Sliding(Affine):
    _rank: int

    def _each(self, sizes: Any) -> tuple[int, ...]:
        """One for each axis of space."""
        is_one = getattr(sizes, "ndim", None) == 0 or not isinstance(sizes, Iterable)
        given = (sizes,) if is_one else tuple(sizes)
        return given * self._rank if len(given) == 1 else given

    @property
    def kernel_size(self) -> tuple[int, ...]:
        return self.weight.shape[2:]


class _Conv(_Sliding):
    padding_mode = "zeros"

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: ShapeLike | str = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        **placement: Unpack[Placement],
    ) -> None:
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise ValueError(
                f"{type(self).__name__}: the padding_mode is 'zeros', 'reflect', 'replicate' or "
                f"'circular', not {padding_mode!r}"
            )
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.stride, self.dilation = self._each(stride), self._each(dilation)
        self.padding = padding if isinstance(padding, str) else self._each(padding)
        self.padding_mode = padding_mode
        make = (_nn._conv1d, _nn._conv2d, _nn._conv3d)[self._rank - 1]
        state = self._first_state(make, in_channels, out_channels, kernel_size, groups, bool(bias))
        self._start(state, placement)

    def forward(self, x: TensorLike) -> Tensor:
        conv = (_nn.conv1d, _nn.conv2d, _nn.conv3d)[self._rank - 1]
        options = self.stride, self.padding, self.dilation, self.groups, self.padding_mode
        return conv(x, self.weight, self.bias, *options)


class Conv1d(_Conv):
    """See `conv1d`."""

    _rank = 1


class Conv2d(_Conv):
    """See `conv2d`."""

    _rank = 2


class Conv3d(_Conv):
    """See `conv3d`."""

    _rank = 3


class _ConvTranspose(_Sliding):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: ShapeLike = 0,
        output_padding: ShapeLike = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: ShapeLike = 1,
        **placement: Unpack[Placement],
    ) -> None:
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.stride, self.dilation = self._each(stride), self._each(dilation)
        self.padding, self.output_padding = self._each(padding), self._each(output_padding)
        make = (_nn._conv_transpose1d, _nn._conv_transpose2d, _nn._conv_transpose3d)[self._rank - 1]
        state = self._first_state(make, in_channels, out_channels, kernel_size, groups, bool(bias))
        self._start(state, placement)

    def forward(self, x: TensorLike, output_size: Sequence[int] | None = None) -> Tensor:
        """An `output_size` picks among the sizes that a plain convolution takes to the input's."""
        conv = (_nn.conv_transpose1d, _nn.conv_transpose2d, _nn.conv_transpose3d)[self._rank - 1]
        extra = self.output_padding if output_size is None else self._padding_for(x, output_size)
        options = self.stride, self.padding, extra, self.groups, self.dilation
        return conv(x, self.weight, self.bias, *options)

    def _padding_for(self, x: TensorLike, size: Sequence[int]) -> tuple[int, ...]:
        shape, rank = asarray(x).shape, self._rank
        if len(size) in (rank, len(shape)):
            axes = shape[-rank:], self.stride, self.padding, self.dilation, self.kernel_size
            extra = tuple(
                wanted - ((extent - 1) * stride - 2 * padding + dilation * (taps - 1) + 1)
                for wanted, extent, stride, padding, dilation, taps in zip(
                    size[-rank:], *axes, strict=False
                )
            )
            if all(0 <= each < stride for each, stride in zip(extra, self.stride, strict=False)):
                return extra
        raise ValueError(f"{type(self).__name__}: shape {shape} cannot give a size of {size}")


class ConvTranspose1d(_ConvTranspose):
    """See `conv_transpose1d`."""

    _rank = 1


class ConvTranspose2d(_ConvTranspose):
    """See `conv_transpose2d`."""

    _rank = 2


class ConvTranspose3d(_ConvTranspose):
    """See `conv_transpose3d`."""

    _rank = 3

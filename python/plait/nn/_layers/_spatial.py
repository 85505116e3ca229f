"""Pooling, resizing, padding and reshaping: layers with no parameters."""

from collections.abc import Sequence

from ... import _core, _nn
from ..._core import Tensor
from ..._types import TensorLike
from .._module import Module
from ._base import Applied

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "Flatten",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "PixelShuffle",
    "PixelUnshuffle",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "Unflatten",
    "Upsample",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
    "pad",
]

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def pad(
    x: TensorLike, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Pads as PyTorch does: before and after the last axis, then the one before it, and so on.

    A negative width cuts. The mode may also be 'reflect', 'replicate' or 'circular'.
    """
    x = _core.asarray(x)
    if mode not in _PAD_MODES:
        raise ValueError(f"pad: the mode is one of {list(_PAD_MODES)}, not {mode!r}")
    if value and mode != "constant":
        raise ValueError(f"pad: the mode {mode!r} takes no value")
    if mode == "circular" and min(pad, default=0) < 0:
        raise ValueError("pad: the mode 'circular' takes no negative width")
    if len(pad) % 2 or len(pad) > 2 * x.ndim:
        raise ValueError(f"pad: {tuple(pad)} are not pairs of widths for axes of {x.shape}")
    pairs = [(0, 0)] * (x.ndim - len(pad) // 2) + [*zip(pad[::2], pad[1::2], strict=True)][::-1]
    kept = []
    for (before, after), extent in zip(pairs, x.shape, strict=True):
        if -min(before, 0) - min(after, 0) > extent or (
            mode == "reflect" and max(before, after) >= max(extent, 1)
        ):
            raise ValueError(f"pad: shape {x.shape} is too small for {tuple(pad)}")
        kept.append(slice(max(-before, 0), after if after < 0 else None))
    widths = [(max(before, 0), max(after, 0)) for before, after in pairs]
    return _core.pad(x, widths, _PAD_MODES[mode], constant_values=value or 0)[tuple(kept)]


class _Pad(Module):
    """See `pad`. One number is the width on all sides."""

    _rank: int
    _mode = "constant"
    value = 0.0

    def __init__(self, padding: int | Sequence[int]) -> None:
        sides = 2 * self._rank
        self.padding = tuple(padding) if isinstance(padding, Sequence) else (padding,) * sides
        if len(self.padding) != sides:
            raise ValueError(f"{type(self).__name__}: {padding} are not {sides} widths")

    def forward(self, x: TensorLike) -> Tensor:
        return pad(x, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(padding)
        self.value = value


class ZeroPad1d(_Pad):
    _rank = 1


class ZeroPad2d(_Pad):
    _rank = 2


class ZeroPad3d(_Pad):
    _rank = 3


class ConstantPad1d(_ConstantPad):
    _rank = 1


class ConstantPad2d(_ConstantPad):
    _rank = 2


class ConstantPad3d(_ConstantPad):
    _rank = 3


class ReflectionPad1d(_Pad):
    _rank, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    _rank, _mode = 2, "reflect"


class ReflectionPad3d(_Pad):
    _rank, _mode = 3, "reflect"


class ReplicationPad1d(_Pad):
    _rank, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    _rank, _mode = 2, "replicate"


class ReplicationPad3d(_Pad):
    _rank, _mode = 3, "replicate"


class CircularPad1d(_Pad):
    _rank, _mode = 1, "circular"


class CircularPad2d(_Pad):
    _rank, _mode = 2, "circular"


class CircularPad3d(_Pad):
    _rank, _mode = 3, "circular"


class MaxPool1d(Applied, function=_nn.max_pool1d): ...


class MaxPool2d(Applied, function=_nn.max_pool2d): ...


class MaxPool3d(Applied, function=_nn.max_pool3d): ...


class AvgPool1d(Applied, function=_nn.avg_pool1d): ...


class AvgPool2d(Applied, function=_nn.avg_pool2d): ...


class AvgPool3d(Applied, function=_nn.avg_pool3d): ...


class AdaptiveMaxPool1d(Applied, function=_nn.adaptive_max_pool1d): ...


class AdaptiveMaxPool2d(Applied, function=_nn.adaptive_max_pool2d): ...


class AdaptiveMaxPool3d(Applied, function=_nn.adaptive_max_pool3d): ...


class AdaptiveAvgPool1d(Applied, function=_nn.adaptive_avg_pool1d): ...


class AdaptiveAvgPool2d(Applied, function=_nn.adaptive_avg_pool2d): ...


class AdaptiveAvgPool3d(Applied, function=_nn.adaptive_avg_pool3d): ...


class Upsample(Applied, function=_nn.interpolate): ...


class PixelShuffle(Applied, function=_nn.pixel_shuffle): ...


class PixelUnshuffle(Applied, function=_nn.pixel_unshuffle): ...


class Flatten(Applied, function=_nn.flatten): ...


class Unflatten(Applied, function=_nn.unflatten): ...

"""Normalisation."""

from typing import Unpack

from ... import _nn
from ..._core import Tensor, asarray
from ..._types import ShapeLike, TensorLike
from ._base import Affine, Placement, State

__all__ = [
    "BatchNorm",
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LayerNorm",
    "RMSNorm",
]


def _chosen(state: State, affine: bool, bias: bool) -> State:
    names = ["weight", "bias"] if bias else ["weight"]
    return {name: state[name] for name in names if affine}


class LayerNorm(Affine):
    """See `layer_norm`."""

    def __init__(
        self,
        normalized_shape: ShapeLike,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        state = self._first_state(_nn._layer_norm, normalized_shape, True)
        self.normalized_shape, self.eps = state["weight"].shape, eps
        self._start(_chosen(state, elementwise_affine, bias), placement)

    def forward(self, x: TensorLike) -> Tensor:
        return _nn.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(Affine):
    """See `rms_norm`."""

    def __init__(
        self,
        normalized_shape: ShapeLike,
        eps: float | None = None,
        elementwise_affine: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        state = self._first_state(_nn._layer_norm, normalized_shape, False)
        self.normalized_shape, self.eps = state["weight"].shape, eps
        self._start(_chosen(state, elementwise_affine, False), placement)

    def forward(self, x: TensorLike) -> Tensor:
        return _nn.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(Affine):
    """See `group_norm`."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        *,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        self.num_groups, self.num_channels, self.eps = num_groups, num_channels, eps
        state = self._first_state(_nn._group_norm, num_groups, num_channels)
        self._start(_chosen(state, affine, bias), placement)

    def forward(self, x: TensorLike) -> Tensor:
        return _nn.group_norm(x, self.num_groups, self.weight, self.bias, self.eps)


class _ChannelNorm(Affine):
    running_mean: Tensor | None = None
    running_var: Tensor | None = None
    num_batches_tracked: Tensor | None = None
    _ndims: tuple[int, ...] = ()

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        state = self._first_state(_nn._batch_norm, num_features)
        if track_running_stats:
            for name in ("running_mean", "running_var", "num_batches_tracked"):
                self.register_buffer(name, state[name])
        self._start(_chosen(state, affine, bias), placement)

    @property
    def affine(self) -> bool:
        return self.weight is not None

    @property
    def track_running_stats(self) -> bool:
        return self.running_mean is not None

    def _checked(self, x: TensorLike) -> TensorLike:
        if self._ndims and (found := asarray(x)).ndim not in self._ndims:
            wanted = " or ".join(map(str, self._ndims))
            raise ValueError(f"{type(self).__name__}: shape {found.shape} has not {wanted} axes")
        return x


class BatchNorm(_ChannelNorm):
    """See `batch_norm`. It serves any number of axes of space.

    With a momentum of None all batches count alike, and their number is waited for at each call.
    """

    def forward(self, x: TensorLike) -> Tensor:
        mean, var, count = self.running_mean, self.running_var, self.num_batches_tracked
        training = self.training or mean is None
        pace = self.momentum
        if pace is None:
            pace = 1 / (int(count) + 1) if training and count is not None else 0.0
        y = _nn.batch_norm(
            self._checked(x), mean, var, self.weight, self.bias, training, pace, self.eps
        )
        if training and count is not None:
            _nn._count_batch(count)
        return y


class BatchNorm1d(BatchNorm):
    """`BatchNorm` of (batch, channels) or (batch, channels, length)."""

    _ndims = (2, 3)


class BatchNorm2d(BatchNorm):
    """`BatchNorm` of (batch, channels, height, width)."""

    _ndims = (4,)


class BatchNorm3d(BatchNorm):
    """`BatchNorm` of (batch, channels, depth, height, width)."""

    _ndims = (5,)


class _InstanceNorm(_ChannelNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        *,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, bias=bias, **placement
        )

    def forward(self, x: TensorLike) -> Tensor:
        given = asarray(self._checked(x))
        if given.ndim == self._ndims[0]:
            return _InstanceNorm.forward(self, given[None])[0]
        mean, var = self.running_mean, self.running_var
        options = self.training or mean is None, self.momentum or 0.0, self.eps
        return _nn.instance_norm(x, mean, var, self.weight, self.bias, *options)


class InstanceNorm1d(_InstanceNorm):
    """`instance_norm` of (batch, channels, length), with or without the batch."""

    _ndims = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """`instance_norm` of (batch, channels, height, width), with or without the batch."""

    _ndims = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """`instance_norm` of (batch, channels, depth, height, width), with or without the batch."""

    _ndims = (4, 5)

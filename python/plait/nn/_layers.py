"""Modules for nn's functions. Their parameters start as PyTorch's do."""

from collections.abc import Callable
from typing import Any

from .. import _nn
from .._core import Tensor
from .._types import ShapeLike, TensorLike
from ._module import Module

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "BatchNorm",
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "Dropout",
    "Embedding",
    "LayerNorm",
    "Linear",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MultiheadAttention",
    "RMSNorm",
    "Upsample",
]


def _parameter(state: dict[str, Tensor], name: str) -> Any:
    return _nn.Parameter(state[name]) if name in state else None


class _Affine(Module):
    def _start(self, state: dict[str, Tensor], prefix: str = "") -> None:
        self.weight: Tensor = _parameter(state, prefix + "weight")
        self.bias: Tensor = _parameter(state, prefix + "bias")


class Linear(_Affine):
    """`x @ weight.T + bias`"""

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        self.in_features, self.out_features = in_features, out_features
        self._start(_nn._linear(in_features, out_features, bias))

    def forward(self, x: TensorLike) -> Tensor:
        return _nn.linear(x, self.weight, self.bias)


class _Conv(_Affine):
    _rank: int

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
    ) -> None:
        self.stride, self.padding, self.dilation, self.groups = stride, padding, dilation, groups
        first = (_nn._conv1d, _nn._conv2d, _nn._conv3d)[self._rank - 1]
        self._start(first(in_channels, out_channels, kernel_size, groups, bias))

    def forward(self, x: TensorLike) -> Tensor:
        conv = (_nn.conv1d, _nn.conv2d, _nn.conv3d)[self._rank - 1]
        return conv(
            x, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups
        )


class Conv1d(_Conv):
    """See `conv1d`."""

    _rank = 1


class Conv2d(_Conv):
    """See `conv2d`."""

    _rank = 2


class Conv3d(_Conv):
    """See `conv3d`."""

    _rank = 3


class _ConvTranspose(_Affine):
    _rank: int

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
    ) -> None:
        self.stride, self.padding, self.output_padding = stride, padding, output_padding
        self.groups, self.dilation = groups, dilation
        firsts = (_nn._conv_transpose1d, _nn._conv_transpose2d, _nn._conv_transpose3d)
        self._start(firsts[self._rank - 1](in_channels, out_channels, kernel_size, groups, bias))

    def forward(self, x: TensorLike) -> Tensor:
        conv = (_nn.conv_transpose1d, _nn.conv_transpose2d, _nn.conv_transpose3d)[self._rank - 1]
        options = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return conv(x, self.weight, self.bias, *options)


class ConvTranspose1d(_ConvTranspose):
    """See `conv_transpose1d`."""

    _rank = 1


class ConvTranspose2d(_ConvTranspose):
    """See `conv_transpose2d`."""

    _rank = 2


class ConvTranspose3d(_ConvTranspose):
    """See `conv_transpose3d`."""

    _rank = 3


class Embedding(_Affine):
    """A row of `weight` for each index."""

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None
    ) -> None:
        self.padding_idx = padding_idx
        self._start(_nn._embedding(num_embeddings, embedding_dim, padding_idx))

    def forward(self, indices: TensorLike) -> Tensor:
        return _nn.embedding(indices, self.weight, self.padding_idx)


class LayerNorm(_Affine):
    """See `layer_norm`."""

    def __init__(
        self,
        normalized_shape: ShapeLike,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
    ) -> None:
        self.normalized_shape, self.eps = normalized_shape, eps
        self._start(_nn._layer_norm(normalized_shape, bias) if elementwise_affine else {})

    def forward(self, x: TensorLike) -> Tensor:
        return _nn.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Affine):
    """See `rms_norm`."""

    def __init__(
        self, normalized_shape: ShapeLike, eps: float | None = None, elementwise_affine: bool = True
    ) -> None:
        self.normalized_shape, self.eps = normalized_shape, eps
        self._start(_nn._layer_norm(normalized_shape, False) if elementwise_affine else {})

    def forward(self, x: TensorLike) -> Tensor:
        return _nn.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class BatchNorm(_Affine):
    """See `batch_norm`. It serves any number of axes of space."""

    running_mean: Tensor | None = None
    running_var: Tensor | None = None
    num_batches_tracked: Tensor | None = None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
    ) -> None:
        self.eps, self.momentum = eps, momentum
        state = _nn._batch_norm(num_features)
        self._start(state if affine else {})
        for name in ("running_mean", "running_var", "num_batches_tracked") * track_running_stats:
            self.register_buffer(name, state[name])

    def forward(self, x: TensorLike) -> Tensor:
        mean, var = self.running_mean, self.running_var
        training = self.training or mean is None
        y = _nn.batch_norm(x, mean, var, self.weight, self.bias, training, self.momentum, self.eps)
        if training and self.num_batches_tracked is not None:
            _nn._count_batch(self.num_batches_tracked)
        return y


class Dropout(Module):
    """See `dropout`."""

    def __init__(self, p: float = 0.5) -> None:
        _nn.dropout(0.0, p, False)  # Refuses a bad probability now.
        self.p = p

    def forward(self, x: TensorLike) -> Tensor:
        return _nn.dropout(x, self.p, self.training)


class MultiheadAttention(Module):
    """See `multi_head_attention`. Shapes are (..., length, width): the batch comes first."""

    def __init__(
        self, embed_dim: int, num_heads: int, dropout: float = 0.0, bias: bool = True
    ) -> None:
        self.num_heads, self.dropout = num_heads, dropout
        state = _nn._attention(embed_dim, num_heads, dropout, bias)
        self.in_proj_weight: Tensor = _parameter(state, "in_proj_weight")
        self.in_proj_bias: Tensor = _parameter(state, "in_proj_bias")
        self.out_proj = Linear.__new__(Linear)
        self.out_proj.in_features = self.out_proj.out_features = embed_dim
        self.out_proj._start(state, "out_proj.")

    def forward(
        self,
        query: TensorLike,
        key: TensorLike | None = None,
        value: TensorLike | None = None,
        *,
        mask: TensorLike | None = None,
        causal: bool = False,
    ) -> Tensor:
        """The key is by default the query, and the value the key."""
        key = query if key is None else key
        return _nn.multi_head_attention(
            query,
            key,
            key if value is None else value,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.out_proj.weight,
            self.out_proj.bias,
            mask=mask,
            causal=causal,
            dropout=self.dropout if self.training else 0.0,
        )


class _Applied(Module):
    """Takes the arguments of its function that come after the first."""

    _function: Callable[..., Tensor]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args, self.kwargs = args, kwargs

    def __init_subclass__(cls, function: Callable[..., Tensor] | None = None) -> None:
        if function is not None:
            cls._function = staticmethod(function)
            cls.__doc__ = f"Calls `{function.__name__}` with these arguments after the first."

    def forward(self, x: TensorLike) -> Tensor:
        return self._function(x, *self.args, **self.kwargs)


class MaxPool1d(_Applied, function=_nn.max_pool1d): ...


class MaxPool2d(_Applied, function=_nn.max_pool2d): ...


class MaxPool3d(_Applied, function=_nn.max_pool3d): ...


class AvgPool1d(_Applied, function=_nn.avg_pool1d): ...


class AvgPool2d(_Applied, function=_nn.avg_pool2d): ...


class AvgPool3d(_Applied, function=_nn.avg_pool3d): ...


class AdaptiveMaxPool1d(_Applied, function=_nn.adaptive_max_pool1d): ...


class AdaptiveMaxPool2d(_Applied, function=_nn.adaptive_max_pool2d): ...


class AdaptiveAvgPool1d(_Applied, function=_nn.adaptive_avg_pool1d): ...


class AdaptiveAvgPool2d(_Applied, function=_nn.adaptive_avg_pool2d): ...


class Upsample(_Applied, function=_nn.interpolate): ...

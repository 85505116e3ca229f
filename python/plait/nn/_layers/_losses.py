"""Losses as modules. Their weights are buffers, and so are moved and saved."""

from ... import _nn
from ..._core import Tensor
from ..._types import TensorLike
from .._module import Module

__all__ = [
    "BCELoss",
    "BCEWithLogitsLoss",
    "CrossEntropyLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "MSELoss",
    "NLLLoss",
    "SmoothL1Loss",
]


class _Loss(Module):
    weight: Tensor | None = None
    pos_weight: Tensor | None = None

    def __init__(self, *, reduction: str = "mean") -> None:
        known = ["mean", "sum", "none", "batchmean"]
        if reduction not in known:
            name = type(self).__name__
            raise ValueError(f"{name}: the reduction is one of {known}, not {reduction!r}")
        self.reduction = reduction

    def _keep(self, **weights: TensorLike | None) -> None:
        for name, weight in weights.items():
            if weight is not None:
                self.register_buffer(name, weight)


class MSELoss(_Loss):
    """See `mse_loss`."""

    def forward(self, x: TensorLike, target: TensorLike) -> Tensor:
        return _nn.mse_loss(x, target, reduction=self.reduction)


class L1Loss(_Loss):
    """See `l1_loss`."""

    def forward(self, x: TensorLike, target: TensorLike) -> Tensor:
        return _nn.l1_loss(x, target, reduction=self.reduction)


class HuberLoss(_Loss):
    """See `huber_loss`."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.delta = delta

    def forward(self, x: TensorLike, target: TensorLike) -> Tensor:
        return _nn.huber_loss(x, target, reduction=self.reduction, delta=self.delta)


class SmoothL1Loss(_Loss):
    """See `smooth_l1_loss`."""

    def __init__(self, *, reduction: str = "mean", beta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.beta = beta

    def forward(self, x: TensorLike, target: TensorLike) -> Tensor:
        return _nn.smooth_l1_loss(x, target, reduction=self.reduction, beta=self.beta)


class CrossEntropyLoss(_Loss):
    """See `cross_entropy`."""

    def __init__(
        self,
        weight: TensorLike | None = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction=reduction)
        self._keep(weight=weight)
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing

    def forward(self, x: TensorLike, target: TensorLike) -> Tensor:
        return _nn.cross_entropy(
            x,
            target,
            reduction=self.reduction,
            weight=self.weight,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
        )


class NLLLoss(_Loss):
    """See `nll_loss`."""

    def __init__(
        self, weight: TensorLike | None = None, *, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction=reduction)
        self._keep(weight=weight)
        self.ignore_index = ignore_index

    def forward(self, x: TensorLike, target: TensorLike) -> Tensor:
        return _nn.nll_loss(
            x, target, reduction=self.reduction, weight=self.weight, ignore_index=self.ignore_index
        )


class BCELoss(_Loss):
    """See `binary_cross_entropy`."""

    def __init__(self, weight: TensorLike | None = None, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self._keep(weight=weight)

    def forward(self, x: TensorLike, target: TensorLike) -> Tensor:
        return _nn.binary_cross_entropy(x, target, reduction=self.reduction, weight=self.weight)


class BCEWithLogitsLoss(_Loss):
    """See `binary_cross_entropy_with_logits`."""

    def __init__(
        self,
        weight: TensorLike | None = None,
        *,
        reduction: str = "mean",
        pos_weight: TensorLike | None = None,
    ) -> None:
        super().__init__(reduction=reduction)
        self._keep(weight=weight, pos_weight=pos_weight)

    def forward(self, x: TensorLike, target: TensorLike) -> Tensor:
        return _nn.binary_cross_entropy_with_logits(
            x, target, reduction=self.reduction, weight=self.weight, pos_weight=self.pos_weight
        )


class KLDivLoss(_Loss):
    """See `kl_div`."""

    def __init__(self, *, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__(reduction=reduction)
        self.log_target = log_target

    def forward(self, x: TensorLike, target: TensorLike) -> Tensor:
        return _nn.kl_div(x, target, reduction=self.reduction, log_target=self.log_target)

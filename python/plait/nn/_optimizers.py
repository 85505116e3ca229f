"""The library's optimizers, with PyTorch's formulas and defaults."""

from .. import _nn
from ._optimizer import Optimizer, Parameters
from ._schedules import Rate

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "RMSprop"]


class SGD(Optimizer):
    """Gradient descent, with or without momentum."""

    _rule = staticmethod(_nn._sgd)
    _rule_options = ("momentum", "dampening", "weight_decay", "nesterov")

    def __init__(
        self,
        params: Parameters,
        lr: Rate = 1e-3,
        *,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(
            params,
            dict(
                lr=lr,
                momentum=momentum,
                dampening=dampening,
                weight_decay=weight_decay,
                nesterov=nesterov,
            ),
        )


class Adam(Optimizer):
    """Its weight decay is added to the gradient."""

    _rule = staticmethod(_nn._adam)
    _rule_options = ("betas", "eps", "weight_decay")

    def __init__(
        self,
        params: Parameters,
        lr: Rate = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay))


class AdamW(Optimizer):
    """Adam whose weight decay shrinks the parameters themselves."""

    _rule = staticmethod(_nn._adamw)
    _rule_options = ("betas", "eps", "weight_decay")

    def __init__(
        self,
        params: Parameters,
        lr: Rate = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay))


class RMSprop(Optimizer):
    """Divides by the root of a running mean of squared gradients."""

    _rule = staticmethod(_nn._rmsprop)
    _rule_options = ("alpha", "eps", "weight_decay", "momentum", "centered")

    def __init__(
        self,
        params: Parameters,
        lr: Rate = 1e-2,
        *,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
    ) -> None:
        super().__init__(
            params,
            dict(
                lr=lr,
                alpha=alpha,
                eps=eps,
                weight_decay=weight_decay,
                momentum=momentum,
                centered=centered,
            ),
        )


class Adagrad(Optimizer):
    """Divides by the root of the sum of all squared gradients."""

    _rule = staticmethod(_nn._adagrad)
    _rule_options = ("lr_decay", "weight_decay", "eps")

    def __init__(
        self,
        params: Parameters,
        lr: Rate = 1e-2,
        *,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        eps: float = 1e-10,
    ) -> None:
        super().__init__(params, dict(lr=lr, lr_decay=lr_decay, weight_decay=weight_decay, eps=eps))

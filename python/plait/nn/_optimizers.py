"""Optimizers and schedules.

They are Python's own classes around the library's, so that they can be copied and pickled.
"""

import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .. import _nn
from .._core import Tensor
from .._types import TensorLike

__all__ = [
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "Optimizer",
    "RMSprop",
    "Schedule",
    "cosine_schedule",
    "step_schedule",
    "warmup_schedule",
]

Rate = float | Callable[[int], float]


class Schedule:
    """A learning rate for each number of steps taken."""

    def __init__(self, make: Callable[..., Callable[[int], float]], *arguments: Any) -> None:
        make(*arguments)
        self._make, self._arguments = make, arguments

    def __call__(self, step: int) -> float:
        return self._make(*self._arguments)(step)


def step_schedule(rate: float, every: int, factor: float = 0.1) -> Schedule:
    """`rate`, times `factor` after each `every` steps."""
    return Schedule(_nn._step_schedule, rate, every, factor)


def cosine_schedule(rate: float, steps: int, last: float = 0.0) -> Schedule:
    """Half a cosine from `rate` down to `last` in `steps`, and `last` from then on."""
    return Schedule(_nn._cosine_schedule, rate, steps, last)


def warmup_schedule(after: Rate, steps: int) -> Schedule:
    """Rises evenly over `steps` to the first rate of `after`, which then begins."""
    return Schedule(_nn._warmup_schedule, after, steps)


class Optimizer:
    """Its `lr` is a number, or a function of the steps taken."""

    def __init__(
        self, make: Callable[..., _nn._Optimizer], params: Iterable[Tensor], lr: Rate, *options: Any
    ) -> None:
        parameters = [params] if isinstance(params, Tensor) else list(params)
        self._recipe = make, parameters, options
        self._engine = make(parameters, self._kept(lr), *options)

    def _kept(self, lr: Rate) -> Rate:
        """The library gets a function only weakly, since it may well be a method of our owner."""
        self._lr: Any = lr
        this = weakref.proxy(self)
        return (lambda step: this._lr(step)) if callable(lr) else lr

    def step(self) -> None:
        """Updates each parameter that has a gradient. If it raises, nothing has changed."""
        self._engine.step()

    def zero_grad(self) -> None:
        """Clears the gradients."""
        self._engine.zero_grad()

    @property
    def steps(self) -> int:
        """How many steps have been taken."""
        return self._engine.steps()

    @property
    def lr(self) -> float:
        """The learning rate of the next step."""
        return self._engine.lr()

    @lr.setter
    def lr(self, lr: Rate) -> None:
        self._engine.set_lr(self._kept(lr if callable(lr) else float(lr)))

    def state_dict(self) -> dict[str, Tensor]:
        """Its state as it is now, read-only, named by each parameter's position."""
        return {name: _nn._snapshot(x) for name, x in self._engine.state_dict().items()}

    def load_state_dict(self, values: Mapping[str, TensorLike]) -> None:
        """Raises, and changes nothing, if the state is not that of such an optimizer."""
        self._engine.load_state_dict(values)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engine": self.state_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        make, parameters, options = self._recipe
        self._engine = make(parameters, self._kept(self._lr), *options)
        self.load_state_dict(state["_engine"])


class SGD(Optimizer):
    """Gradient descent, with or without momentum."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: Rate = 1e-3,
        *,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(_nn._sgd, params, lr, momentum, dampening, weight_decay, nesterov)


class Adam(Optimizer):
    """Its weight decay is added to the gradient."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: Rate = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(_nn._adam, params, lr, betas, eps, weight_decay)


class AdamW(Optimizer):
    """Adam whose weight decay shrinks the parameters themselves."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: Rate = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(_nn._adamw, params, lr, betas, eps, weight_decay)


class RMSprop(Optimizer):
    """Divides by the root of a running mean of squared gradients."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: Rate = 1e-2,
        *,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
    ) -> None:
        super().__init__(_nn._rmsprop, params, lr, alpha, eps, weight_decay, momentum, centered)


class Adagrad(Optimizer):
    """Divides by the root of the sum of all squared gradients."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: Rate = 1e-2,
        *,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        eps: float = 1e-10,
    ) -> None:
        super().__init__(_nn._adagrad, params, lr, lr_decay, weight_decay, eps)

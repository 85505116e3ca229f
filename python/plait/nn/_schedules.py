"""Learning rates that change with the steps taken. They can be copied and pickled."""

from collections.abc import Callable
from typing import Any

from .. import _nn

__all__ = ["Schedule", "cosine_schedule", "step_schedule", "warmup_schedule"]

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

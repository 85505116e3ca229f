"""Stopping a run, and going on from there with the same bits."""

import os
from collections.abc import Mapping, Sequence

from .. import _core, _nn
from .._core import Generator, Tensor
from .._scopes import DeviceScope, FloatScope
from .._types import TensorLike
from ._module import Module
from ._optimizer import Optimizer

__all__ = ["load_checkpoint", "save_checkpoint"]


def _check(model: Module, optimizers: Sequence[Optimizer]) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"checkpoint: the model must be an nn.Module, not a {type(model).__name__}")
    if not all(isinstance(optimizer, Optimizer) for optimizer in optimizers):
        raise TypeError("checkpoint: only optimizers may follow the model")


def save_checkpoint(
    path: str | os.PathLike[str],
    model: Module,
    *optimizers: Optimizer,
    generators: Sequence[Generator] = (),
    extra: Mapping[str, TensorLike] | None = None,
    trainable_only: bool = False,
) -> None:
    """Writes one file as `save` does, atomically.

    The generator of `plait.random` is always included. `extra` is your own, such as the epoch.
    With `trainable_only` frozen parameters are left out, and loading leaves them as they are.
    """
    _check(model, optimizers)
    state = model._state()
    fixed = [*model.parameters(), *(state[name] for name in model._parts())]
    frozen = [x for x in fixed if trainable_only and not x.requires_grad]
    # Python's floats keep all of their digits.
    with DeviceScope("cpu"), FloatScope(_core.float64):
        _nn._save_checkpoint(path, state, optimizers, generators, frozen, extra or {})


def load_checkpoint(
    path: str | os.PathLike[str],
    model: Module,
    *optimizers: Optimizer,
    generators: Sequence[Generator] = (),
) -> dict[str, Tensor]:
    """Gives the extra tensors. Raises, and changes nothing, unless the file is of such a run."""
    _check(model, optimizers)
    with model._loading() as state:
        return _nn._load_checkpoint(path, state, optimizers, generators)

"""Stopping a run, and going on from there with the same bits."""

import os
from collections.abc import Mapping, Sequence

from .. import _core, _nn
from .._core import Generator, Tensor
from .._scopes import DeviceScope, FloatScope
from .._types import TensorLike
from ._module import Module
from ._optimizers import Optimizer

__all__ = ["load_checkpoint", "save_checkpoint"]


def _engines(optimizers: Sequence[Optimizer]) -> list[_nn._Optimizer]:
    if not all(isinstance(optimizer, Optimizer) for optimizer in optimizers):
        raise TypeError("checkpoint: only optimizers may follow the model")
    return [optimizer._engine for optimizer in optimizers]


def save_checkpoint(
    path: str | os.PathLike[str],
    model: Module,
    *optimizers: Optimizer,
    generators: Sequence[Generator] = (),
    extra: Mapping[str, TensorLike] | None = None,
) -> None:
    """Writes one file as `save` does, whole or not at all.

    The generator of `plait.random` is always included. `extra` is your own, such as the epoch.
    """
    # Python's floats keep all of their digits.
    with DeviceScope("cpu"), FloatScope(_core.float64):
        _nn._save_checkpoint(path, model._state(), _engines(optimizers), generators, extra or {})


def load_checkpoint(
    path: str | os.PathLike[str],
    model: Module,
    *optimizers: Optimizer,
    generators: Sequence[Generator] = (),
) -> dict[str, Tensor]:
    """Gives the extra tensors. Raises, and changes nothing, unless the file is of such a run."""
    return _nn._load_checkpoint(path, model._state(), _engines(optimizers), generators)

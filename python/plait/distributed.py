"""One program in many processes, as mpirun or srun starts it. MPI and NCCL move the data."""

import functools
import importlib
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _distributed
from ._core import Plan, Tensor
from ._distributed import DistributedError, Group
from ._einsum import Progress, _count, _plan, _taken_apart
from .nn import Module

__all__ = [
    "DistributedError",
    "Group",
    "average_gradients",
    "broadcast_parameters",
    "einsum",
    "init",
]

Group.__module__ = DistributedError.__module__ = __name__


def _end_the_job_on_uncaught_exceptions() -> None:
    """mpi4py would finalize MPI on the way out, and so wait for ranks that wait for this one."""
    report = sys.excepthook

    def hook(*exception: Any) -> None:
        report(*exception)
        if "mpi4py.MPI" in sys.modules:
            importlib.import_module("mpi4py.run").set_abort_status(1)

    sys.excepthook = hook


@functools.cache
def init() -> Group:
    """The group of all ranks; without a launcher, of this process alone.

    The first call gives each rank a GPU, its share of the cores, and its own stream in
    `plait.random`. Raises DistributedError if there is a launcher, and no MPI that works with it.
    """
    group = _distributed._init()
    if group.size > 1:
        _end_the_job_on_uncaught_exceptions()
    return group


Parameters = Module | Mapping[str, Tensor] | Iterable[Tensor]


def _named(parameters: Mapping[str, Tensor] | Iterable[Tensor]) -> dict[str, Tensor]:
    if isinstance(parameters, Mapping):
        return {str(name): x for name, x in parameters.items()}
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return {str(position): x for position, x in enumerate(listed)}


def broadcast_parameters(group: Group, model: Parameters, root: int = 0) -> None:
    """Gives every rank the values that rank `root` has: a module's parameters and buffers, or any
    tensors. They change in place."""
    if isinstance(model, Module):
        model = dict(model._tensors(buffers=(True, False)))
    _distributed._broadcast_parameters(group, _named(model), root)


def average_gradients(group: Group, model: Parameters) -> None:
    """Replaces each gradient by its mean over the ranks.

    One that only some ranks have counts as zeros on the others.
    """
    parameters = model.parameters() if isinstance(model, Module) else _named(model).values()
    _distributed._average_gradients(group, list(parameters))


def einsum(
    group: Group,
    *operands: Any,
    optimize: Plan | Sequence[Any] | bool | str = True,
    seconds: float | None = None,
    memory_limit: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Tensor:
    """`plait.einsum` of rank 0's operands, with the search and the slices shared among the ranks.

    Each gets the whole result, and in backward the whole gradients.
    """
    options = _plan(optimize), seconds, _count(memory_limit), seed, progress
    equation, tensors, output = _taken_apart(operands)
    return _distributed._einsum(group, equation, tensors, output, *options)

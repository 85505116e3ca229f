"""The arguments that a function is differentiated by, and its results."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from . import _core
from ._core import Tensor
from ._trees import Form, mapped, paired, tensors_in
from .nn._functional import with_tensors
from .nn._module import Module


def is_array(item: Any) -> bool:
    """Whether it is a number, or an array of any library's."""
    return isinstance(item, numbers.Number | Tensor) or hasattr(item, "__array__")


def like(slopes: Sequence[Any], values: Sequence[Tensor]) -> list[Tensor | None]:
    """Numbers and arrays among gradients or tangents go to their values' devices, and are weak."""
    return [
        g if g is None or isinstance(g, Tensor) else _core._operands((x, g))[1]
        for g, x in zip(slopes, values, strict=True)
    ]


def with_lazy_scalars(result: Any, inputs: Sequence[Any]) -> Any:
    """Of plait.numpy's arrays, a scalar with no history is NumPy's own. It needs to be a tensor."""
    if not (arrays := [x for x in tensors_in(inputs) if hasattr(x, "_wrap")]):
        return result
    return mapped(arrays[0]._lazy, result)  # type: ignore[attr-defined]


def with_constants_as_tensors(result: Any, inputs: Sequence[Tensor]) -> Any:
    """Numbers and others' arrays become tensors, in the guise of the first input and beside it."""

    def converted(item: Any) -> Any:
        if isinstance(item, Tensor) or not is_array(item):
            return item
        if not inputs or not hasattr(inputs[0], "_wrap"):
            return _core.asarray(item, device=inputs[0].device if inputs else None)
        from . import numpy  # noqa: PLC0415: it needs NumPy, which plait does not.

        return numpy.asarray(item, device=inputs[0].device)

    return mapped(converted, result)


class Variables:
    """The tensors in the arguments at `argnums`. A module stands for a dict of its parameters."""

    def __init__(self, name: str, args: Sequence[Any], argnums: int | Sequence[int]) -> None:
        positions = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-len(args) <= position < len(args) for position in positions):
            raise TypeError(f"{name}: argnums is {argnums}, but there are {len(args)} arguments")
        if len({position % len(args) for position in positions}) < len(positions):
            raise ValueError(f"{name}: argnums {argnums} names an argument twice")
        self._name, self._args, self._positions = name, args, positions
        self._is_one = isinstance(argnums, int)
        self._chosen = tuple(args[position] for position in positions)
        self.form = Form()
        self.tensors = self.form.take(mapped(self._as_tensors, self._chosen))

    def _as_tensors(self, item: Any) -> Any:
        if not isinstance(item, Module):
            return item if item is None or hasattr(item, "_wrap") else _core.asarray(item)
        if trained := {name: x for name, x in item.named_parameters() if x.requires_grad}:
            return trained
        raise ValueError(f"{self._name}: none of the module's parameters requires a gradient")

    def arguments(self, tensors: Iterable[Tensor]) -> list[Any]:
        """All the arguments, with these tensors in the place of the variables."""

        def restored(original: Any, part: Any) -> Any:
            return with_tensors(original, part) if isinstance(original, Module) else part

        arguments = list(self._args)
        chosen = paired(restored, self._chosen, self.form.filled(tensors))
        for position, argument in zip(self._positions, chosen, strict=True):
            arguments[position] = argument
        return arguments

    def nested(self, tensors: Iterable[Tensor]) -> Any:
        """These, nested as the variables are."""
        trees = self.form.filled(tensors)
        return trees[0] if self._is_one else trees

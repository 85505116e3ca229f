"""Calling a module with other tensors than its own.

The call goes to a copy of the module's structure. Swapping the tensors in and out again would show
them to other threads, and would hide them from a checkpoint that runs again during backward.
"""

import copy
import functools
from collections.abc import Mapping
from types import CellType, FunctionType, MethodType
from typing import Any

from .. import _core
from .._core import Tensor
from .._types import TensorLike
from ._module import Module

__all__ = ["functional_call"]


class _Replacer:
    """Rebuilds what refers to a replaced object, and leaves all else shared."""

    def __init__(self, replacements: Mapping[int, Any]) -> None:
        self._found = dict(replacements)
        self._visited: list[Any] = []  # Alive, so that no id comes twice.

    def __call__(self, value: Any) -> Any:
        if id(value) not in self._found and (parts := _parts(value)):
            self._visited.append(value)
            self._found[id(value)] = value  # It may contain itself.
            new = [self(part) for part in parts]
            if any(a is not b for a, b in zip(new, parts, strict=True)):
                self._found[id(value)] = _rebuilt(value, new)
        return self._found.get(id(value), value)


def _parts(value: Any) -> list[Any]:
    """The ways in which an attribute may lead back to a module or a tensor."""
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, FunctionType):
        return [value.__defaults__, value.__kwdefaults__, value.__closure__]
    if isinstance(value, CellType) and value != CellType():
        return [value.cell_contents]
    return []


def _rebuilt(value: Any, parts: list[Any]) -> Any:
    if isinstance(value, list | tuple):
        return getattr(type(value), "_make", type(value))(parts)
    if isinstance(value, dict):
        twin = copy.copy(value)
        twin.update(zip(value, parts, strict=True))
        return twin
    if isinstance(value, functools.partial):
        return functools.partial(parts[0], *parts[1], **parts[2])
    if isinstance(value, FunctionType):
        function = FunctionType(value.__code__, value.__globals__, None, parts[0], parts[2])
        function.__kwdefaults__ = parts[1]
        return function
    return type(value)(*parts)


def _given(module: Module, parameters: Mapping[str, TensorLike]) -> dict[int, Tensor]:
    """What takes the place of each tensor, by that tensor's id."""
    members = {
        prefix + name: x
        for prefix, owner in module._modules()
        for name, x in owner._attributes()
        if isinstance(x, Tensor)
    }
    given: dict[int, Tensor] = {}
    names: dict[int, str] = {}
    for name, value in parameters.items():
        if (own := members.get(name)) is None:
            raise ValueError(f"functional_call: the module has no tensor named {name!r}")
        first = names.setdefault(id(own), name)
        if parameters[first] is not value:
            raise ValueError(
                f"functional_call: {first!r} and {name!r} are one tied weight, but are given two "
                "tensors; give one name, as named_parameters() does"
            )
        x = (
            value
            if isinstance(value, Tensor)
            else _core.asarray(value, own.dtype, device=own.device)
        )
        if x.shape != own.shape:
            raise ValueError(
                f"functional_call: {name!r} has shape {own.shape} in the module, not {x.shape}"
            )
        given[id(own)] = x
    return given


def functional_call(
    module: Module, parameters: Mapping[str, TensorLike], /, *args: Any, **kwargs: Any
) -> Any:
    """Gives `module(*args, **kwargs)`, with these tensors in the place of those of their names.

    The others are the module's own, and one name of a tied weight is enough. The module does not
    change: what the call writes to a buffer is kept only if that buffer is among the tensors given.
    """
    if not isinstance(module, Module):
        raise TypeError(f"functional_call: takes an nn.Module, not a {type(module).__name__}")
    if not isinstance(parameters, Mapping):
        raise TypeError(
            "functional_call: takes a dict of tensors by name, such as "
            f"dict(module.named_parameters()), not a {type(parameters).__name__}"
        )
    tensors = _given(module, parameters)
    trained = {id(x) for _, x in module._tensors(buffers=())}
    for _, x in module._tensors(buffers=(True, False)):
        if id(x) not in trained and id(x) not in tensors:
            tensors[id(x)] = copy.copy(x)
    return _twin(module, tensors)(*args, **kwargs)


def with_tensors(module: Module, parameters: Mapping[str, TensorLike]) -> Module:
    """A copy of the module's structure with these tensors by name, which shares all others."""
    return _twin(module, _given(module, parameters))


def _twin(module: Module, tensors: Mapping[int, Tensor]) -> Module:
    trained = {id(x) for _, x in module._tensors(buffers=())}
    stand_ins = frozenset(id(x) for own, x in tensors.items() if own in trained)
    originals = module.modules()
    twins = {id(each): object.__new__(type(each)) for each in originals}
    replaced = _Replacer({**tensors, **twins})
    for each in originals:
        attributes = vars(twins[id(each)])
        attributes.update({name: replaced(value) for name, value in vars(each).items()})
        attributes["_stand_ins"] = stand_ins | each._stand_ins
    return twins[id(module)]

"""Lists and dicts that are modules. Their items are attributes, named by position or by key."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping, MutableSequence
from typing import Any, Self

from ... import _nn
from ..._core import Tensor
from .._module import Module

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList"]


class _Container(Module):
    # Like any module, and unlike a list or a dict, it equals only itself.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def _accepted(self, item: Any) -> Any:
        """A plain function may stand for a module."""
        if item is None or callable(item):
            return item
        raise TypeError(f"{type(self).__name__}: it holds modules, not {type(item).__name__}")


class _OfParameters(_Container):
    def _accepted(self, item: Any) -> Any:
        if item is None or (isinstance(item, Tensor) and _nn._is_parameter(item)):
            return item
        if isinstance(item, Tensor):
            return _nn.Parameter(item)
        raise TypeError(f"{type(self).__name__}: it holds tensors, not {type(item).__name__}")


class _List(_Container, MutableSequence[Any]):
    _length = 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, str(i)) for i in range(self._length))

    def _position(self, index: int) -> int:
        if not -self._length <= index < self._length:
            raise IndexError(f"{type(self).__name__}: {index} is not among {self._length} items")
        return range(self._length)[index]

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            part = type(self).__new__(type(self))
            part.extend(list(self)[index])
            return part
        return getattr(self, str(self._position(index)))

    def __setitem__(self, index: int | slice, item: Any) -> None:
        if isinstance(index, slice):
            items = list(self)
            items[index] = item
            self._refill(items)
        else:
            setattr(self, str(self._position(index)), self._accepted(item))

    def __delitem__(self, index: int | slice) -> None:
        items = list(self)
        del items[index if isinstance(index, slice) else self._position(index)]
        self._refill(items)

    def insert(self, index: int, item: Any) -> None:
        self[index:index] = [item]

    def append(self, item: Any) -> None:
        setattr(self, str(self._length), self._accepted(item))
        self._length += 1

    def add_module(self, name: str, module: Module | None) -> None:
        """Any name but the next position is refused, since iteration would pass over it."""
        if name != str(self._length):
            raise ValueError(f"{type(self).__name__}: items have no names; append {name!r}")
        self.append(module)

    def __add__(self, other: Iterable[Any]) -> Self:
        both: Self = self[:]
        both.extend(other)
        return both

    def _refill(self, items: list[Any]) -> None:
        accepted = [self._accepted(item) for item in items]
        for i in range(self._length):
            delattr(self, str(i))
        self._length = 0
        self.extend(accepted)


class _Dict(_Container, MutableMapping[str, Any]):
    def _holds(self, key: Any) -> bool:
        """Whether the key is free for an item: the module's own attributes are not."""
        is_name = isinstance(key, str) and key != "" and "." not in key
        return is_name and not key.startswith("_") and not hasattr(type(self), key)

    def __iter__(self) -> Iterator[str]:
        return iter([key for key in vars(self) if self._holds(key)])

    def __len__(self) -> int:
        return sum(map(self._holds, vars(self)))

    def __getitem__(self, key: str) -> Any:
        if not self._holds(key):
            raise KeyError(key)
        return vars(self)[key]

    def __setitem__(self, key: str, item: Any) -> None:
        if not self._holds(key):
            raise KeyError(
                f"{type(self).__name__}: {key!r} cannot be a key, which is a string with no dot "
                "or leading underscore, and not the name of a method"
            )
        setattr(self, key, self._accepted(item))

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        delattr(self, key)


class ModuleList(_List):
    """A list of modules."""

    def __init__(self, modules: Iterable[Any] | None = None) -> None:
        self.extend(() if modules is None else modules)


class ParameterList(_OfParameters, _List):
    """A list of parameters. Any other tensor is made one."""

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        self.extend(() if values is None else values)


class ModuleDict(_Dict):
    """A dict of modules, which are its attributes too."""

    def __init__(
        self, modules: Mapping[str, Any] | Iterable[tuple[str, Any]] | None = None
    ) -> None:
        self.update(modules or {})


class ParameterDict(_OfParameters, _Dict):
    """A dict of parameters, which are its attributes too. Any other tensor is made one."""

    def __init__(
        self, parameters: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] | None = None
    ) -> None:
        self.update(parameters or {})

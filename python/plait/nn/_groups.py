"""What an optimizer keeps for each group of parameters, and for each parameter."""

import copy
from collections import UserDict
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from .._core import Tensor
from ._packing import can_pack, is_plain, leaves_of


class Group(UserDict[str, Any]):
    """A group's "params" and options. Its "lr" may be given a schedule, and reads as a number."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self.data = dict(entries)
        self.steps = 0
        self._first = copy.deepcopy(self._options())

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if key != "lr" or value is None:
            return value
        return float(value(self.steps) if callable(value) else value)

    def constant_rate(self) -> float | None:
        return None if callable(self.data.get("lr")) else self.get("lr")

    def _options(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in self.data.items()
            if key not in ("params", "lr") and all(map(can_pack, leaves_of(value)))
        }

    def changes(self) -> dict[str, Any]:
        """Options are code, but those that a run has changed or added are state."""

        def is_as_at_first(key: str, value: Any) -> bool:
            both = value, self._first.get(key, self)
            return all(map(is_plain, leaves_of(both))) and bool(both[0] == both[1])

        return {k: v for k, v in self._options().items() if not is_as_at_first(k, v)}

    def with_changes(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Its entries, had the options been changed so since the start."""
        options = self._options()
        rest = {key: value for key, value in self.data.items() if key not in options}
        return rest | copy.deepcopy(self._first) | dict(changes)


class States(MutableMapping[Tensor, dict[str, Any]]):
    """A dict for each parameter, empty at first. Tensors have no hash, so they go by identity."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Tensor, dict[str, Any]]] = {}

    def __getitem__(self, parameter: Tensor) -> dict[str, Any]:
        if id(parameter) not in self._entries:
            self[parameter] = {}
        return self._entries[id(parameter)][1]

    def __setitem__(self, parameter: Tensor, state: dict[str, Any]) -> None:
        if not isinstance(parameter, Tensor):
            raise TypeError(f"optimizer: the keys of its state are parameters, not {parameter!r}")
        self._entries[id(parameter)] = parameter, state

    def __delitem__(self, parameter: Tensor) -> None:
        del self._entries[id(parameter)]

    def __contains__(self, parameter: object) -> bool:
        return id(parameter) in self._entries

    def get(self, parameter: Tensor, default: Any = None) -> Any:
        return self._entries.get(id(parameter), (parameter, default))[1]

    def setdefault(self, parameter: Tensor, default: Any = None) -> Any:
        return self._entries.setdefault(id(parameter), (parameter, default))[1]

    def __iter__(self) -> Iterator[Tensor]:
        return (parameter for parameter, _ in self._entries.values())

    def __len__(self) -> int:
        return len(self._entries)

    def __reduce__(self) -> tuple[Any, ...]:
        return States, (), None, None, iter(self._entries.values())

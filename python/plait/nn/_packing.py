"""Python's data as named tensors, so that a checkpoint can hold the state of a user's optimizer.

The tensor under the name itself is a description in JSON. Those in the data follow, under names
that lead to them, such as "own.history.0".
"""

import json
import sys
from collections import deque
from typing import Any

from .. import _core, _nn
from .._core import Device, Generator, Tensor


def _is_numpy(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray | numpy.number | numpy.bool_)


def leaves_of(value: Any) -> list[Any]:
    """All that nested containers hold, and the keys of dicts."""
    if isinstance(value, dict):
        return leaves_of(list(value.items()))
    if isinstance(value, list | tuple | deque):
        return [leaf for item in value for leaf in leaves_of(item)]
    return [value]


def is_plain(leaf: Any) -> bool:
    return leaf is None or isinstance(leaf, int | float | str)


def can_pack(leaf: Any) -> bool:
    return is_plain(leaf) or isinstance(leaf, Tensor | Generator) or _is_numpy(leaf)


def pack(data: Any, name: str, device: Device) -> dict[str, Tensor]:
    """Tensors on `device` come back on the one that `unpack` is given, and others on the CPU."""
    tensors: dict[str, Tensor] = {}

    def described(value: Any, path: str) -> Any:
        if is_plain(value):
            return value
        if isinstance(value, Generator):
            return {"kind": "generator", "seed": value.seed, "position": value.position}
        if isinstance(value, dict):
            items = [[described(k, path), described(v, f"{path}.{k}")] for k, v in value.items()]
            return {"kind": "dict", "items": items}
        if isinstance(value, list | tuple | deque):
            items = [described(item, f"{path}.{i}") for i, item in enumerate(value)]
            kind = next(each for each in (list, tuple, deque) if isinstance(value, each))
            return {"kind": kind.__name__, "items": items, "maxlen": getattr(value, "maxlen", None)}
        if not can_pack(value):
            raise TypeError(
                f"state_dict: {name + path} is a {type(value).__name__}; an optimizer's state is "
                "tensors, numbers, strings and generators, in lists, tuples, deques and dicts"
            )
        while name + path in tensors:  # The keys 1 and "1" are spelt alike.
            path += "_"
        x = value if isinstance(value, Tensor) else _core.asarray(value, device="cpu")
        tensors[name + path] = _nn._snapshot(x)
        kind_name = "numpy" if x is not value else "array" if hasattr(x, "_wrap") else "tensor"
        return {"kind": kind_name, "path": path, "moves": x.device == device}

    text = json.dumps(described(data, "")).encode()
    return {name: _nn._snapshot(_core.asarray(list(text), _core.uint8, device="cpu"))} | tensors


def unpack(values: dict[str, Tensor], name: str, device: Device) -> Any:
    """Takes its tensors out of `values`."""

    def built(part: Any) -> Any:
        if is_plain(part):
            return part
        match kind := part["kind"]:
            case "generator":
                return Generator(part["seed"], part["position"])
            case "dict":
                return {built(key): built(value) for key, value in part["items"]}
            case "list":
                return [built(item) for item in part["items"]]
            case "tuple":
                return tuple(built(item) for item in part["items"])
            case "deque":
                return deque(map(built, part["items"]), part["maxlen"])
        x = values.pop(name + part["path"]).detach()
        if kind == "numpy":
            return x.to_numpy()[()] if x.ndim == 0 else x.to_numpy()
        x = x.to(device if part["moves"] else "cpu")
        if kind == "array":
            from .. import numpy  # It takes long to import, and needs NumPy.

            return numpy.asarray(x)
        return x

    try:
        return built(json.loads(bytes(values.pop(name).tolist())))
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"optimizer: the state under '{name}' is damaged: {error!r}") from None

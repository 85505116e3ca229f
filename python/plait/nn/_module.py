"""Modules find their members among their attributes."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, Self

from .. import _core, _nn
from .._core import Device, Quantized, Tensor
from .._profiling import call_labelled
from .._types import DTypeLike, TensorLike
from ._hooks import Hooked

__all__ = ["Module", "Sequential"]

Layer = Callable[[Any], Any]


class Mismatch(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def _spread(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The modules and tensors in an attribute, which may be nested lists, tuples and dicts."""
    if isinstance(value, Module | Tensor | Quantized):
        yield name, value
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _spread(f"{name}.{key}", item)


def _key(container: Any, name: str) -> Any:
    """The position or the key that `_spread` spells so."""
    keys = container if isinstance(container, dict) else range(len(container))
    return next(key for key in keys if str(key) == name)


def _once(named: Iterator[tuple[str, Any]]) -> list[tuple[str, Any]]:
    first: dict[int, tuple[str, Any]] = {}
    for name, member in named:
        first.setdefault(id(member), (name, member))
    return list(first.values())


class Module(Hooked):
    """To define one, set layers and `Parameter`s as attributes, and write `forward`.

    They may be in lists and dicts. Setting one parameter in two places ties them.
    """

    training = True
    # Within `functional_call`, the ids of the tensors that stand in for parameters.
    _stand_ins: frozenset[int] = frozenset()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        has_hooks = self._hooks_before or self._hooks_after
        forward = self._forward_with_hooks if has_hooks else self.forward
        if _core._is_watched():
            return call_labelled(self, forward, *args, **kwargs)
        return forward(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        replaces = isinstance(old, Tensor) and isinstance(value, Tensor) and _nn._is_parameter(old)
        if replaces and not _nn._is_parameter(value):
            raise TypeError(
                f"{name} is a parameter; assign an nn.Parameter, or write to {name}[...] under "
                "no_grad()"
            )
        super().__setattr__(name, value)

    def _check_name(self, operation: str, name: str) -> None:
        if not isinstance(name, str) or not name or "." in name:
            raise ValueError(f"{operation}: a name is a string with no dot, not {name!r}")

    def register_buffer(self, name: str, x: TensorLike | None, persistent: bool = True) -> None:
        """Sets an attribute that is moved with the parameters and, if `persistent`, saved."""
        self._check_name("register_buffer", name)
        setattr(self, name, None if x is None else _core.asarray(_core.asarray(x).detach()))
        vars(self).setdefault("_buffers", {})[name] = persistent

    def register_parameter(self, name: str, x: Tensor | None) -> None:
        """Sets an attribute to a `Parameter`, or to None."""
        self._check_name("register_parameter", name)
        if x is not None and not (isinstance(x, Tensor) and _nn._is_parameter(x)):
            raise TypeError(f"register_parameter: {name} must be an nn.Parameter or None")
        setattr(self, name, x)

    def add_module(self, name: str, module: "Module | None") -> None:
        """Sets an attribute to a module, or to None."""
        self._check_name("add_module", name)
        if module is not None and not callable(module):
            raise TypeError(f"add_module: {name} is a {type(module).__name__}, and no module")
        setattr(self, name, module)

    def _attributes(self) -> Iterator[tuple[str, Any]]:
        for name, value in vars(self).items():
            if name not in self._hook_attributes:
                yield from _spread(name, value)

    def _modules(self, prefix: str = "", *outer: "Module") -> Iterator[tuple[str, "Module"]]:
        """Each under every name that it has, with a dot after it. A child may know its parent."""
        yield prefix, self
        for name, child in self._attributes():
            if isinstance(child, Module) and all(child is not each for each in (self, *outer)):
                yield from child._modules(f"{prefix}{name}.", self, *outer)

    def _tensors(self, *, buffers: tuple[bool, ...]) -> Iterator[tuple[str, Tensor]]:
        """The parameters, and the buffers whose persistence is among `buffers`."""
        for prefix, module in self._modules():
            kinds = vars(module).get("_buffers", {})
            for name, x in module._attributes():
                if isinstance(x, Tensor) and (
                    _nn._is_parameter(x) or id(x) in module._stand_ins or kinds.get(name) in buffers
                ):
                    yield prefix + name, x

    def _quantized(self) -> dict[str, Quantized]:
        return {
            prefix + name: x
            for prefix, module in self._modules()
            for name, x in module._attributes()
            if isinstance(x, Quantized)
        }

    def _replace_quantized(self, change: Callable[[str, Quantized], Quantized]) -> None:
        """Those that are tied stay so."""
        named = self._quantized()
        changed = {id(x): change(name, x) for name, x in _once(iter(named.items()))}
        for name, x in named.items():
            self._set_member(name, changed[id(x)])

    def _parts(self) -> dict[str, Tensor]:
        """Those of its quantised weights, which are saved as buffers are."""
        named = self._quantized()
        parts = {id(x): x.parts() for x in named.values()}
        return {f"{n}.{key}": part for n, x in named.items() for key, part in parts[id(x)].items()}

    def _state(self) -> dict[str, Tensor]:
        return dict(self._tensors(buffers=(True,))) | self._parts()

    @contextlib.contextmanager
    def _loading(self) -> Iterator[dict[str, Tensor]]:
        """Gives the state to load into."""
        state = self._state()
        yield state
        self._replace_quantized(
            lambda name, x: Quantized(
                x.format, {k: state[f"{name}.{k}"] for k in x.parts()}, x.dtype
            )
        )

    def _own(self, named: list[tuple[str, Tensor]]) -> list[tuple[str, Tensor]]:
        """Without those that only its children have."""
        ids = {id(x) for _, x in named}
        return _once((name, x) for name, x in self._attributes() if id(x) in ids)

    def named_modules(self) -> list[tuple[str, "Module"]]:
        """This one, and all within it."""
        return _once((prefix[:-1], module) for prefix, module in self._modules())

    def modules(self) -> list["Module"]:
        return [module for _, module in self.named_modules()]

    def named_children(self) -> list[tuple[str, "Module"]]:
        """Those that it holds itself, in lists and dicts too."""
        return _once(each for each in self._attributes() if isinstance(each[1], Module))

    def children(self) -> list["Module"]:
        return [module for _, module in self.named_children()]

    def apply(self, function: Callable[["Module"], object]) -> Self:
        """Calls `function` once with each module within it, children first, and last with it."""
        seen = {id(self)}

        def visit(module: Module) -> None:
            for _, child in module.named_children():
                if id(child) not in seen:
                    seen.add(id(child))
                    visit(child)
            function(module)

        visit(self)
        return self

    def get_submodule(self, target: str) -> "Module":
        """The module of that dotted name."""
        if (found := dict(self._modules()).get(target and target + ".")) is None:
            raise AttributeError(f"get_submodule: there is no module named {target!r}")
        return found

    def set_submodule(self, target: str, module: "Module") -> None:
        """Replaces the module of that dotted name."""
        if not target or target + "." not in dict(self._modules()):
            raise AttributeError(f"set_submodule: there is no module named {target!r}")
        self._set_member(target, module)

    def _set_member(self, target: str, value: Any) -> None:
        *path, last = target.split(".")
        owner: Any = self
        for name in path:
            owner = getattr(owner, name) if isinstance(owner, Module) else owner[_key(owner, name)]
        if isinstance(owner, Module):
            setattr(owner, last, value)
        else:
            owner[_key(owner, last)] = value

    def get_parameter(self, target: str) -> Tensor:
        """The parameter of that dotted name."""
        if (found := dict(self._tensors(buffers=())).get(target)) is None:
            raise AttributeError(f"get_parameter: there is no parameter named {target!r}")
        return found

    def named_parameters(self, *, recurse: bool = True) -> list[tuple[str, Tensor]]:
        """Its own and its children's, frozen ones too, each once."""
        # One that is also in a list, as of those to train, keeps the name that its layer gave it.
        own = {
            id(x): prefix + name
            for prefix, module in reversed(list(self._modules()))
            for name, x in reversed(vars(module).items())
        }
        named = [(own.get(id(x), name), x) for name, x in _once(self._tensors(buffers=()))]
        return named if recurse else self._own(named)

    def parameters(self, recurse: bool = True) -> list[Tensor]:
        return [x for _, x in self.named_parameters(recurse=recurse)]

    def named_buffers(self, *, recurse: bool = True) -> list[tuple[str, Tensor]]:
        """Its own and its children's, each once."""
        trained = {id(x) for _, x in self._tensors(buffers=())}
        named = _once(
            each for each in self._tensors(buffers=(True, False)) if id(each[1]) not in trained
        )
        return named if recurse else self._own(named)

    def buffers(self, recurse: bool = True) -> list[Tensor]:
        return [x for _, x in self.named_buffers(recurse=recurse)]

    def state_dict(self) -> dict[str, Tensor]:
        """The parameters' and buffers' values as they are now, read-only, which `save` takes."""
        state = self._state()
        snapshots = {id(x): _nn._snapshot(x) for x in state.values()}
        return {name: snapshots[id(x)] for name, x in state.items()}

    def load_state_dict(self, values: Mapping[str, TensorLike], strict: bool = True) -> Mismatch:
        """Gives each member the values under its name; one name of a tied weight is enough.

        Raises, and changes nothing, if a shape differs or, when `strict`, a name is missing or
        unexpected.
        """
        if isinstance(values, str | bytes | os.PathLike):
            raise TypeError("load_state_dict: takes a dict of tensors; for a file use load_weights")
        with self._loading() as state:
            return Mismatch(*_nn._load_state(state, values, strict))

    def load_weights(self, path: str | os.PathLike[str], strict: bool = True) -> Mismatch:
        """`load_state_dict` from a file, with no second copy in memory.

        So if it holds over 64 MiB of values already and reading fails midway, some have changed,
        and the error says so.
        """
        with self._loading() as state:
            return Mismatch(*_nn._load_weights(state, os.fsdecode(path), strict))

    def to(self, device: Device | DTypeLike | None = None, dtype: DTypeLike | None = None) -> Self:
        """Moves the parameters and buffers, and casts those that are floats. Optimizers follow."""
        names_dtype = isinstance(getattr(_core, str(device), None), _core.dtype)
        if dtype is None and (names_dtype or not isinstance(device, Device | str)):
            device, dtype = None, device
        for _, x in self._tensors(buffers=(True, False)):
            _nn._move(x, device, dtype)  # type: ignore[arg-type]
        self._replace_quantized(lambda _, x: x.to(device or x.device).astype(dtype or x.dtype))  # type: ignore[arg-type]
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """With False, freezes the parameters."""
        for x in self.parameters():
            x.requires_grad = requires_grad
        return self

    def zero_grad(self) -> None:
        for x in self.parameters():
            x.grad = None

    def train(self, mode: bool = True) -> Self:
        """Whether dropout drops, and batch normalisation takes the batch's statistics."""
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    def __repr__(self) -> str:
        lines = [f"  {name}: {x.dtype} {x.shape}\n" for name, x in self.named_parameters()]
        return f"{type(self).__name__}({chr(10) if lines else ''}{''.join(lines)})"


class Sequential(Module):
    """Calls modules, and plain functions such as `relu`, in turn.

    They are named by position, or by their keys if they are given as one dict.
    """

    _names: Sequence[str | None] = ()  # Of the first layers. None stands for the position.

    def __init__(self, *layers: Layer | Mapping[str, Layer]) -> None:
        self._layers: list[Layer] = []
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            for name, layer in layers[0].items():
                self.add_module(name, layer)
        else:
            self.extend(layers)  # type: ignore[arg-type]

    def _entries(self) -> list[tuple[str | None, Layer]]:
        return list(zip_longest(self._names, self._layers))

    def _refill(self, entries: list[tuple[str | None, Layer]]) -> Self:
        self._names = [name for name, _ in entries]
        self._layers = [layer for _, layer in entries]
        return self

    def _keys(self) -> list[str]:
        entries = self._entries() if "_layers" in vars(self) else []
        return [name or str(position) for position, (name, _) in enumerate(entries)]

    def _checked(self, layer: Layer) -> Layer:
        if callable(layer):
            return layer
        raise TypeError(f"Sequential: takes modules and functions, not a {type(layer).__name__}")

    def _attributes(self) -> Iterator[tuple[str, Any]]:
        if len(set(keys := self._keys())) < len(keys):
            raise ValueError(f"Sequential: a name is another layer's position, in {keys}")
        for key, layer in zip(keys, self._layers, strict=True):
            yield from _spread(key, layer)
        yield from (each for each in super()._attributes() if not each[0].startswith("_layers."))

    def __getattr__(self, name: str) -> Any:
        if name in (keys := self._keys()):
            return self._layers[keys.index(name)]
        return object.__getattribute__(self, name)  # For its error, which may be a property's.

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and name in (keys := self._keys()):
            self[keys.index(name)] = value
        else:
            super().__setattr__(name, value)

    def forward(self, x: Any) -> Any:
        for layer in self._layers:
            x = layer(x)
        return x

    def add_module(self, name: str, module: Layer | None) -> None:
        """Appends it under that name, or replaces the layer that has it."""
        if name in self._keys():
            setattr(self, name, module)
            return
        self._check_name("add_module", name)
        self._refill([*self._entries(), (name, self._checked(module))])  # type: ignore[arg-type]

    def append(self, layer: Layer) -> Self:
        self._layers.append(self._checked(layer))
        return self

    def extend(self, layers: Iterable[Layer]) -> Self:
        self._layers.extend([self._checked(layer) for layer in layers])
        return self

    def insert(self, position: int, layer: Layer) -> Self:
        entries = self._entries()
        entries.insert(position, (None, self._checked(layer)))
        return self._refill(entries)

    def __len__(self) -> int:
        return len(self._layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._layers)

    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):
            return Sequential()._refill(self._entries()[position])
        return self._layers[position]

    def __setitem__(self, position: int, layer: Layer) -> None:
        self._layers[position] = self._checked(layer)

    def __delitem__(self, position: int | slice) -> None:
        entries = self._entries()
        del entries[position]
        self._refill(entries)

"""Modules find their members among their attributes."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from .. import _core, _nn
from .._core import Device, Tensor
from .._types import DTypeLike, TensorLike

__all__ = ["Module", "Sequential"]


class Mismatch(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def _spread(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The modules and tensors in an attribute, which may be nested lists, tuples and dicts."""
    if isinstance(value, Module | Tensor):
        yield name, value
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _spread(f"{name}.{key}", item)


def _once(named: Iterator[tuple[str, Any]]) -> list[tuple[str, Any]]:
    first: dict[int, tuple[str, Any]] = {}
    for name, member in named:
        first.setdefault(id(member), (name, member))
    return list(first.values())


class Module:
    """To define one, set layers and `Parameter`s as attributes, and write `forward`.

    They may be in lists and dicts. Setting one parameter in two places ties them.
    """

    training = True
    # Within `functional_call`, the ids of the tensors that stand in for parameters.
    _stand_ins: frozenset[int] = frozenset()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError(f"{type(self).__name__} has no forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        replaces = isinstance(old, Tensor) and isinstance(value, Tensor) and _nn._is_parameter(old)
        if replaces and not _nn._is_parameter(value):
            raise TypeError(
                f"{name} is a parameter; assign an nn.Parameter, or write to {name}[...] under "
                "no_grad()"
            )
        super().__setattr__(name, value)

    def register_buffer(self, name: str, x: TensorLike, persistent: bool = True) -> None:
        """Sets an attribute that is moved with the parameters and, if `persistent`, saved."""
        setattr(self, name, _core.asarray(_core.asarray(x).detach()))
        vars(self).setdefault("_buffers", {})[name] = persistent

    def _attributes(self) -> Iterator[tuple[str, Any]]:
        for name, value in vars(self).items():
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

    def _state(self) -> dict[str, Tensor]:
        return dict(self._tensors(buffers=(True,)))

    def named_modules(self) -> list[tuple[str, "Module"]]:
        """This one, and all within it."""
        return _once((prefix[:-1], module) for prefix, module in self._modules())

    def modules(self) -> list["Module"]:
        return [module for _, module in self.named_modules()]

    def named_parameters(self) -> list[tuple[str, Tensor]]:
        """Its own and its children's, frozen ones too, each once."""
        # One that is also in a list, as of those to train, keeps the name that its layer gave it.
        own = {
            id(x): prefix + name
            for prefix, module in reversed(list(self._modules()))
            for name, x in reversed(vars(module).items())
        }
        return [(own.get(id(x), name), x) for name, x in _once(self._tensors(buffers=()))]

    def parameters(self) -> list[Tensor]:
        return [x for _, x in self.named_parameters()]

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
        return Mismatch(*_nn._load_state(self._state(), values, strict))

    def to(self, device: Device | DTypeLike | None = None, dtype: DTypeLike | None = None) -> Self:
        """Moves the parameters and buffers, and casts those that are floats. Optimizers follow."""
        names_dtype = isinstance(getattr(_core, str(device), None), _core.dtype)
        if dtype is None and (names_dtype or not isinstance(device, Device | str)):
            device, dtype = None, device
        for _, x in self._tensors(buffers=(True, False)):
            _nn._move(x, device, dtype)  # type: ignore[arg-type]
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
    """Calls modules, and plain functions such as `relu`, in turn. They are named by position."""

    def __init__(self, *layers: Callable[[Any], Any]) -> None:
        self._layers = list(layers)

    def _attributes(self) -> Iterator[tuple[str, Any]]:
        for name, member in super()._attributes():
            yield name.removeprefix("_layers."), member

    def forward(self, x: Any) -> Any:
        for layer in self._layers:
            x = layer(x)
        return x

    def append(self, layer: Callable[[Any], Any]) -> None:
        self._layers.append(layer)

    def __len__(self) -> int:
        return len(self._layers)

    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):
            return Sequential(*self._layers[position])
        return self._layers[position]

    def __setitem__(self, position: int, layer: Callable[[Any], Any]) -> None:
        self._layers[position] = layer

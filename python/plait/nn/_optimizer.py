"""What all optimizers share. They are plain Python data, and so can be copied and pickled."""

import copy
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Self

from .. import _core, _nn
from .._core import Tensor
from .._types import TensorLike
from ._groups import Group, States
from ._packing import can_pack, is_plain, leaves_of, pack, unpack
from ._schedules import Rate

__all__ = ["Optimizer"]

Parameters = Tensor | Iterable[Tensor | tuple[str, Tensor]] | Iterable[Mapping[str, Any]]

_BASE_ATTRIBUTES = ("defaults", "param_groups", "state", "_steps")


def _listed(params: Any) -> list[Any]:
    if not isinstance(params, Iterable) or isinstance(params, str | Mapping):
        raise TypeError(
            "optimizer: takes parameters, such as model.parameters(), or a list of groups; not a "
            + type(params).__name__
        )
    return [params] if isinstance(params, Tensor) else list(params)


def _rate_name(group: int) -> str:
    return f"groups.{group}.lr" if group else "lr"


def _number(value: float, dtype: _core.dtype) -> Tensor:
    return _nn._snapshot(_core.asarray(value, dtype, device="cpu"))


def _take(values: dict[str, Tensor], name: str, shape: tuple[int, ...] = ()) -> Tensor:
    if name not in values:
        raise ValueError(f"optimizer: the state has no '{name}'; it is another optimizer's")
    if (found := values[name].shape) != shape:
        raise ValueError(f"optimizer: '{name}' has shape {found} in the state, not {shape}")
    return values.pop(name).detach()


def _counted(step: Callable[..., Any]) -> Callable[..., Any]:
    """A subclass's own `step`, followed by what the library's does at its end."""

    @functools.wraps(step)
    def counted(self: "Optimizer", /, *args: Any, **kwargs: Any) -> Any:
        before = self.steps
        result = step(self, *args, **kwargs)
        self.steps = before + 1
        # Pending updates would keep the old values and the gradients alive.
        values = leaves_of([self.parameters(), list(self.state.values())])
        _core.eval(*(x for x in values if isinstance(x, Tensor)))
        return result

    return counted


class Optimizer:
    """Trains parameters, or groups of them: dicts of "params" and of options that differ.

    To define one, pass the default options to this constructor, and write `step` over
    `param_groups` and `state[parameter]`. Both are saved, as are attributes that hold only data.
    """

    # The library's formula, if the class has one, and the options that it takes.
    _rule: ClassVar[Any] = None
    _rule_options: ClassVar[tuple[str, ...]] = ()

    def __init__(self, params: Parameters, defaults: Mapping[str, Any] | None = None) -> None:
        self.defaults = dict(defaults or {})
        self.param_groups: list[Group] = []
        self.state = States()
        self._steps = 0
        given = _listed(params)
        for group in given if given and isinstance(given[0], Mapping) else [{"params": given}]:
            self.add_param_group(group)
        if not self.parameters():
            raise ValueError("optimizer: there are no parameters")

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls._rule is None and "step" in vars(cls):
            cls.step = _counted(cls.step)  # type: ignore[method-assign]

    def add_param_group(self, group: Mapping[str, Any]) -> None:
        """Its options are by default the optimizer's, and its schedule goes by `steps`."""
        if not isinstance(group, Mapping) or "params" not in group:
            raise TypeError('optimizer: a group is a dict with its parameters under "params"')
        entries = self.defaults | dict(group.data if isinstance(group, Group) else group)
        elsewhere = {id(x) for x in self.parameters()}
        parameters: dict[int, Tensor] = {}
        for item in _listed(entries["params"]):
            x = item[1] if isinstance(item, tuple) and len(item) == 2 else item
            if not isinstance(x, Tensor):
                raise TypeError(f"optimizer: trains tensors, not a {type(x).__name__}")
            _nn._check_is_leaf(x, len(elsewhere) + len(parameters))
            if id(x) in elsewhere:
                raise ValueError(f"optimizer: a parameter of shape {x.shape} is in two groups")
            parameters[id(x)] = x
        added = Group(entries | {"params": list(parameters.values())})
        self._check_options(added)
        added.steps = self.steps
        self.param_groups.append(added)

    def _check_options(self, group: Group) -> None:
        if (rate := group.constant_rate()) is not None and not rate >= 0:
            raise ValueError(f"optimizer: the learning rate is {rate}, not zero or more")
        self._rule_of(group)
        if "_rule" not in vars(type(self)):
            return  # A subclass may have options of its own.
        for key, value in group.data.items():
            if key != "params" and key not in self.defaults and not isinstance(value, str):
                raise ValueError(
                    f"{type(self).__name__}: a group has {key!r}, but the options are "
                    f"{', '.join(self.defaults)}; add notes of your own to param_groups afterwards"
                )

    def _rule_of(self, group: Mapping[str, Any]) -> _nn._Rule | None:
        options = [group[name] for name in self._rule_options]
        try:
            return self._rule and self._rule(*options)  # type: ignore[no-any-return]
        except TypeError:
            named = dict(zip(self._rule_options, options, strict=True))
            raise TypeError(f"{type(self).__name__}: one of {named} has a wrong type") from None

    def parameters(self) -> list[Tensor]:
        """Those of all groups, in the order given."""
        return [x for group in self.param_groups for x in group["params"]]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates each parameter that has a gradient. If it raises, nothing has changed.

        A `closure` is called first, and its result is given.
        """
        if self._rule is None:
            raise TypeError(f"{type(self).__name__} has no step method")
        loss = None if closure is None else closure()
        targets = []
        for group in self.param_groups:
            rule, lr = self._rule_of(group.data), float(group["lr"])
            targets += [(rule, lr, x, self.state[x]) for x in group["params"]]
        _nn._take_step(targets)
        self.steps += 1
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clears the gradients, or else makes them zeros."""
        for x in self.parameters():
            x.grad = None if set_to_none or x.grad is None else _core.zeros_like(x)

    @property
    def steps(self) -> int:
        """How many steps have been taken."""
        return self._steps

    @steps.setter
    def steps(self, count: int) -> None:
        self._steps = count
        for group in self.param_groups:
            group.steps = count

    @property
    def lr(self) -> float:
        """The first group's rate in the next step. A number or a schedule sets that of all."""
        rate: float = self.param_groups[0]["lr"]
        return rate

    @lr.setter
    def lr(self, lr: Rate) -> None:
        for group in self.param_groups:
            group["lr"] = lr if callable(lr) else float(lr)

    def _inner(self) -> dict[str, "Optimizer"]:
        """Those that it wraps, by the prefixes of their state."""
        return {f"inner.{k}.": v for k, v in vars(self).items() if isinstance(v, Optimizer)}

    def _data_attributes(self) -> dict[str, Any]:
        """Those with arrays of their own, or with plain data alone. The others are code."""
        trained = {id(x) for x in self.parameters()}

        def is_data(name: str, leaves: list[Any]) -> bool:
            arrays = [x for x in leaves if can_pack(x) and not is_plain(x) and id(x) not in trained]
            if all(id(x) not in trained for x in leaves):
                return bool(arrays) or all(map(is_plain, leaves))
            if not all(isinstance(x, Tensor) and _nn._is_parameter(x) for x in arrays):
                raise TypeError(
                    f"state_dict: {name} mixes parameters with arrays of the optimizer's own, and "
                    "cannot be saved; keep those in state[parameter]"
                )
            return False

        return {
            name: value
            for name, value in vars(self).items()
            if name not in _BASE_ATTRIBUTES and is_data(name, leaves_of(value))
        }

    def state_dict(self) -> dict[str, Tensor]:
        """Its state as it is now, read-only, named by each parameter's position."""
        values = {"steps": _number(self.steps, _core.int64)}
        for i, group in enumerate(self.param_groups):
            if (rate := group.constant_rate()) is not None:
                values[_rate_name(i)] = _number(rate, _core.float64)
        for position, x, names in self._slots(self.param_groups):
            own = dict(self.state.get(x, {}))
            steps = own.pop("step", 0) if self._rule else 0
            values[f"{position}.step"] = _number(steps, _core.int64)
            for name in names if steps else ():
                value = own.pop(name) if name in own else _nn._first_state(x)
                values[f"{position}.{name}"] = _nn._snapshot(value)
            if own:
                values |= pack(own, f"{position}.own", x.device)
        changes = [group.changes() for group in self.param_groups]
        if (attributes := self._data_attributes()) or any(changes) or self._rule is None:
            data = {"attributes": attributes, "groups": changes, "has_rule": bool(self._rule)}
            values |= pack(data, "own", self.parameters()[0].device)
        for prefix, inner in self._inner().items():
            values |= {prefix + name: x for name, x in inner.state_dict().items()}
        return values

    def _slots(self, groups: Iterable[Mapping[str, Any]]) -> list[tuple[int, Tensor, list[str]]]:
        """Each parameter with its position, and the names of the state that its rule keeps."""
        slots: list[tuple[int, Tensor, list[str]]] = []
        for group in groups:
            names = rule.names if (rule := self._rule_of(group)) else []
            slots += [(len(slots) + i, x, names) for i, x in enumerate(group["params"])]
        return slots

    def load_state_dict(self, values: Mapping[str, TensorLike]) -> None:
        """Raises, and changes nothing, if the state is not that of such an optimizer."""
        rest = {
            name: x if isinstance(x, Tensor) else _core.asarray(x, device="cpu")
            for name, x in values.items()
        }
        steps = int(_take(rest, "steps"))
        own = unpack(rest, "own", self.parameters()[0].device) if "own" in rest else {}
        if own.get("has_rule", True) != bool(self._rule):
            raise ValueError("optimizer: the state is another kind of optimizer's")
        groups = self._loaded_groups(rest, own.get("groups", [{}] * len(self.param_groups)))
        states = [(slot[1], self._loaded_state(rest, *slot)) for slot in self._slots(groups)]
        sections = {
            prefix: {
                k.removeprefix(prefix): rest.pop(k) for k in list(rest) if k.startswith(prefix)
            }
            for prefix in self._inner()
        }
        if rest:
            raise ValueError(f"optimizer: it has no '{min(rest)}'; the state is another's")
        for prefix, inner in self._inner().items():
            inner.load_state_dict(sections[prefix])
        for group, entries in zip(self.param_groups, groups, strict=True):
            group.data = entries
        self.state.update(states)
        self.steps = steps
        vars(self).update(own.get("attributes", {}))

    def _loaded_groups(self, rest: dict[str, Tensor], changes: list[Any]) -> list[dict[str, Any]]:
        if len(changes) != len(self.param_groups):
            raise ValueError(f"optimizer: the state is that of one with {len(changes)} groups")
        groups = [each.with_changes(changes[i]) for i, each in enumerate(self.param_groups)]
        for i, entries in enumerate(groups):
            if _rate_name(i) in rest:
                rate = float(_take(rest, _rate_name(i)))
                entries["lr"] = entries["lr"] if callable(entries.get("lr")) else rate
        return groups

    def _loaded_state(
        self, rest: dict[str, Tensor], position: int, x: Tensor, names: list[str]
    ) -> dict[str, Any]:
        steps, like = int(_take(rest, f"{position}.step")), _nn._first_state(x)
        state: dict[str, Any] = {"step": steps} if steps else {}
        for name in names:
            if steps or f"{position}.{name}" in rest:
                value = _take(rest, f"{position}.{name}", like.shape)
                state[name] = _core.asarray(value, like.dtype, device=like.device)
        if (own := f"{position}.own") in rest:
            state |= unpack(rest, own, x.device)
        return state

    def __copy__(self) -> Self:
        """It has a state of its own, and the same parameters."""
        code = [x for x in leaves_of(list(vars(self).values())) if callable(x)]
        rates = [group.data.get("lr") for group in self.param_groups]
        return copy.deepcopy(self, {id(x): x for x in (*self.parameters(), *code, *rates)})

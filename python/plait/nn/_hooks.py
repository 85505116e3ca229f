"""Functions that run before and after a module's `forward`."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self


class _Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool
    always_call: bool


class HookHandle:
    """Removes its hook when told to, or at the end of a `with` block."""

    def __init__(self, hooks: dict[object, _Hook], key: object) -> None:
        self._hooks, self._key = hooks, key

    def remove(self) -> None:
        self._hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Hooked:
    """The part of `Module` that keeps and runs its hooks."""

    # A module gets dicts of its own with its first hooks.
    _hooks_before: dict[object, _Hook] | None = None
    _hooks_after: dict[object, _Hook] | None = None
    _hook_attributes = ("_hooks_before", "_hooks_after")

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError(f"{type(self).__name__} has no forward method")

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Has each call begin with `hook(module, args)`, which gives None or other arguments.

        With `with_kwargs` it is `hook(module, args, kwargs)`, and gives None or such a pair.
        """
        if not callable(hook):
            raise TypeError("register_forward_pre_hook: the hook must be a function")
        return self._add_hook("_hooks_before", _Hook(hook, with_kwargs, False), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookHandle:
        """Has each call end with `hook(module, args, output)`, which gives None or another output.

        With `with_kwargs`, those come before the output. With `always_call` it runs even if the
        call raises.
        """
        if not callable(hook):
            raise TypeError("register_forward_hook: the hook must be a function")
        return self._add_hook("_hooks_after", _Hook(hook, with_kwargs, always_call), prepend)

    def _add_hook(self, attribute: str, hook: _Hook, prepend: bool) -> HookHandle:
        hooks, key = vars(self).setdefault(attribute, {}), object()
        others = list(hooks) if prepend else []
        hooks[key] = hook
        for other in others:
            hooks[other] = hooks.pop(other)
        return HookHandle(hooks, key)

    def _forward_with_hooks(self, /, *args: Any, **kwargs: Any) -> Any:
        def run(hook: _Hook) -> Any:
            return hook.function(self, args, *[kwargs] * hook.with_kwargs, output)

        output, after = None, None
        try:
            for hook in _in_turn(self._hooks_before):
                given = hook.function(self, args, *[kwargs] * hook.with_kwargs)
                if given is not None:
                    args, kwargs = (
                        _as_pair(given) if hook.with_kwargs else (_as_args(given), kwargs)
                    )
            output = self.forward(*args, **kwargs)
            for hook in (after := _in_turn(self._hooks_after)):
                if (given := run(hook)) is not None:
                    output = given
        except Exception:
            for hook in after or _in_turn(self._hooks_after):
                if hook.always_call:
                    run(hook)
            raise
        return output


def _in_turn(hooks: dict[object, _Hook] | None) -> Iterator[_Hook]:
    """As they are now: a hook may add or remove others."""
    return iter(list(hooks.values()) if hooks else [])


def _as_args(given: Any) -> tuple[Any, ...]:
    return given if isinstance(given, tuple) else (given,)


def _as_pair(given: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if not (isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], dict)):
        raise TypeError("register_forward_pre_hook: with_kwargs, it gives None or (args, kwargs)")
    return _as_args(given[0]), given[1]

"""Tensors in nested tuples, lists and dicts."""

from collections.abc import Callable, Iterable
from typing import Any

from ._core import Tensor


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nesting, with `function` of each thing that is no tuple, list or dict."""
    if isinstance(tree, dict):
        return {key: mapped(function, item) for key, item in tree.items()}
    if not isinstance(tree, list | tuple):
        return function(tree)
    items = [mapped(function, item) for item in tree]
    return getattr(type(tree), "_make", type(tree))(items)


class NestingError(ValueError):
    """Its message ends a sentence."""


def paired(function: Callable[[Any, Any], Any], pattern: Any, tree: Any) -> Any:
    """The nesting of `tree`, with `function` of each leaf of `pattern` and the part beside it."""
    if isinstance(pattern, dict):
        if not isinstance(tree, dict) or tree.keys() != pattern.keys():
            raise NestingError(f"there is {_described(tree)} in the place of {_described(pattern)}")
        return {key: paired(function, pattern[key], item) for key, item in tree.items()}
    if not isinstance(pattern, list | tuple):
        return function(pattern, tree)
    if not isinstance(tree, list | tuple) or len(tree) != len(pattern):
        raise NestingError(f"there is {_described(tree)} in the place of {_described(pattern)}")
    items = [paired(function, *pair) for pair in zip(pattern, tree, strict=True)]
    return getattr(type(tree), "_make", type(tree))(items)


def _described(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict of {list(tree)}"
    name = type(tree).__name__
    return f"a {name} of {len(tree)}" if isinstance(tree, list | tuple) else f"a {name}"


def matched(pattern: Any, tree: Any, name: str, what: str = "gradients") -> list[Any]:
    """What `tree` has in the place of each tensor of `pattern`. None stands for any part."""
    if isinstance(pattern, Tensor):
        return [tree]
    if isinstance(pattern, dict):
        keys: Iterable[Any] = pattern
        fits = isinstance(tree, dict) and tree.keys() == pattern.keys()
    elif isinstance(pattern, list | tuple):
        keys = range(len(pattern))
        fits = isinstance(tree, list | tuple) and len(tree) == len(pattern)
    else:
        return []
    if tree is None:
        return [None] * len(tensors_in(pattern))
    if not fits:
        raise ValueError(f"{name}: the {what} are not nested as the values are")
    return [item for key in keys for item in matched(pattern[key], tree[key], name, what)]


def tensors_in(tree: Any) -> list[Tensor]:
    found: list[Tensor] = []
    mapped(lambda item: found.append(item) if isinstance(item, Tensor) else None, tree)
    return found


def in_guise_of(like: Any) -> Callable[[Tensor], Any]:
    """What makes a tensor one of plait.numpy's arrays or scalars, if `like` is one."""
    return getattr(like, "_wrap", lambda same: same)


class _Hole:
    """Stands for a tensor, or for one of plait.numpy's arrays or scalars."""

    def __init__(self, tensor: Tensor) -> None:
        self.wrap = in_guise_of(tensor)


class Form:
    """A tree without its tensors, which it must not keep alive."""

    def __init__(self, tree: Any = None) -> None:
        self.take(tree)

    def take(self, tree: Any) -> list[Tensor]:
        """Becomes the form of `tree`, and returns the tensors."""
        self._tree = mapped(lambda item: _Hole(item) if isinstance(item, Tensor) else item, tree)
        return tensors_in(tree)

    def filled(self, tensors: Iterable[Tensor]) -> Any:
        rest = iter(tensors)
        return mapped(
            lambda item: item.wrap(next(rest)) if isinstance(item, _Hole) else item, self._tree
        )

    def holding(self, items: Iterable[Any]) -> Any:
        """The same, with anything in the place of each tensor."""
        rest = iter(items)
        return mapped(lambda item: next(rest) if isinstance(item, _Hole) else item, self._tree)

"""Settings of this thread that hold within a `with` block, or within a decorated function.

The library's guards each restore what they found, so they must end in the reverse order of their
start. Generators and coroutines leave their blocks in any order. So each thread has a stack of
guards, and to take one out of the middle those above it are ended and started again.
"""

import contextlib
import functools
import inspect
import sys
import threading
import types
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

from . import _core
from ._core import Device
from ._types import DTypeLike

F = TypeVar("F", bound=Callable[..., Any])
Guard = AbstractContextManager[object]
MakeGuard = Callable[[], Guard]


class _Block:
    """One entry into a scope."""

    def __init__(self, make_guard: MakeGuard) -> None:
        self.make_guard = make_guard
        self.is_open = True


class _Stack(threading.local):
    def __init__(self) -> None:
        self.blocks: list[_Block] = []
        self.guards: list[Guard] = []
        self.floor = 0  # The blocks below it cannot end yet.
        self.is_changing = False

    def push(self, blocks: list[_Block]) -> None:
        was_changing, self.is_changing = self.is_changing, True
        try:
            for block in blocks:
                guard = block.make_guard()
                guard.__enter__()
                self.guards.append(guard)
                self.blocks.append(block)
        finally:
            self.is_changing = was_changing

    def pop_from(self, depth: int) -> list[_Block]:
        was_changing, self.is_changing = self.is_changing, True
        popped = self.blocks[depth:]
        del self.blocks[depth:]
        while len(self.guards) > depth:
            self.guards.pop().__exit__(None, None, None)
        self.is_changing = was_changing
        return popped

    def drop_closed(self) -> None:
        # The garbage collector may close a generator in the middle of a change.
        depth = self.floor
        while not self.is_changing and depth < len(self.blocks):
            if self.blocks[depth].is_open:
                depth += 1
            else:
                self.push([block for block in self.pop_from(depth) if block.is_open])
                depth = self.floor


_stack = _Stack()


@contextlib.contextmanager
def nested(blocks: list[_Block] | None = None) -> Iterator[None]:
    """Holds `blocks`, and afterwards leaves in that list those that are open within.

    Outer blocks that close meanwhile end afterwards. Calls of the library that save and restore the
    settings themselves, around a function of the user's, need that.
    """
    inner = [] if blocks is None else blocks
    outer_floor = _stack.floor
    floor = _stack.floor = len(_stack.blocks)
    try:
        _stack.push([block for block in inner if block.is_open])
        yield
    finally:
        inner[:] = _stack.pop_from(floor)
        _stack.floor = outer_floor
        _stack.drop_closed()


@types.coroutine
def _resumed(steps: Any, blocks: list[_Block]) -> Generator[Any, Any, Any]:
    """As `yield from steps`, with `blocks` held only while it runs."""
    resume, argument = steps.send, None
    while True:
        try:
            with nested(blocks):
                # In a list, so that no variable holds a tensor while the caller has it.
                yielded = [resume(argument)]
        except StopIteration as end:
            return end.value
        try:
            resume, argument = steps.send, (yield yielded.pop())
        except GeneratorExit:
            with nested(blocks):
                steps.close()
            raise
        except BaseException as error:
            resume, argument = steps.throw, error


def _first_step(items: AsyncGenerator[Any, Any]) -> Any:
    """Hides the generator from the event loop, which would close it apart from its wrapper."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return items.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _covered_generator(start: Callable[..., Any], make_guard: MakeGuard) -> Callable[..., Any]:
    def covered(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _resumed(start(*args, **kwargs), [_Block(make_guard)]))

    return covered


def _covered_coroutine(start: Callable[..., Any], make_guard: MakeGuard) -> Callable[..., Any]:
    async def covered(*args: Any, **kwargs: Any) -> Any:
        return await _resumed(start(*args, **kwargs), [_Block(make_guard)])

    return covered


def _covered_async_generator(
    start: Callable[..., Any], make_guard: MakeGuard
) -> Callable[..., Any]:
    async def covered(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        items, blocks = start(*args, **kwargs), [_Block(make_guard)]
        step = _first_step(items)
        while True:
            try:
                yielded = [await _resumed(step, blocks)]
            except StopAsyncIteration:
                return
            try:
                step = items.asend((yield yielded.pop()))
            except GeneratorExit:
                await _resumed(items.aclose(), blocks)
                raise
            except BaseException as error:
                step = items.athrow(error)

    return covered


# How to tell such a function, the type of its result, and how to cover its body.
_SUSPENDING = (
    (inspect.isgeneratorfunction, types.GeneratorType, _covered_generator),
    (inspect.iscoroutinefunction, types.CoroutineType, _covered_coroutine),
    (inspect.isasyncgenfunction, types.AsyncGeneratorType, _covered_async_generator),
)


class Scope:
    """A context manager, and a decorator.

    As a decorator it covers the body of a generator or a coroutine too, and leaves the caller its
    own settings while that body is suspended.
    """

    def __init__(self, make_guard: MakeGuard) -> None:
        self._make_guard = make_guard
        self._entered: list[_Block] = []

    def __enter__(self) -> None:
        block = _Block(self._make_guard)
        _stack.push([block])
        self._entered.append(block)

    def __exit__(self, *exception: object) -> None:
        # Threads may share a scope, and a generator may end on another thread than it began on.
        own = [block for block in self._entered[:] if block in _stack.blocks]
        block = (own or self._entered)[-1]
        self._entered.remove(block)
        block.is_open = False
        _stack.drop_closed()

    def __call__(self, function: F) -> F:
        for is_kind, _, cover in _SUSPENDING:
            if is_kind(function):
                return cast(F, functools.wraps(function)(cover(function, self._make_guard)))

        @functools.wraps(function)
        def covered(*args: Any, **kwargs: Any) -> Any:
            with self:
                result = function(*args, **kwargs)
            # Another decorator may have hidden what kind of function this is.
            for _, kind, cover in _SUSPENDING:
                if isinstance(result, kind):
                    return cover(lambda: result, self._make_guard)()
            return result

        return cast(F, covered)


class DeviceScope(Scope):
    """Sets this thread's default device within a `with` block, or a decorated function."""

    def __init__(self, device: Device | str, /) -> None:
        super().__init__(functools.partial(_core._DeviceScope, Device(device)))


class FloatScope(Scope):
    """Sets this thread's default float within a `with` block, or a decorated function."""

    def __init__(self, dtype: DTypeLike, /) -> None:
        super().__init__(functools.partial(_core._FloatScope, dtype))

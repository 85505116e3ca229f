"""Finding what is slow, and where a NaN comes from."""

import functools
import linecache
import opcode
import operator
import os
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Literal, Self

from . import _core
from ._core import Place, ProfileRow, Tensor
from ._scopes import Scope

__all__ = ["detect_anomaly", "explain", "label", "profile"]


class profile:
    """Times every kernel within a `with` block, on all threads and devices.

    Meanwhile kernels run one at a time, and each is waited for. Printing it gives `table()`.
    """

    def __init__(self) -> None:
        self._run: _core._Profile | None = None

    def __enter__(self) -> Self:
        if self._run is not None:
            raise ValueError("profile: it has been used already; make a new one")
        self._run = _core._Profile()
        return self

    def __exit__(self, *exception: object) -> None:
        self._started().stop()

    def _started(self) -> _core._Profile:
        if self._run is None:
            raise ValueError("profile: it has not begun; write `with profile() as p:`")
        return self._run

    def rows(self) -> list[ProfileRow]:
        """The slowest first. A device's limits are measured when they are first needed."""
        return self._started().rows()

    def table(self, most: int = 20) -> str:
        """The first `most` rows, and how the times and the limits were found."""
        if not hasattr(most, "__index__"):
            raise TypeError(f"profile: the number of rows must be an integer, not {most!r}")
        return self._started().table(max(-(2**31), min(operator.index(most), 2**31 - 1)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a Chrome trace, which Perfetto opens."""
        if not isinstance(path, str | bytes | os.PathLike) or "\0" in os.fsdecode(path):
            raise TypeError(f"save: a trace needs a path, not {path!r}")
        self._started().save(os.fsdecode(path))

    def __repr__(self) -> str:
        return "<profile that has not begun>" if self._run is None else self.table()


def _spelled(name: str) -> str:
    """A name may hold surrogates, which UTF-8 cannot."""
    return name.encode(errors="backslashreplace").decode()


class label(Scope):
    """Names the operations within a `with` block, or a decorated function. Labels nest."""

    def __init__(self, name: str, /) -> None:
        if not isinstance(name, str):
            raise TypeError(f"label: a name must be a string, not {name!r}")
        super().__init__(functools.partial(_core._Label, _spelled(name)))


class _Callers(threading.local):
    names: dict[int, str]  # Of the modules within the innermost one that its caller does not hold.
    current = ""

    def __init__(self) -> None:
        self.names = {}


_callers = _Callers()


def call_labelled(module: Any, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls within a label: the module's name in the one that is running, or else its class."""
    names, outer = _callers.names, _callers.current
    path = names.get(id(module), "")
    if path and path != outer:
        name = path.removeprefix(outer + ".")
    else:
        path, name = "", type(module).__name__
        _callers.names = {id(each): own for own, each in module.named_modules()}
    _callers.current = path
    try:
        with label(name):
            return call(*args, **kwargs)
    finally:
        _callers.names, _callers.current = names, outer


class detect_anomaly(Scope):
    """Raises FloatingPointError from the first statement that keeps or reads a NaN or an infinity.

    It covers this thread, forward and backward, within a `with` block or a decorated function.
    Each operation runs at once and is looked at. Infinities that were given, as a mask's are, may
    be passed on. With `infinities=False` only NaN counts, and `enabled=False` exempts a block.
    """

    def __init__(self, enabled: bool = True, *, infinities: bool = True) -> None:
        if callable(enabled):
            raise TypeError("detect_anomaly: as a decorator, write @detect_anomaly()")
        self._is_enabled = bool(enabled)
        super().__init__(functools.partial(_core._AnomalyScope, bool(enabled), bool(infinities)))

    def __exit__(self, *exception: object) -> None:
        try:
            if self._is_enabled and exception[0] is None:
                _core._check_anomalies()
        finally:
            super().__exit__(*exception)


_FORMS = ("summary", "listing", "graphviz")


def explain(
    x: Tensor | Callable[[], object], form: Literal["summary", "listing", "graphviz"] = "summary"
) -> str:
    """The kernels that a tensor would run, or that a function does run, and why each ends there.

    The summary folds repeats, and fits a screen. The listing has each kernel's instructions, and
    "graphviz" gives a picture in the DOT language.
    """
    if form not in _FORMS:
        raise ValueError(f"explain: the form must be one of {', '.join(_FORMS)}, not {form!r}")
    subject = (lambda: _core.eval(*_tensors_in(x()))) if callable(x) else x
    return _core._explain(subject, _FORMS.index(form))


def _tensors_in(result: object) -> list[Tensor]:
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, list | tuple):
        return [x for each in result for x in _tensors_in(each)]
    return [result] if isinstance(result, Tensor) else []


def _ends_statement(frame: FrameType) -> bool:
    """Whether the frame's next instruction keeps a value, drops it or gives it to the caller."""
    name = opcode.opname[frame.f_code.co_code[frame.f_lasti]]
    return name.startswith(("STORE_", "RETURN_", "YIELD_", "POP_TOP"))


def _anomaly_error(message: str, place: Place) -> FloatingPointError:
    source = linecache.getline(place.file, place.line).strip()
    error = FloatingPointError(f"{message}\n    {source}" if source else message)
    vars(error)["place"] = place
    return error


_core._install_hooks(_spelled(os.path.dirname(__file__) + os.sep), _ends_statement, _anomaly_error)

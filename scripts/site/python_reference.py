"""A page for each public module of the plait that Python finds, from its docstrings."""

import contextlib
import importlib
import inspect
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from cpp_reference import escaped
from samples import uses

import plait

SUBMODULES = ["linalg", "fft", "random", "nn", "nn.init", "distributed", "webgpu"]
MODULES = ["plait", *(f"plait.{name}" for name in SUBMODULES)]

# What a function is tried on for its example, until one suits it.
ARGUMENTS: list[tuple[list[Any], list[Any]]] = [
    ([0.25, 0.5, 2.0], [4.0, 0.5, -1.0]),
    ([[2.0, 1.0], [1.0, 3.0]], [[1.0, 0.0], [2.0, 1.0]]),
    ([1, 2, 6], [3, 2, 1]),
]

# How annotations are printed, and what a reader would rather see.
PLAINER = [
    (r"\*\*placement: [^)]*", "*, device=None, dtype=None"),
    (r"\b(plait(\.\w+)*|collections\.abc|typing|builtins)\.", ""),
    (r"None \| None", "None"),
]


def page_for(module: str) -> str:
    return f"python/{module}.md"


def public(owner: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in sorted(vars(owner).items(), key=lambda item: item[0].lower())
        if not name.startswith("_")
        and not isinstance(value, ModuleType)
        and (inspect.isclass(owner) or getattr(value, "__module__", "plait").startswith("plait"))
    }


def described(name: str, value: Any) -> tuple[list[str], str]:
    """Its signatures, and what its docstring says. A compiled function's begins with them."""
    doc = inspect.getdoc(value) or ""
    if inspect.isclass(value):
        made = described(name, value.__init__)[0]
        return [
            re.sub(r"self(, /)?(, )?| -> .*", "", each) for each in made if "/, *args" not in each
        ], doc
    if written := re.findall(r"(?m)^\w*(\(.*\)(?: -> .*)?)$", doc.split("\n\n")[0]):
        return [name + each for each in written], doc.partition("\n\n")[2]
    with contextlib.suppress(TypeError, ValueError):
        return [f"{name}{inspect.signature(value)}"], doc
    return [], doc if inspect.isdatadescriptor(value) else f"`{value!r}`"


def example(name: str, function: Any, signature: str) -> str:
    """A call and its result, for a function that needs only one or two tensors."""
    needed = re.findall(r"[(,] ?(\w+)(?::[^=,]*)?(?=[,)])", signature.split(" -> ")[0])
    if needed not in (["x"], ["x1", "x2"]):
        return ""
    for lists in ARGUMENTS:
        with contextlib.suppress(TypeError, ValueError), plait.DeviceScope("cpu"):
            result = function(*(plait.asarray(each) for each in lists[: len(needed)]))
            if isinstance(result, plait.Tensor) and not name.endswith("empty_like"):
                given = ", ".join(f"plait.asarray({each})" for each in lists[: len(needed)])
                return f"```pycon\n>>> print({name}({given}))\n{result}\n```"
    return ""


def entry(module: str, name: str, value: Any, level: int) -> Iterator[str]:
    signatures, doc = described(name, value)
    yield f"{'#' * level} `{name}`"
    if signatures:
        code = "\n".join(signatures)
        for pattern, plain in PLAINER:
            code = re.sub(pattern, plain, code)
        yield f"```python\n{code}\n```"
    yield escaped(doc)
    if level == 2 and signatures and not inspect.isclass(value):
        yield example(f"{module}.{name}", value, signatures[0])
    yield uses(rf"\.{name.rpartition('.')[2]}\b", "python")
    if level == 2 and inspect.isclass(value):
        for member, own in public(value).items():
            yield from entry(module, f"{name}.{member}", own, 3)


def page(name: str) -> str:
    module = importlib.import_module(name)
    parts = [f"# {name}", escaped(inspect.cleandoc(module.__doc__ or ""))]
    for member, value in public(module).items():
        parts += entry(name, member, value, 2)
    return "\n\n".join(filter(None, parts))


def pages() -> dict[str, str]:
    return {page_for(name): page(name) for name in MODULES}

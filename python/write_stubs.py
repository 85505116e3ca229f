"""Writes the compiled modules' stubs into the built package whose folder is given."""

import importlib
import re
import sys
from pathlib import Path
from types import ModuleType

from nanobind.stubgen import StubGen

# nanobind types `*args` and paths loosely, and `==` gives a tensor where mypy expects a bool.
HEADER = """# mypy: disable-error-code="assignment, misc, no-untyped-def, override, type-arg"
import builtins
"""


def stubs_of(name: str) -> str:
    module = importlib.import_module(name)
    generator = StubGen(module, include_private=True)
    generator.put(module)
    return str(generator.get())


def main(folder: Path) -> None:
    # An empty package stands in for the real one, which moves the classes out of the module.
    package = sys.modules["plait"] = ModuleType("plait")
    package.__path__ = [str(folder)]
    # The module has a `bool` of its own, and its classes have a `dtype`.
    stubs = re.sub(r"(: |-> |\| )bool\b", r"\1builtins.bool", stubs_of("plait._core"))
    stubs = re.sub(r"(: |-> |\| |\[)dtype\b", r"\1_DType", stubs)
    (folder / "_core.pyi").write_text(f"{HEADER}{stubs}\n_DType = dtype\n")
    names = "from plait._core import Device, Plan, Tensor\n"
    for name in ["_arrays", "_distributed", "_fft", "_linalg", "_nn", "_webgpu"]:
        (folder / f"{name}.pyi").write_text(HEADER + names + stubs_of(f"plait.{name}"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

import inspect
import re
import subprocess
import sys
from pathlib import Path

import plait

FUNCTIONS = {
    name: value
    for name, value in vars(plait).items()
    if callable(value) and not name.startswith("_") and not isinstance(value, type)
}


def test_every_function_has_a_docstring_and_a_stub():
    stubs = (Path(plait.__file__).parent / "_core.pyi").read_text()
    for name, function in FUNCTIONS.items():
        is_python = hasattr(function, "__code__")
        # nanobind's docstrings begin with a signature.
        assert function.__doc__.count("\n") >= (0 if is_python else 2), name
        assert is_python or f"\ndef {name}(" in stubs


def test_functions_can_be_inspected():
    assert str(inspect.signature(plait.sum)) == "(x, axis=None, dtype=None, *, keepdims=False)"
    assert str(inspect.signature(plait.ones(1, device="cpu").to)) == "(device, *, stream=None)"
    assert all(inspect.signature(function) for function in FUNCTIONS.values())


def test_cpp_has_every_function_under_the_same_name():
    headers = (Path(__file__).parents[2] / "include" / "plait").glob("*.h")
    declared = set(re.findall(r"(\w+)\(", "".join(header.read_text() for header in headers)))
    scopes = {"no_grad", "autocast", "allow_tf32", "allow_int8"}  # They are classes there.
    assert FUNCTIONS.keys() - declared == {*scopes, *plait._spellings.__all__}


def test_importing_starts_no_gpu_and_needs_no_numpy():
    script = (
        "import sys, plait; "
        "print('numpy' in sys.modules, 'libcuda' in open('/proc/self/maps').read())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False False\n"

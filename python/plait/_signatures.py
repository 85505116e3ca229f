"""Gives `inspect.signature` the parameters of compiled functions."""

import ast
import inspect
import re
from types import MethodType
from typing import Any


def signature_of(function: Any) -> inspect.Signature:
    # nanobind writes a `def` line in which `\0`, `\1` and so on stand for the default values.
    text, _, defaults = function.__nb_signature__[0]
    definition = ast.parse(re.sub(r"\\=?(\d+)", r"defaults[\1]", text) + ": ...").body[0]
    assert isinstance(definition, ast.FunctionDef)
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    twin = eval(f"lambda {ast.unparse(definition.args)}: None", {"defaults": defaults})
    is_bound = hasattr(function, "__self__")
    return inspect.signature(MethodType(twin, function) if is_bound else twin)

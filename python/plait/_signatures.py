"""The parameters of compiled functions, for `inspect.signature` and for messages."""

import ast
import inspect
import re
from collections.abc import Callable
from types import MethodType
from typing import Any, NoReturn

_CLASSES = {"None": "None", "bool": "True or False", "int": "an integer", "float": "a number"}


def _signature(function: Any) -> inspect.Signature:
    """Its annotations are text."""
    # nanobind writes a `def` line in which `\0`, `\1` and so on stand for the default values.
    text, _, defaults = function.__nb_signature__[0]
    definition = ast.parse(re.sub(r"\\=?(\d+)", r"defaults[\1]", text) + ": ...").body[0]
    assert isinstance(definition, ast.FunctionDef)
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg) and node.annotation:
            node.annotation = ast.Constant(ast.unparse(node.annotation))
    names: dict[str, Any] = {"defaults": defaults}
    exec(f"def twin({ast.unparse(definition.args)}): ...", names)
    is_bound = hasattr(function, "__self__")
    return inspect.signature(MethodType(names["twin"], function) if is_bound else names["twin"])


def signature_of(function: Any) -> inspect.Signature:
    own = _signature(function)
    return own.replace(
        parameters=[each.replace(annotation=each.empty) for each in own.parameters.values()]
    )


def _alternatives(annotation: str) -> list[str]:
    """The classes of a union, without their modules and parameters."""
    bare = annotation
    while "[" in bare:
        bare = re.sub(r"\[[^\[\]]*\]", "", bare)
    return [part.strip().rpartition(".")[2] for part in bare.split("|")]


def _may_be(value: Any, kind: str) -> bool:
    """What nanobind takes whole and plait converts, as it does a `ShapeLike`, may be anything."""
    if value is None or kind == "None":
        return value is None and kind == "None"
    if kind == "int":
        return hasattr(value, "__index__")
    if kind == "float":
        return hasattr(value, "__float__")
    if kind in ("Sequence", "tuple"):
        return isinstance(value, list | tuple)
    is_converted = kind.endswith("Like") or kind in ("Any", "object", "Device", "Iterable")
    return is_converted or any(kind == each.__name__ for each in type(value).__mro__)


def _fault(signature: inspect.Signature, args: Any, kwargs: Any) -> str | None:
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        return str(error)
    for name, value in given.items():
        parameter = signature.parameters[name]
        is_spread = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if is_spread or parameter.annotation is parameter.empty or value is parameter.default:
            continue
        kinds = _alternatives(parameter.annotation)
        if not any(_may_be(value, kind) for kind in kinds):
            if value is None:
                return f"`{name}` cannot be None"
            wanted = " or ".join(_CLASSES.get(kind, f"a {kind}") for kind in kinds)
            return f"`{name}` must be {wanted}, not {type(value).__name__}"
    return None


def refusal_by(function: Any) -> Callable[..., NoReturn]:
    """Given arguments that a compiled function has refused, this raises an error that says why."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        __tracebackhide__ = True
        owner, _, name = function.__qualname__.rpartition(".")
        name = owner if name == "__init__" else name if "__" in name else name.lstrip("_")
        fault = _fault(_signature(function), args, kwargs) or (
            "an argument is out of range, or holds something of the wrong type"
        )
        parameters = str(signature_of(function)).replace("(self, ", "(").replace("(self", "(")
        raise TypeError(f"{name or 'attribute'}: {fault}; it takes {parameters}")

    return refuse
